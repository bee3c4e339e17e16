// Fuzzes the chunk decoders, and the encoders on the same bytes. An input is a header and a stored chunk:
//   byte 0 the filter, 1 the element width, 2 bitshuffle's block / 8, 3 its compressor, 4-5 the chunk's size
#include <stdlib.h>
#include <string.h>

#include "base/arena.h"
#include "kernels/codecs/encode.h"
#include "tests/fuzz/fuzz.h"

static void round_trip(Compression compression, int width, const uint8_t *data, int64_t size_bytes) {
    size_bytes -= size_bytes % width;
    if (size_bytes == 0 || compression_lacks(compression))
        return;
    Encoder encoder = {0};
    Decoder decoder = {0};
    Filter filters[MOST_WRITTEN_FILTERS];
    int n_filters = compression_filters(compression, width, filters);
    Encoding job = {&encoder, data, size_bytes, width};
    job.out = must_realloc(NULL, (size_t)encoded_bound(size_bytes));
    void *back = must_realloc(NULL, (size_t)size_bytes);
    if (chunk_encode(compression, &job) != STATUS_OK ||
        chunk_decode(&decoder, filters, n_filters, 0, job.out, job.out_bytes, back, size_bytes) !=
            STATUS_OK ||
        memcmp(back, data, (size_t)size_bytes) != 0)
        abort();
    free(back);
    free(job.out);
    decoder_free(&decoder);
    encoder_free(&encoder);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const int ids[] = {FILTER_DEFLATE, FILTER_SHUFFLE, FILTER_FLETCHER32, FILTER_LZF,
                              FILTER_BLOSC,   FILTER_LZ4,     FILTER_BITSHUFFLE, FILTER_ZSTD};
    enum { HEADER = 6 };
    if (size < HEADER)
        return 0;
    Filter filter = {ids[data[0] % COUNT_OF(ids)], 5, {data[1], 0, data[1], 8U * data[2], data[3] % 4U}};
    int64_t chunk_bytes = (int64_t)big_endian(data + 4, 2);
    Decoder decoder = {0};
    void *chunk = must_realloc(NULL, (size_t)chunk_bytes);
    Status status =
        chunk_decode(&decoder, &filter, 1, 0, data + HEADER, (int64_t)size - HEADER, chunk, chunk_bytes);
    if (status != STATUS_OK && (status != STATUS_INPUT || !*failure_text()))
        abort();
    int64_t stored_bytes = (int64_t)size - HEADER;
    if (lz4_count_sequences(data + HEADER, stored_bytes) > stored_bytes)
        abort();
    (void)zstd_is_plain_frame(data + HEADER, stored_bytes, chunk_bytes);
    free(chunk);
    decoder_free(&decoder);
    round_trip((Compression)(COMPRESS_GZIP + data[3] % 3), 1 << data[1] % 4, data + HEADER, stored_bytes);
    return 0;
}

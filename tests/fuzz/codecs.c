// Fuzzes the chunk decoders. An input is a header and a stored chunk:
//   byte 0 the filter, 1 the element width, 2 bitshuffle's block / 8, 3 its compressor, 4-5 the chunk's size
#include <stdlib.h>

#include "base/arena.h"
#include "kernels/codecs/codecs.h"
#include "tests/fuzz/fuzz.h"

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
    return 0;
}

#include "kernels/codecs/encode.h"

#include <stdlib.h>
#include <string.h>

#if HAVE_ZSTD
#include <zstd.h>
#endif
#if HAVE_LZ4
#include <lz4.h>
#endif

// After a shuffle, higher levels of zstd take much longer and gain a few percent. That of gzip is only
// declared.
enum { GZIP_LEVEL = 1, ZSTD_LEVEL = 1 };
// Bitshuffle's own default, and the version of it that defines the format.
enum { BIT_BLOCK_BYTES = 8192, BITSHUFFLE_MAJOR = 0, BITSHUFFLE_MINOR = 4 };
// Above what zstd allocates at that level.
static const int64_t ZSTD_CONTEXT_BYTES = 768 * KIB;

const char *compression_lacks(Compression compression) {
    static const char *const lacking[] = {
        [COMPRESS_ZSTD] = HAVE_ZSTD ? NULL : "libzstd", [COMPRESS_BITSHUFFLE] = HAVE_LZ4 ? NULL : "liblz4"};
    return lacking[compression];
}

int64_t encoded_bound(int64_t chunk_bytes) {
    return chunk_bytes + chunk_bytes / 64 + KIB;
}

int64_t encoder_bytes(Compression compression, int64_t chunk_bytes) {
    return encoded_bound(chunk_bytes) + (compression == COMPRESS_GZIP
                                             ? chunk_bytes + (int64_t)sizeof(Deflater)
                                         : compression == COMPRESS_ZSTD ? chunk_bytes + ZSTD_CONTEXT_BYTES
                                                                        : 0);
}

int compression_filters(Compression compression, int width, Filter *filters) {
    if (compression == COMPRESS_BITSHUFFLE) {
        filters[0] = (Filter){
            FILTER_BITSHUFFLE, 5, {BITSHUFFLE_MAJOR, BITSHUFFLE_MINOR, (unsigned)width, 0, BITSHUFFLE_LZ4}};
        return 1;
    }
    filters[0] = (Filter){FILTER_SHUFFLE, 1, {(unsigned)width}};
    filters[1] = compression == COMPRESS_GZIP ? (Filter){FILTER_DEFLATE, 1, {GZIP_LEVEL}}
                                              : (Filter){FILTER_ZSTD, 1, {ZSTD_LEVEL}};
    return 2;
}

void encoder_free(Encoder *encoder) {
    buffer_free(&encoder->shuffled);
    free(encoder->deflater);
#if HAVE_ZSTD
    ZSTD_freeCCtx(encoder->zstd);
#endif
    *encoder = (Encoder){0};
}

// These three give the size, or 0 on failure.

static int64_t deflate_chunk(const Encoding *job, const uint8_t *in) {
    Encoder *encoder = job->encoder;
    encoder->deflater = encoder->deflater ? encoder->deflater : malloc(sizeof(Deflater));
    return encoder->deflater
               ? deflate_rows(encoder->deflater, in, job->width, job->in_bytes / job->width, job->out)
               : 0;
}

static int64_t zstd_chunk(const Encoding *job, const uint8_t *in) {
#if HAVE_ZSTD
    Encoder *encoder = job->encoder;
    encoder->zstd = encoder->zstd ? encoder->zstd : ZSTD_createCCtx();
    size_t size = encoder->zstd
                      ? ZSTD_compressCCtx(encoder->zstd, job->out, (size_t)encoded_bound(job->in_bytes), in,
                                          (size_t)job->in_bytes, ZSTD_LEVEL)
                      : 0;
    return ZSTD_isError(size) ? 0 : (int64_t)size;
#else
    (void)job, (void)in;
    return 0;
#endif
}

static int64_t lz4_pack(const uint8_t *in, int64_t in_bytes, uint8_t *out) {
#if HAVE_LZ4
    return LZ4_compress_default((const char *)in, (char *)out, (int)in_bytes,
                                LZ4_COMPRESSBOUND((int)in_bytes));
#else
    (void)in, (void)in_bytes, (void)out;
    return 0;
#endif
}

// bitshuffle.c describes the format.
static int64_t bitshuffle_chunk(const Encoding *job) {
    uint8_t block[BIT_BLOCK_BYTES], spare[2 * BIT_BLOCK_BYTES];
    uint8_t *to = put_big_endian(put_big_endian(job->out, job->in_bytes, 8), BIT_BLOCK_BYTES, 4);
    int64_t tail_bytes = job->in_bytes % (8 * job->width), shuffled_bytes = job->in_bytes - tail_bytes;
    for (int64_t done = 0; done < shuffled_bytes; done += BIT_BLOCK_BYTES) {
        int64_t size = min64(BIT_BLOCK_BYTES, shuffled_bytes - done);
        shuffle_bits(job->in + done, size / job->width, job->width, spare, block);
        int64_t stored = lz4_pack(block, size, to + 4);
        to = put_big_endian(to, stored, 4) + stored;
    }
    memcpy(to, job->in + shuffled_bytes, (size_t)tail_bytes);
    return to + tail_bytes - job->out;
}

Status chunk_encode(Compression compression, Encoding *job) {
    assert(compression && !compression_lacks(compression));
    if (compression == COMPRESS_BITSHUFFLE) {
        job->out_bytes = bitshuffle_chunk(job);
        return STATUS_OK;
    }
    TRY(buffer_reserve(&job->encoder->shuffled, job->in_bytes));
    uint8_t *shuffled = (uint8_t *)job->encoder->shuffled.data;
    shuffle(job->in, job->in_bytes / job->width, job->width, shuffled);
    job->out_bytes = compression == COMPRESS_GZIP ? deflate_chunk(job, shuffled) : zstd_chunk(job, shuffled);
    return job->out_bytes ? STATUS_OK : FAIL(STATUS_RESOURCE, "out of memory");
}

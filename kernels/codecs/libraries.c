// The codecs that libraries provide. Each library is optional: filter_is_built_in keeps work away
// from one that is absent.
#include "kernels/codecs/codecs.h"

#if HAVE_LIBDEFLATE
#include <libdeflate.h>
#else
#include <zlib.h>
#endif
#if HAVE_ZSTD
#include <zstd.h>
#include <zstd_errors.h>
#endif
#if HAVE_LZ4
#include <lz4.h>
#endif
#if HAVE_BLOSC
#include <blosc.h>
#endif

uint32_t crc32_of(const void *data, int64_t size_bytes) {
#if HAVE_LIBDEFLATE
    return libdeflate_crc32(0, data, (size_t)size_bytes);
#else
    return (uint32_t)crc32_z(0, data, (size_t)size_bytes);
#endif
}

uint32_t adler32_of(const void *data, int64_t size_bytes) {
#if HAVE_LIBDEFLATE
    return libdeflate_adler32(1, data, (size_t)size_bytes);
#else
    return (uint32_t)adler32_z(1, data, (size_t)size_bytes);
#endif
}

void decoder_free(Decoder *decoder) {
    buffer_free(&decoder->steps[0]);
    buffer_free(&decoder->steps[1]);
    buffer_free(&decoder->block);
#if HAVE_LIBDEFLATE
    libdeflate_free_decompressor(decoder->inflater);
#endif
#if HAVE_ZSTD
    ZSTD_freeDCtx(decoder->unzstd);
#endif
    *decoder = (Decoder){0};
}

Status undo_deflate(Decoding *job) {
#if HAVE_LIBDEFLATE
    Decoder *decoder = job->decoder;
    size_t size = 0;
    decoder->inflater = decoder->inflater ? decoder->inflater : libdeflate_alloc_decompressor();
    if (!decoder->inflater)
        return FAIL(STATUS_RESOURCE, "out of memory");
    enum libdeflate_result result = libdeflate_zlib_decompress(
        decoder->inflater, job->in, (size_t)job->in_bytes, job->out, (size_t)job->room_bytes, &size);
    if (result == LIBDEFLATE_SUCCESS || result == LIBDEFLATE_INSUFFICIENT_SPACE)
        return decoding_expect(job, result == LIBDEFLATE_SUCCESS ? size : UINT64_MAX);
#endif
    return decoding_damaged(job);
}

// The size, or -1 if the data is damaged, or INT64_MAX if there is no room for it.
static int64_t unzstd(Decoder *decoder, const uint8_t *in, int64_t in_bytes, uint8_t *out,
                      int64_t room_bytes) {
#if HAVE_ZSTD
    decoder->unzstd = decoder->unzstd ? decoder->unzstd : ZSTD_createDCtx();
    size_t size = decoder->unzstd
                      ? ZSTD_decompressDCtx(decoder->unzstd, out, (size_t)room_bytes, in, (size_t)in_bytes)
                      : ZSTD_decompress(out, (size_t)room_bytes, in, (size_t)in_bytes);
    return !ZSTD_isError(size)                                      ? (int64_t)size
           : ZSTD_getErrorCode(size) == ZSTD_error_dstSize_tooSmall ? INT64_MAX
                                                                    : -1;
#else
    (void)decoder, (void)in, (void)in_bytes, (void)out, (void)room_bytes;
    return -1;
#endif
}

bool zstd_block(Decoder *decoder, const uint8_t *in, int64_t in_bytes, uint8_t *out, int64_t out_bytes) {
    return unzstd(decoder, in, in_bytes, out, out_bytes) == out_bytes;
}

bool zstd_is_plain_frame(const uint8_t *in, int64_t in_bytes, int64_t out_bytes) {
#if HAVE_ZSTD
    return ZSTD_getFrameContentSize(in, (size_t)in_bytes) == (uint64_t)out_bytes &&
           ZSTD_findFrameCompressedSize(in, (size_t)in_bytes) == (size_t)in_bytes &&
           ZSTD_getDictID_fromFrame(in, (size_t)in_bytes) == 0;
#else
    (void)in, (void)in_bytes, (void)out_bytes;
    return false;
#endif
}

Status undo_zstd(Decoding *job) {
    int64_t size = unzstd(job->decoder, job->in, job->in_bytes, job->out, job->room_bytes);
    return size < 0 ? decoding_damaged(job) : decoding_expect(job, (uint64_t)size);
}

bool lz4_block(const uint8_t *in, int64_t in_bytes, uint8_t *out, int64_t out_bytes) {
#if HAVE_LZ4
    return in_bytes <= INT32_MAX && out_bytes <= INT32_MAX &&
           LZ4_decompress_safe((const char *)in, (char *)out, (int)in_bytes, (int)out_bytes) == out_bytes;
#else
    (void)in, (void)in_bytes, (void)out, (void)out_bytes;
    return false;
#endif
}

Status undo_blosc(Decoding *job) {
#if HAVE_BLOSC
    size_t size = 0, compressed = 0, block = 0;
    if (job->in_bytes < BLOSC_MIN_HEADER_LENGTH)
        return decoding_damaged(job);
    blosc_cbuffer_sizes(job->in, &size, &compressed, &block); // some writers leave spare bytes after it
    if (compressed > (size_t)job->in_bytes || blosc_cbuffer_validate(job->in, compressed, &size) != 0)
        return decoding_damaged(job);
    TRY(decoding_expect(job, size));
    if (blosc_decompress_ctx(job->in, job->out, size, 1) == job->out_bytes)
        return STATUS_OK;
#endif
    return decoding_damaged(job);
}

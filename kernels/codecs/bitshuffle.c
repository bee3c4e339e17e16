// Bitshuffle. A block of n elements (a multiple of 8) is stored as one row of n / 8 bytes for each
// bit of an element, lowest first. Elements beyond the last multiple of 8 follow as they are.
// With a compressor, the total size (8 bytes, big-endian) and the block size in bytes (4) come
// first, and each block follows its stored size (4).
#include <string.h>

#include "kernels/codecs/codecs.h"

static inline void swap_bits(uint64_t *a, uint64_t *b, int shift, uint64_t mask) {
    uint64_t different = (*a >> shift ^ *b) & mask;
    *a ^= different << shift;
    *b ^= different;
}

// Transposes the 8 x 8 bit matrix at each of `count` (up to 8) byte positions of 8 rows.
static inline void transpose_bits(const uint8_t *restrict in, int64_t row_bytes, size_t count,
                                  uint8_t *restrict out) {
    uint64_t rows[8] = {0};
    for (int k = 0; k < 8; k++)
        memcpy(&rows[k], in + k * row_bytes, count);
    for (int k = 0; k < 4; k++)
        swap_bits(&rows[k], &rows[k + 4], 4, 0x0F0F0F0F0F0F0F0FU);
    for (int k = 0; k < 4; k++)
        swap_bits(&rows[k + (k & 2)], &rows[k + (k & 2) + 2], 2, 0x3333333333333333U);
    for (int k = 0; k < 8; k += 2)
        swap_bits(&rows[k], &rows[k + 1], 1, 0x5555555555555555U);
    for (int k = 0; k < 8; k++)
        memcpy(out + k * row_bytes, &rows[k], count);
}

// `spare` has room for the block and for `count` more bytes.
static void unshuffle_bits(const uint8_t *in, int64_t count, int64_t width, uint8_t *spare, uint8_t *out) {
    int64_t row_bytes = count / 8;
    uint8_t *by_position = spare + count * width; // row k holds a byte of elements k, k + 8, ...
    for (int64_t byte = 0; byte < width; byte++, in += count) {
        int64_t i = 0;
        for (; i + 8 <= row_bytes; i += 8)
            transpose_bits(in + i, row_bytes, 8, by_position + i);
        if (i < row_bytes)
            transpose_bits(in + i, row_bytes, (size_t)(row_bytes - i), by_position + i);
        unshuffle(by_position, row_bytes, 8, spare + byte * count);
    }
    unshuffle(spare, count, width, out);
}

Status undo_bitshuffle(Decoding *job) {
    int64_t width = filter_value(job->filter, 2), block = filter_value(job->filter, 3);
    unsigned compressor = filter_value(job->filter, 4);
    int64_t at = compressor ? 12 : 0;
    if (job->in_bytes < at)
        return decoding_damaged(job);
    TRY(decoding_expect(job, compressor ? big_endian(job->in, 8) : (uint64_t)job->in_bytes));
    block = compressor ? (int64_t)big_endian(job->in + 8, 4) / width : block;
    block = block ? block : max64(128, 8192 / width / 8 * 8);
    if (job->out_bytes % width || block % 8)
        return decoding_damaged(job);
    int64_t shuffled = job->out_bytes / width / 8 * 8, most_bytes = min64(block, shuffled) * width;
    TRY(buffer_reserve(&job->decoder->block, 3 * most_bytes));
    uint8_t *unpacked = (uint8_t *)job->decoder->block.data;

    for (int64_t done = 0; done < shuffled; done += block) {
        int64_t count = min64(block, shuffled - done), stored = count * width;
        if (compressor) {
            stored = job->in_bytes - at < 4 ? INT64_MAX : (int64_t)big_endian(job->in + at, 4);
            at += 4;
            if (stored > job->in_bytes - at ||
                !(compressor == BITSHUFFLE_LZ4
                      ? lz4_block(job->in + at, stored, unpacked, count * width)
                      : zstd_block(job->decoder, job->in + at, stored, unpacked, count * width)))
                return decoding_damaged(job);
        }
        unshuffle_bits(compressor ? unpacked : job->in + at, count, width, unpacked + most_bytes,
                       job->out + done * width);
        at += stored;
    }
    int64_t tail_bytes = job->out_bytes - shuffled * width;
    if (job->in_bytes - at < tail_bytes)
        return decoding_damaged(job);
    memcpy(job->out + shuffled * width, job->in + at, (size_t)tail_bytes);
    return STATUS_OK;
}

// Bitshuffle. A block of n elements (a multiple of 8) is stored as one row of n / 8 bytes for each
// bit of an element, lowest first. Elements beyond the last multiple of 8 follow as they are.
// With a compressor, the total size (8 bytes, big-endian) and the block size in bytes (4) come
// first, and each block follows its stored size (4).
#include <string.h>

#include "kernels/codecs/encode.h"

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

static void transpose_rows(const uint8_t *in, int64_t row_bytes, uint8_t *out) {
    int64_t i = 0;
    for (; i + 8 <= row_bytes; i += 8)
        transpose_bits(in + i, row_bytes, 8, out + i);
    if (i < row_bytes)
        transpose_bits(in + i, row_bytes, (size_t)(row_bytes - i), out + i);
}

void shuffle_bits(const uint8_t *in, int64_t count, int64_t width, uint8_t *spare, uint8_t *out) {
    uint8_t *by_position = spare + count * width;
    shuffle(in, count, width, spare);
    for (int64_t byte = 0; byte < width; byte++) {
        shuffle(spare + byte * count, count / 8, 8, by_position);
        transpose_rows(by_position, count / 8, out + byte * count);
    }
}

// `spare` has room for the block and for `count` more bytes.
static void unshuffle_bits(const uint8_t *in, int64_t count, int64_t width, uint8_t *spare, uint8_t *out) {
    int64_t row_bytes = count / 8;
    uint8_t *by_position = spare + count * width; // row k holds a byte of elements k, k + 8, ...
    for (int64_t byte = 0; byte < width; byte++, in += count) {
        transpose_rows(in, row_bytes, by_position);
        unshuffle(by_position, row_bytes, 8, spare + byte * count);
    }
    unshuffle(spare, count, width, out);
}

bool bit_walk_start(BitWalk *walk, const Filter *filter, const uint8_t *in, int64_t in_bytes) {
    int64_t width = filter_value(filter, 2), block = filter_value(filter, 3);
    assert(width > 0); // filter_is_built_in
    *walk = (BitWalk){in, in_bytes, filter_value(filter, 4) != 0, width, .out_bytes = in_bytes};
    if (walk->is_compressed) {
        if (in_bytes < 12 || in[0] >= 128)
            return false;
        walk->out_bytes = (int64_t)big_endian(in, 8);
        block = (int64_t)big_endian(in + 8, 4) / width;
        walk->at = 12;
    }
    block = block ? block : max64(128, 8192 / width / 8 * 8);
    walk->shuffled_bytes = walk->out_bytes / width / 8 * 8 * width;
    walk->block_bytes = min64(block, walk->shuffled_bytes / width) * width;
    return walk->out_bytes % width == 0 && block % 8 == 0;
}

bool bit_walk_next(BitWalk *walk) {
    walk->at += walk->stored;
    walk->done += walk->size;
    walk->stored = walk->size = min64(walk->block_bytes, walk->shuffled_bytes - walk->done);
    if (walk->size == 0)
        return walk->in_bytes - walk->at >= walk->out_bytes - walk->done;
    if (walk->is_compressed) {
        if (walk->in_bytes - walk->at < 4)
            return false;
        walk->stored = (int64_t)big_endian(walk->in + walk->at, 4);
        walk->at += 4;
    }
    return walk->stored <= walk->in_bytes - walk->at;
}

static bool unpack_block(Decoding *job, const BitWalk *walk, uint8_t *out) {
    const uint8_t *in = walk->in + walk->at;
    return filter_value(job->filter, 4) == BITSHUFFLE_LZ4
               ? lz4_block(in, walk->stored, out, walk->size)
               : zstd_block(job->decoder, in, walk->stored, out, walk->size);
}

Status undo_bitshuffle(Decoding *job) {
    BitWalk walk;
    if (!bit_walk_start(&walk, job->filter, job->in, job->in_bytes))
        return decoding_damaged(job);
    TRY(decoding_expect(job, (uint64_t)walk.out_bytes));
    TRY(buffer_reserve(&job->decoder->block, 3 * walk.block_bytes));
    uint8_t *unpacked = (uint8_t *)job->decoder->block.data;
    while (bit_walk_next(&walk)) {
        if (walk.size == 0) {
            memcpy(job->out + walk.done, job->in + walk.at, (size_t)(walk.out_bytes - walk.done));
            return STATUS_OK;
        }
        if (walk.is_compressed && !unpack_block(job, &walk, unpacked))
            break;
        unshuffle_bits(walk.is_compressed ? unpacked : job->in + walk.at, walk.size / walk.width, walk.width,
                       unpacked + walk.block_bytes, job->out + walk.done);
    }
    return decoding_damaged(job);
}

// Deflate (RFC 1950 and 1951) for shuffled numbers. Each row of a shuffled chunk is nearly always noise with
// a skewed distribution, or long runs, or a pattern that repeats. So this gives each row its own codes, finds
// the runs, and takes another match only if it holds more than it costs.
//
// No library is both 3 times as fast as zlib's level 4 and within 10% of its size on such data. libdeflate's
// level 1 is only 1.4 to 2.3 times as fast on sparse counts and float fields; ISA-L makes sparse counts 21%
// larger; and zlib-ng's level 1 makes counts 60% larger, while its level 2 is as slow as libdeflate.
#pragma once

#include "base/portable.h"

enum {
    DEFLATE_WINDOW = 32768,
    LONGEST_MATCH = 258,
    MOST_SEQUENCES = 20 * 1024, // in a block
    MATCH_HASH_BITS = 13,
};

// Literals, and then a match unless `length` is 0.
typedef struct {
    uint32_t literals;
    uint16_t length, distance;
} Sequence;

// One thread's memory. It need not be initialised.
typedef struct {
    Sequence sequences[MOST_SEQUENCES];
    uint16_t seen[1 << MATCH_HASH_BITS]; // the low bits of the last position with each hash
} Deflater;

// Compresses `n_rows` rows into a zlib stream, and gives its size. `out` has room for encoded_bound().
int64_t deflate_rows(Deflater *deflater, const uint8_t *in, int64_t n_rows, int64_t row_bytes, uint8_t *out);

// Bits that wait for a whole byte, lowest first. Writing may touch the 8 bytes from `to` on.
typedef struct {
    uint8_t *to;
    uint64_t bits;
    int count;
} BitWriter;

// Writes the `size_bytes` at `in`, which the sequences describe, with their best Huffman codes; or as they
// are, if that is shorter. The last block ends on a whole byte.
void deflate_block(BitWriter *writer, const uint8_t *in, int64_t size_bytes, const Sequence *sequences,
                   int n_sequences, bool is_last);

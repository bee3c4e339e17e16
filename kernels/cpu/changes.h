// How a block of adjacent elements changes the digits of a running sum: see kernels/digits.h.
#pragma once

#include "kernels/cpu/cpu.h"
#include "kernels/digits.h"
#include "kernels/math/twofold.h"

// The block's part of `in` or of `leaving`.
typedef struct {
    const void *data;
    uint8_t counted[NUMBER_SUM][RUNNING_BLOCK]; // the infinities only if it has any
    bool has_gaps, has_infinities;              // of gaps, infinities are one kind
    int64_t lowest, highest; // the bits of its finite elements lie within these; there are none if they cross
    // Filled in when first needed. A gap has no magnitude.
    bool has_terms;
    uint64_t magnitude[RUNNING_BLOCK];
    int64_t position[RUNNING_BLOCK], sign[RUNNING_BLOCK];
} Side;

typedef struct {
    const RunningArgs *args;
    int64_t count;
    int n_sides;
    Side sides[2];
} Changes;

// Casts that vectorise without AVX-512 too, in two halves. The real must be whole, and below 2^62.
ALWAYS_INLINE double real_of_word(int64_t x) {
#if defined __AVX2__ && !defined __AVX512DQ__
    uint64_t biased = (uint64_t)x ^ (uint64_t)1 << 63;
    return (real_of_bits(real_to_bits(0x1p84) | biased >> 32) - (0x1p84 + 0x1p63 + 0x1p52)) +
           real_of_bits(real_to_bits(0x1p52) | (biased & UINT32_MAX));
#else
    return (double)x;
#endif
}

ALWAYS_INLINE int64_t word_of_real(double x) {
#if defined __AVX2__ && !defined __AVX512DQ__
    double high = x + 0x1.8p84, low = x - (high - 0x1.8p84) + 0x1.8p52;
    return (int64_t)((real_to_bits(high) << 32) + real_to_bits(low) - real_to_bits(0x1.8p52));
#else
    return (int64_t)x;
#endif
}

// With `args` set, takes `count` elements of `in` and of `leaving`, from those places on.
void CPU(changes_load)(Changes *changes, int64_t in_at, int64_t leaving_at, int64_t count);
// Writes by how much each element changes a digit. False, with nothing written, if it is plain that none
// does.
bool CPU(changes_of_digit)(Changes *changes, int number, int digit, int64_t *out);
// The same for all of NUMBER_SUM, in units of its bit `lowest`; it must fit. Not for float64.
void CPU(changes_of_sum)(const Changes *changes, int64_t lowest, int64_t *out);

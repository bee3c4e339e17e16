// Adds to many sums of floats at once (kernels/exact_sum.h).
#pragma once

#include "kernels/cpu/grid.h"

// Sums side by side. Pair k spills to `entry` + k * `entry_step` of `state`.
typedef struct {
    double *high, *low;
    const Planes *state;
    int64_t entry, entry_step;
    Grid *grid; // that the last rows lay on
} Pairs;

static void spill(const Pairs *pairs, const double *rest, int64_t width) {
    for (int64_t k = 0; k < width; k++)
        if (rest[k] != 0)
            sum_spill(pairs->state, pairs->entry + k * pairs->entry_step, rest[k], false);
}

// Overwrites `addends`.
__attribute__((noinline)) static void add_to_pairs(const Pairs *pairs, double *restrict addends,
                                                   int64_t width) {
    double *restrict high = pairs->high, *restrict low = pairs->low;
    uint64_t spills = 0;
    for (int64_t k = 0; k < width; k++) {
        addends[k] = pair_add(high + k, low + k, addends[k], false);
        spills |= real_to_bits(addends[k]);
    }
    if (spills << 1)
        spill(pairs, addends, width);
}

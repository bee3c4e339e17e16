// How a block of adjacent elements changes the digits of a running sum: see kernels/digits.h.
#pragma once

#include "kernels/cpu/reals.h"
#include "kernels/digits.h"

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

// With `args` set, takes `count` elements of `in` and of `leaving`, from those places on.
void CPU(changes_load)(Changes *changes, int64_t in_at, int64_t leaving_at, int64_t count);
// Writes by how much each element changes a digit. False, with nothing written, if it is plain that none
// does.
bool CPU(changes_of_digit)(Changes *changes, int number, int digit, int64_t *out);
// The same for all of NUMBER_SUM, in units of its bit `lowest`; it must fit. Not for float64.
void CPU(changes_of_sum)(const Changes *changes, int64_t lowest, int64_t *out);

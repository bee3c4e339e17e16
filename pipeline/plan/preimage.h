// A test such as `x - 273.15 > 30` needs no arithmetic on the array. Adding a constant or scaling by one is
// monotonic, rounding included, so the elements that pass form a range of x's own type.
#pragma once

#include "pipeline/plan/program.h"

// The elements of `x` from `low` to `high`, which are values of its type.
typedef struct {
    Register *x;
    Scalar low, high;
} Range;

// Puts the range in terms of what `x` is computed from, such that exactly the same elements are within it,
// outside it and NaN. Gives false, and changes nothing, where it cannot.
bool range_to_preimage(Range *range);

// The edges of evenly spaced bins.
#pragma once

#include "base/scalar.h"
#include "base/status.h"

typedef struct {
    int32_t bins;
    bool is_log;
    Scalar ends[2];      // integers are rounded outward
    bool is_constant[2]; // an end that comes from the data is mended instead of refused
} Range;

// Fails with STATUS_CONFIG if the constant ends cannot make increasing edges.
MUST_USE Status range_check(const Range *range);

// Writes bins + 1 strictly increasing edges for a range that has passed the check.
void range_make_edges(const Range *range, double *edges);

// The float64 at or beyond `end`, on the low or the high side.
double round_outward(Scalar end, bool upward);

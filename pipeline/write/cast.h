// Turns a result's elements into those that `dtype` and `fill` ask for.
#pragma once

#include "stages/graph/format.h"

// The missing elements, and the real ones that are written as the same value.
typedef struct {
    int64_t n_missing, n_like_fill;
} FillCounts;

static inline void fill_counts_add(FillCounts *total, FillCounts more) {
    total->n_missing += more.n_missing;
    total->n_like_fill += more.n_like_fill;
}

// An element is missing if it is NaN, or if there is a `valid` and that is 0. Adds to `counts`. Fails with
// STATUS_INPUT for an element that does not fit, or that equals a `fill`.
MUST_USE Status cast_elements(const Result *result, const void *from, const uint8_t *valid, int64_t count,
                              void *to, FillCounts *counts);

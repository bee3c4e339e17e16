// Counts. The state is one plane of int64, which need only be aligned to 8 bytes.
#pragma once

#include "kernels/aggregate.h"

// Adds the number of present elements to their entries of `counts`. With ids, only the mask tells which are
// present.
typedef struct {
    Column in;
    Grouping grouping;
    int64_t *counts;
    bool shared;   // other threads may be updating the same state
    bool in_range; // counts only elements from `low` to `high`, which are of their type
    Scalar low, high;
    // For one lane of floats with a range and no mask: gets the count without the range too. May be NULL.
    int64_t *all_present;
} CountArgs;

// Whether the elements matter, and not only their mask.
RULE bool count_reads_data(const CountArgs *args) {
    return args->in_range || type_is_float(args->in.type);
}

// The best k elements of each entry. Elements become order-preserving keys (key_of), which are complemented
// for the smallest, so that higher is always better.
#pragma once

#include "kernels/quantile.h"

// An element, and its position in its lane.
typedef struct {
    uint64_t key;
    int64_t index;
} Ranked;

RULE bool ranks_before(Ranked a, Ranked b) {
    return (a.key > b.key) | ((a.key == b.key) & (a.index < b.index));
}

// The bar of an entry that has fewer than k, which every element ranks before.
RULE Ranked lowest_bar(void) {
    Ranked bar = {0, INT64_MAX};
    return bar;
}

// What to XOR a key with.
RULE uint64_t key_flip(ElemType type, bool is_min) {
    return is_min ? highest_key(type) : 0;
}

typedef struct {
    Ranked element;
    int64_t entry;
} Contender;

// Writes the present elements that rank before their entry's bar, roughly in order, and their number.
typedef struct {
    Column in;
    Grouping grouping;
    bool is_min;
    const Ranked *bars; // on the CPU, other threads may be raising them: see kernels/selection.h
    Contender *out;
    int64_t *n_out;
    int64_t k; // if not 0, a GPU takes the time to leave out all but each entry's k best
} ContendersArgs;

// Where results go: k for each entry.
typedef struct {
    ElemType type;
    bool is_min;
    int64_t k;
    void *values;
    Scalar fill;
    uint8_t *valid;   // may be NULL
    int64_t *indices; // likewise
} TopResults;

// An element with a negative index is padding.
RULE void top_store(const TopResults *results, int64_t at, Ranked element) {
    uint64_t key = element.key ^ key_flip(results->type, results->is_min);
    scalar_store(results->type, results->values, at,
                 element.index < 0 ? results->fill : value_of_key(results->type, key));
    if (results->valid)
        results->valid[at] = element.index >= 0;
    if (results->indices)
        results->indices[at] = element.index;
}

// The best of whole lanes.
typedef struct {
    Column in;
    Lanes lanes;
    IndexMap starts; // as in FinalizeArgs
    TopResults results;
    Ranked *scratch; // for shortlist_capacity elements
} LaneTopArgs;

// A shortlist has room for more than k, so that it need not be cut back after each newcomer.
RULE int64_t shortlist_capacity(int64_t k, int64_t lane_length) {
    return min64(size_add(k, ceil_div(k, 2)), lane_length);
}

// Selection in host memory, for the CPU's kernels and for finishing what any device has gathered.
#pragma once

#include "kernels/top.h"

// Moves to each of the ascending `ranks` the key that sorting would put there, with no greater key before it
// and no lesser one after.
void select_ranks(uint64_t *keys, int64_t count, const int64_t *ranks, int64_t n_ranks);

// Writes the distinct ranks that the quantiles of `count` elements need, ascending, and returns their number:
// at most two for each level.
int64_t quantile_ranks(const Quantiles *quantiles, int64_t count, int64_t *ranks);
// Writes the quantiles, given those ranks and the key at each.
void quantile_values(const Quantiles *quantiles, ElemType type, int64_t count, const int64_t *ranks,
                     const uint64_t *keys, double *values);

// Elements among which are the best k of all that it was offered. One thread may use it at a time.
typedef struct {
    int64_t k, capacity;
    int64_t *count;
    Ranked *items;
    Ranked *bar; // k elements rank no later than this
} Shortlist;

// Other threads may read a bar while it rises. They may get an old key with a new index, which lets through
// all that the new bar does; but never a new key with an old index.
static inline Ranked bar_load(const Ranked *bar) {
    uint64_t key = __atomic_load_n(&bar->key, __ATOMIC_ACQUIRE);
    return (Ranked){key, __atomic_load_n(&bar->index, __ATOMIC_RELAXED)};
}

// Drops at least half of the items beyond the best k, and raises the bar.
void shortlist_cut(const Shortlist *list);

static inline void shortlist_offer(const Shortlist *list, Ranked element) {
    if (!ranks_before(element, *list->bar))
        return;
    list->items[(*list->count)++] = element;
    if (*list->count == list->capacity)
        shortlist_cut(list);
}

// Writes the results of one entry: the best k, best first, and then padding.
void shortlist_write(const Shortlist *list, const TopResults *results, int64_t entry);

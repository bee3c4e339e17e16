// Quickselect, with partitions that take no branch. Pivots are medians of elements at scrambled places, so no
// order of the data is slow.
#include "kernels/selection.h"

enum { INSERTED = 12, N_PIVOT_SAMPLES = 127, SAMPLED = 4096 };

static int64_t any_place(uint64_t *seed, int64_t count) {
    return (int64_t)((uint128)scramble(++*seed) * (uint64_t)count >> 64);
}

// Moves the keys that are below `bound` to the front, and returns their number.
static int64_t partition_keys(uint64_t *keys, int64_t count, uint64_t bound) {
    int64_t front = 0;
    for (int64_t i = 0; i < count; i++) {
        uint64_t key = keys[i];
        keys[i] = keys[front];
        keys[front] = key;
        front += key < bound;
    }
    return front;
}

// Of many keys, one that is likely to leave `rank` in as small a part as may be.
static uint64_t pivot_key(const uint64_t *keys, int64_t count, int64_t rank, uint64_t *seed) {
    uint64_t samples[N_PIVOT_SAMPLES];
    for (int k = 0; k < (count < SAMPLED ? 3 : N_PIVOT_SAMPLES); k++)
        samples[k] = keys[any_place(seed, count)];
    if (count < SAMPLED) {
        uint64_t a = samples[0], b = samples[1], c = samples[2], low = a < b ? a : b, high = a < b ? b : a;
        return c < low ? low : c > high ? high : c;
    }
    int64_t place = rank / (count / N_PIVOT_SAMPLES), middle = N_PIVOT_SAMPLES / 2, margin = 8;
    place = place < middle ? min64(place + margin, middle) : max64(place - margin, middle);
    select_ranks(samples, N_PIVOT_SAMPLES, &place, 1);
    return samples[place];
}

// Within [first, end), where no key is below `least`.
static void select_within(uint64_t *keys, int64_t first, int64_t end, uint64_t least, const int64_t *ranks,
                          int64_t n_ranks, uint64_t *seed) {
    while (n_ranks && end - first > INSERTED) {
        uint64_t pivot = pivot_key(keys + first, end - first, ranks[n_ranks / 2] - first, seed);
        // A pivot that is the least sets its ties aside, and they need no more work.
        bool is_least = pivot == least;
        if (is_least && pivot == UINT64_MAX)
            return;
        int64_t split = first + partition_keys(keys + first, end - first, pivot + is_least), n_before = 0;
        while (n_before < n_ranks && ranks[n_before] < split)
            n_before++;
        if (!is_least)
            select_within(keys, first, split, least, ranks, n_before, seed);
        first = split, least = pivot + is_least, ranks += n_before, n_ranks -= n_before;
    }
    for (int64_t i = first + 1; n_ranks && i < end; i++) {
        uint64_t key = keys[i];
        int64_t k = i;
        for (; k > first && key < keys[k - 1]; k--)
            keys[k] = keys[k - 1];
        keys[k] = key;
    }
}

void select_ranks(uint64_t *keys, int64_t count, const int64_t *ranks, int64_t n_ranks) {
    select_within(keys, 0, count, 0, ranks, n_ranks, &(uint64_t){0});
}

int64_t quantile_ranks(const Quantiles *quantiles, int64_t count, int64_t *ranks) {
    int64_t n = 0;
    for (int64_t k = 0; count && k < quantiles->count; k++) {
        Neighbours pair = neighbours_of(quantiles->method, quantiles->levels[k].q, count);
        for (int64_t rank = pair.lower; rank <= pair.upper; rank++)
            if (!n || rank > ranks[n - 1])
                ranks[n++] = rank;
    }
    return n;
}

void quantile_values(const Quantiles *quantiles, ElemType type, int64_t count, const int64_t *ranks,
                     const uint64_t *keys, double *values) {
    for (int64_t k = 0, at = 0; k < quantiles->count; k++) {
        Level level = quantiles->levels[k];
        values[level.place] = NAN;
        if (!count)
            continue;
        Neighbours pair = neighbours_of(quantiles->method, level.q, count);
        while (ranks[at] < pair.lower)
            at++;
        values[level.place] = quantile_between(type, keys[at], keys[at + pair.upper - pair.lower], pair.t);
    }
}

static Ranked *median_of_three(Ranked *items, int64_t count, uint64_t *seed) {
    Ranked *a = items + any_place(seed, count), *b = items + any_place(seed, count),
           *c = items + any_place(seed, count);
    return ranks_before(*a, *b) == ranks_before(*b, *c)   ? b
           : ranks_before(*b, *a) == ranks_before(*a, *c) ? a
                                                          : c;
}

// Puts one of the items in its place, which it returns, with the better ones before it. No two are equal.
static int64_t partition_items(Ranked *items, int64_t count, Ranked *chosen) {
    Ranked pivot = *chosen;
    *chosen = items[count - 1];
    int64_t front = 0;
    for (int64_t i = 0; i < count - 1; i++) {
        Ranked item = items[i];
        items[i] = items[front];
        items[front] = item;
        front += ranks_before(item, pivot);
    }
    items[count - 1] = items[front];
    items[front] = pivot;
    return front;
}

// Gives the places [first, end) the items that sorting would.
static void sort_places(Ranked *items, int64_t count, int64_t first, int64_t end, uint64_t *seed) {
    while (count > INSERTED && end > 0) {
        int64_t split = partition_items(items, count, median_of_three(items, count, seed));
        if (first < split)
            sort_places(items, split, first, min64(end, split), seed);
        split++;
        items += split, count -= split, first -= split, end -= split;
    }
    for (int64_t i = 1; end > 0 && i < count; i++) {
        Ranked item = items[i];
        int64_t k = i;
        for (; k && ranks_before(item, items[k - 1]); k--)
            items[k] = items[k - 1];
        items[k] = item;
    }
}

// Of many items, one that a sample puts a little after `place`. The sample moves to the front.
static Ranked *item_after(Ranked *items, int64_t count, int64_t place, uint64_t *seed) {
    enum { N_SAMPLED = 1024, MARGIN = 40 };
    for (int64_t k = 0; k < N_SAMPLED; k++) {
        Ranked *other = items + k + any_place(seed, count - k), item = *other;
        *other = items[k], items[k] = item;
    }
    place = min64(place / (count / N_SAMPLED) + MARGIN, N_SAMPLED - 1);
    sort_places(items, N_SAMPLED, place, place + 1, seed);
    return items + place;
}

void shortlist_cut(const Shortlist *list) {
    int64_t count = *list->count, k = list->k, last = -1;
    uint64_t seed = list->bar->key;
    if (count <= k)
        return;
    if (count >= 4 * SAMPLED) // one partition nearly always makes room enough
        last = partition_items(list->items, count, item_after(list->items, count, k, &seed));
    if (last < k - 1 || last >= k + (count - k) / 2) {
        sort_places(list->items, count, k - 1, k, &seed);
        last = k - 1;
    }
    *list->count = last + 1;
    __atomic_store_n(&list->bar->index, list->items[last].index, __ATOMIC_RELAXED);
    __atomic_store_n(&list->bar->key, list->items[last].key, __ATOMIC_RELEASE);
}

void shortlist_write(const Shortlist *list, const TopResults *results, int64_t entry) {
    int64_t count = min64(*list->count, list->k);
    sort_places(list->items, *list->count, 0, count, &(uint64_t){0});
    for (int64_t place = 0; place < list->k; place++)
        top_store(results, entry * list->k + place, place < count ? list->items[place] : (Ranked){0, -1});
}

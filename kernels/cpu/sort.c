// A sample sort: the threads deal the pairs into ranges, then radix-sort each range in their cache.
#include "kernels/cpu/sort.h"

#include <stdlib.h>
#include <string.h>

#include "base/team.h"
#include "kernels/skyline.h"

enum { N_RANGES = 256, OVERSAMPLING = 4, MOST_SLICES = 64, SMALL = 16384 };

typedef struct {
    int64_t count, slice_length;
    uint64_t *const *keys;
    uint32_t *const *values;
    uint64_t splitters[N_RANGES];
    uint32_t places[MOST_SLICES][N_RANGES];
    int64_t starts[N_RANGES + 1];
} Sorter;

static int compare_keys(const void *a, const void *b) {
    uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
    return (x > y) - (x < y);
}

void sort_keys(uint64_t *keys, int64_t count) {
    qsort(keys, (size_t)count, sizeof *keys, compare_keys);
}

// Sorts [first, end), which is in side `from`, into side 0.
static void radix_sort(const Sorter *sorter, int from, int64_t first, int64_t end) {
    uint64_t varying = 0;
    for (int64_t i = first; i < end; i++)
        varying |= sorter->keys[from][i] ^ sorter->keys[from][first];
    while (varying) {
        int shift = __builtin_ctzll(varying);
        const uint64_t *keys = sorter->keys[from];
        int64_t places[256] = {0};
        for (int64_t i = first; i < end; i++)
            places[keys[i] >> shift & 255]++;
        for (int64_t digit = 0, at = first; digit < 256; digit++) {
            at += places[digit];
            places[digit] = at - places[digit];
        }
        for (int64_t i = first; i < end; i++) {
            int64_t to = places[keys[i] >> shift & 255]++;
            sorter->keys[!from][to] = keys[i];
            sorter->values[!from][to] = sorter->values[from][i];
        }
        from = !from;
        varying &= ~((uint64_t)255 << shift);
    }
    if (from) {
        memcpy(sorter->keys[0] + first, sorter->keys[1] + first, (size_t)(end - first) * sizeof(uint64_t));
        memcpy(sorter->values[0] + first, sorter->values[1] + first,
               (size_t)(end - first) * sizeof(uint32_t));
    }
}

static int range_of(const Sorter *sorter, uint64_t key) {
    int range = 0;
    for (int step = N_RANGES / 2; step; step /= 2)
        range += sorter->splitters[range + step] <= key ? step : 0;
    return range;
}

static void count_slice(void *context, int64_t slice) {
    Sorter *sorter = context;
    for (int64_t i = slice * sorter->slice_length;
         i < min64(sorter->count, (slice + 1) * sorter->slice_length); i++)
        sorter->places[slice][range_of(sorter, sorter->keys[0][i])]++;
}

static void deal_slice(void *context, int64_t slice) {
    Sorter *sorter = context;
    for (int64_t i = slice * sorter->slice_length;
         i < min64(sorter->count, (slice + 1) * sorter->slice_length); i++) {
        uint32_t to = sorter->places[slice][range_of(sorter, sorter->keys[0][i])]++;
        sorter->keys[1][to] = sorter->keys[0][i];
        sorter->values[1][to] = sorter->values[0][i];
    }
}

static void sort_range(void *context, int64_t range) {
    const Sorter *sorter = context;
    radix_sort(sorter, 1, sorter->starts[range], sorter->starts[range + 1]);
}

void sort_pairs(int threads, int64_t count, uint64_t *const keys[2], uint32_t *const values[2]) {
    int64_t slices = clamp64(threads, 1, MOST_SLICES);
    Sorter sorter = {.count = count, .slice_length = ceil_div(count, slices), .keys = keys, .values = values};
    if (count <= SMALL) {
        radix_sort(&sorter, 0, 0, count);
        return;
    }
    uint64_t samples[N_RANGES * OVERSAMPLING];
    for (int k = 0; k < COUNT_OF(samples); k++)
        samples[k] = keys[0][sampled_row(count, COUNT_OF(samples), k)];
    sort_keys(samples, COUNT_OF(samples));
    for (int64_t range = 0; range < N_RANGES; range++)
        sorter.splitters[range] = samples[range * OVERSAMPLING];
    parallel_for(threads, slices, count_slice, &sorter);
    uint32_t at = 0;
    for (int range = 0; range < N_RANGES; range++) {
        for (int64_t slice = 0; slice < slices; slice++) {
            at += sorter.places[slice][range];
            sorter.places[slice][range] = at - sorter.places[slice][range];
        }
        sorter.starts[range + 1] = at;
    }
    parallel_for(threads, slices, deal_slice, &sorter);
    parallel_for(threads, N_RANGES, sort_range, &sorter);
}

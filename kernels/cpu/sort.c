// A sample sort: the threads deal the pairs into ranges, then radix-sort each range in their cache.
#include "kernels/cpu/sort.h"

#include <stdlib.h>
#include <string.h>

#include "base/team.h"

enum { N_RANGES = 256, OVERSAMPLING = 4, MOST_SLICES = 64, SMALL = 16384, TINY = 48, WIDTH = 8 };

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

// Searches for WIDTH keys at a time, without branches, so that their loads overlap. Keys from `end` on repeat
// the last.
static inline void find_ranges(const Sorter *sorter, int64_t first, int64_t end, uint32_t *ranges) {
    uint64_t keys[WIDTH];
    for (int k = 0; k < WIDTH; k++) {
        keys[k] = sorter->keys[0][min64(first + k, end - 1)];
        ranges[k] = 0;
    }
    for (uint32_t step = N_RANGES / 2; step; step /= 2)
        for (int k = 0; k < WIDTH; k++)
            ranges[k] += -(uint32_t)(sorter->splitters[ranges[k] + step] <= keys[k]) & step;
}

static void count_slice(void *context, int64_t slice) {
    Sorter *sorter = context;
    int64_t end = min64(sorter->count, (slice + 1) * sorter->slice_length);
    for (int64_t first = slice * sorter->slice_length; first < end; first += WIDTH) {
        uint32_t ranges[WIDTH];
        find_ranges(sorter, first, end, ranges);
        for (int k = 0; k < min64(WIDTH, end - first); k++)
            sorter->places[slice][ranges[k]]++;
    }
}

static void deal_slice(void *context, int64_t slice) {
    Sorter *sorter = context;
    int64_t end = min64(sorter->count, (slice + 1) * sorter->slice_length);
    for (int64_t first = slice * sorter->slice_length; first < end; first += WIDTH) {
        uint32_t ranges[WIDTH];
        find_ranges(sorter, first, end, ranges);
        for (int k = 0; k < min64(WIDTH, end - first); k++) {
            uint32_t to = sorter->places[slice][ranges[k]]++;
            sorter->keys[1][to] = sorter->keys[0][first + k];
            sorter->values[1][to] = sorter->values[0][first + k];
        }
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

static void sort_by_column(int threads, const Rows *rows, const SkylineIndex *index, int64_t first,
                           int64_t end, int column) {
    bool is_sorted = true;
    for (int64_t i = first; i < end; i++) {
        index->codes[0][i] = sort_key(rows, index->order[0][i], column);
        is_sorted &= i == first || index->codes[0][i - 1] <= index->codes[0][i];
    }
    if (!is_sorted)
        sort_pairs(threads, end - first, (uint64_t *[]){index->codes[0] + first, index->codes[1] + first},
                   (uint32_t *[]){index->order[0] + first, index->order[1] + first});
}

static void sort_runs(int threads, const Rows *rows, const SkylineIndex *index, int64_t from, int64_t to,
                      int column) {
    uint32_t *order = index->order[0];
    for (int64_t first = from, end = from; first < to; first = end) {
        while (end < to && index->codes[0][end] == index->codes[0][first])
            end++;
        if (end - first > TINY) {
            sort_by_column(threads, rows, index, first, end, column);
            if (column < rows->columns)
                sort_runs(threads, rows, index, first, end, column + 1);
            continue;
        }
        for (int64_t i = first + 1, at; i < end; i++) {
            uint32_t row = order[i];
            for (at = i; at > first && row_precedes(rows, row, order[at - 1], column); at--)
                order[at] = order[at - 1];
            order[at] = row;
        }
    }
}

void sort_ties(int threads, const Rows *rows, const SkylineIndex *index, int column) {
    sort_runs(threads, rows, index, 0, index->count, column);
}

void sort_by_group(int threads, const Rows *rows, const SkylineIndex *index) {
    if (rows->grouped)
        sort_by_column(threads, rows, index, 0, index->count, value_columns(rows));
}

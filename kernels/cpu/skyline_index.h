// The index of kernels/skyline.h, and the steps that all searches of it share. A thread takes a whole leaf
// and tests it leaf against leaf, so that one leaf's bitmaps stay in the cache while many rows use them.
#pragma once

#include "kernels/cpu/cpu.h"

typedef struct {
    const SkylineArgs *args;
    SkylineIndex index;
    int columns, threads;
    bool wide;
    uint8_t *leaf_buckets;    // of each leaf's corner
    uint64_t spread[2][1024]; // the first column's curve_bits, for each half of a quantile
    int64_t n_kept;
} Solver;

void CPU(solver_open)(Solver *solver, const SkylineArgs *args);
// Sorts the rows by group and along the curve, and indexes them. A ranked row comes after all that dominate
// it.
void CPU(solver_index)(Solver *solver);
// Copies a leaf's rows to index.sorted, in the order of index.order[0].
void CPU(solver_gather)(void *solver, int64_t leaf);
// Gives the caller the sorted rows that are alive, with their ranks if they are ranked.
void CPU(solver_finish)(Solver *solver);

typedef struct {
    uint32_t word[FAN];
} Bitmap;

ALWAYS_INLINE Bitmap *bitmaps_of(const Solver *solver, int64_t leaf) {
    return (Bitmap *)solver->index.bitmaps + leaf * solver->columns * N_BUCKETS;
}

ALWAYS_INLINE uint32_t nonzero_words(const Bitmap *bitmap) {
    uint32_t mask = 0;
    for (int w = 0; w < FAN; w++)
        mask |= (uint32_t)(bitmap->word[w] != 0) << w;
    return mask;
}

ALWAYS_INLINE bool is_empty(const Bitmap *bitmap) {
    uint32_t any = 0;
    for (int w = 0; w < FAN; w++)
        any |= bitmap->word[w];
    return !any;
}

// Clears the entry of each child of `node` whose corner is worse than `keys` somewhere.
ALWAYS_INLINE void keep_reachable(int64_t columns, bool wide, const void *corners, int64_t node,
                                  const void *keys, Bitmap *children) {
    for (int64_t j = 0; j < columns; j++) {
        int64_t at = (node * columns + j) * FAN;
        for (int k = 0; k < FAN; k++)
            children->word[k] &=
                -(uint32_t)(wide ? ((const uint64_t *)corners)[at + k] <= ((const uint64_t *)keys)[j]
                                 : ((const uint32_t *)corners)[at + k] <= ((const uint32_t *)keys)[j]);
    }
}

// The rows of a leaf that lie in no worse bucket than `buckets` in any column. False if there is none.
ALWAYS_INLINE bool find_suspects(const Solver *solver, int64_t leaf, const uint8_t *buckets, Bitmap *found) {
    const Bitmap *bitmaps = bitmaps_of(solver, leaf);
    Bitmap suspects = bitmaps[buckets[0]];
    for (int64_t j = 1; j < solver->columns; j++) {
        for (int w = 0; w < FAN; w++)
            suspects.word[w] &= bitmaps[j * N_BUCKETS + buckets[j]].word[w];
        if (j % 16 == 15 && is_empty(&suspects))
            break;
    }
    if (is_empty(&suspects))
        return false;
    *found = suspects;
    return true;
}

// The leaf under test.
typedef struct {
    int64_t leaf;
    Bitmap alive;
    union {
        uint32_t narrow[MAX_ROW_KEYS];
        uint64_t wide[MAX_ROW_KEYS];
    } worst; // its upper corner
    uint8_t buckets[LEAF_ROWS * MAX_ROW_KEYS];
} Target;

ALWAYS_INLINE void target_open(const Solver *solver, bool wide, int64_t leaf, Target *target) {
    const SkylineIndex *index = &solver->index;
    int64_t columns = solver->columns, first = leaf * LEAF_ROWS,
            count = min64(LEAF_ROWS, index->count - first);
    target->leaf = leaf;
    memset(&target->alive, 0, sizeof target->alive);
    memset(&target->worst, 0, sizeof target->worst);
    for (int64_t i = 0; i < count; i++) {
        target->alive.word[i / FAN] |=
            (uint32_t)portion_has(solver->args->portion, index->sorted.tags[first + i].row) << i % FAN;
        memcpy(target->buckets + i * columns, index->buckets + index->order[0][first + i] * columns,
               (size_t)columns);
        for (int64_t j = 0; j < columns; j++) {
            uint64_t key = key_at(index->sorted.keys, wide, (first + i) * columns + j),
                     worst = key_at(&target->worst, wide, j);
            set_key(&target->worst, wide, j, key > worst ? key : worst);
        }
    }
}

// The target's own bitmaps tell which of its rows beat another leaf's corner somewhere. These are the rest.
ALWAYS_INLINE Bitmap exposed_to(const Solver *solver, const Target *target, int64_t leaf) {
    const Bitmap *own = bitmaps_of(solver, target->leaf);
    int64_t columns = solver->columns;
    Bitmap exposed = target->alive;
    for (int64_t j = 0; j < columns; j++)
        for (int w = 0, bucket = solver->leaf_buckets[leaf * columns + j]; bucket && w < FAN; w++)
            exposed.word[w] &= ~own[j * N_BUCKETS + bucket - 1].word[w];
    return exposed;
}

ALWAYS_INLINE uint32_t reachable_children(const Solver *solver, bool wide, const void *corners, int64_t node,
                                          int64_t total, const Target *target) {
    Bitmap children;
    for (int k = 0; k < FAN; k++)
        children.word[k] = node * FAN + k < total;
    keep_reachable(solver->columns, wide, corners, node, &target->worst, &children);
    return nonzero_words(&children);
}

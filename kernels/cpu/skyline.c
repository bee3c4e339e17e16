// The solver of kernels/skyline.h. Threads take whole leaves and test them leaf against leaf, so
// that one leaf's bitmaps stay in the cache while many rows use them.
#include "base/team.h"
#include "kernels/cpu/cpu.h"
#include "kernels/cpu/sort.h"
#include "kernels/cpu/staircase.h"

typedef struct {
    const SkylineArgs *args;
    SkylineIndex index;
    int columns;
    bool wide;
    uint8_t *leaf_buckets;    // of each leaf's corner
    uint64_t spread[2][1024]; // the first column's curve_bits, for each half of a quantile
    int64_t n_kept;
} Solver;

typedef struct {
    uint32_t word[FAN];
} Bitmap;

static Bitmap *bitmaps_of(const Solver *solver, int64_t leaf) {
    return (Bitmap *)solver->index.bitmaps + leaf * solver->columns * N_BUCKETS;
}

static void sample_column(void *context, int64_t j) {
    const Solver *solver = context;
    uint64_t *samples = solver->index.samples + j * N_SAMPLES, spare[N_SAMPLES];
    uint32_t unused[2][N_SAMPLES] = {{0}};
    for (int k = 0; k < N_SAMPLES; k++)
        samples[k] = key_at(solver->args->rows.keys, solver->wide,
                            sampled_row(solver->index.count, N_SAMPLES, k) * solver->columns + j);
    sort_pairs(1, N_SAMPLES, (uint64_t *[]){samples, spare}, (uint32_t *[]){unused[0], unused[1]});
}

// Searches for several keys at a time, so that their loads overlap.
static void code_column(const Solver *solver, int64_t first, int64_t count, int j) {
    enum { WIDTH = 8 };
    const SkylineIndex *index = &solver->index;
    const uint64_t *samples = index->samples + j * N_SAMPLES, in_curve = UINT64_MAX << (64 - CURVE_BITS);
    int64_t columns = solver->columns;
    for (int64_t row = first; row < first + count; row += WIDTH) {
        uint64_t keys[WIDTH];
        uint32_t below[WIDTH] = {0};
        for (int k = 0; k < WIDTH; k++)
            keys[k] = key_at(solver->args->rows.keys, solver->wide,
                             min64(row + k, first + count - 1) * columns + j);
        for (uint32_t step = N_SAMPLES / 2; step; step /= 2)
            for (int k = 0; k < WIDTH; k++)
                below[k] += -(uint32_t)(samples[below[k] + step - 1] < keys[k]) & step;
        for (int k = 0; k < min64(WIDTH, first + count - row); k++) {
            uint32_t quantile = quantile_of(samples, below[k], keys[k]);
            index->buckets[(row + k) * columns + j] = bucket_of(quantile);
            index->codes[0][row + k] |=
                (solver->spread[0][quantile >> 10] | solver->spread[1][quantile & 1023]) >> j & in_curve;
        }
    }
}

static void code_rows(void *context, int64_t leaf) {
    const Solver *solver = context;
    const SkylineIndex *index = &solver->index;
    int64_t first = leaf * LEAF_ROWS, count = min64(index->count - first, LEAF_ROWS);
    for (int64_t row = first; row < first + count; row++) {
        index->codes[0][row] = solver->args->keep_duplicates ? curve_hash(&solver->args->rows, row) : 0;
        index->order[0][row] = (uint32_t)row;
    }
    for (int j = 0; j < solver->columns; j++)
        code_column(solver, first, count, j);
}

// Writes, as child `node` of `parents`, the lowest of that node's FAN children in `children`.
static void merge_corners(const Solver *solver, const void *children, int64_t node, bool exists,
                          void *parents) {
    for (int64_t j = 0; j < solver->columns; j++) {
        uint64_t lowest = UINT64_MAX;
        for (int k = 0; exists && k < FAN; k++) {
            uint64_t key = key_at(children, solver->wide, (node * solver->columns + j) * FAN + k);
            lowest = key < lowest ? key : lowest;
        }
        set_key(parents, solver->wide, (node / FAN * solver->columns + j) * FAN + node % FAN, lowest);
    }
}

static void build_leaf(void *context, int64_t leaf) {
    const Solver *solver = context;
    const SkylineIndex *index = &solver->index;
    const Rows *rows = &solver->args->rows;
    const uint32_t *order = index->order[0];
    int64_t columns = solver->columns, first = leaf * LEAF_ROWS, end = min64(index->count, first + LEAF_ROWS);
    Bitmap *bitmaps = bitmaps_of(solver, leaf);
    uint8_t *lowest_bucket = solver->leaf_buckets + leaf * columns;
    memset(bitmaps, 0, (size_t)columns * N_BUCKETS * sizeof *bitmaps);
    memset(lowest_bucket, N_BUCKETS - 1, (size_t)columns);
    for (int64_t i = 0; i < columns * FAN; i++)
        set_key(index->word_corners, solver->wide, leaf * columns * FAN + i, UINT64_MAX);
    for (int64_t row = first; row < end; row++) {
        int64_t ahead = order[min64(row + 16, end - 1)];
        __builtin_prefetch((char *)rows->keys + ahead * columns * (solver->wide ? 8 : 4));
        __builtin_prefetch(rows->tags + ahead);
        __builtin_prefetch(index->buckets + ahead * columns);
        copy_row(&index->sorted, row, rows, order[row]);
    }
    for (int64_t row = first; row < end; row++) {
        if (solver->args->keep_duplicates && row &&
            rows_equal(rows, solver->wide, order[row], order[row - 1]))
            continue;
        int64_t word = (row - first) / FAN;
        for (int64_t j = 0; j < columns; j++) {
            uint8_t bucket = index->buckets[order[row] * columns + j];
            bitmaps[j * N_BUCKETS + bucket].word[word] |= 1U << row % FAN;
            lowest_bucket[j] = bucket < lowest_bucket[j] ? bucket : lowest_bucket[j];
            int64_t corner = (leaf * columns + j) * FAN + word;
            uint64_t key = key_at(index->sorted.keys, solver->wide, row * columns + j);
            uint64_t lowest = key_at(index->word_corners, solver->wide, corner);
            set_key(index->word_corners, solver->wide, corner, key < lowest ? key : lowest);
        }
    }
    for (int64_t b = 0; b < columns * N_BUCKETS; b++)
        for (int w = 0; b % N_BUCKETS && w < FAN; w++)
            bitmaps[b].word[w] |= bitmaps[b - 1].word[w];
    merge_corners(solver, index->word_corners, leaf, true, index->leaf_corners);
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

ALWAYS_INLINE bool leaf_removes(const Solver *solver, bool wide, int64_t leaf, int64_t row,
                                const uint8_t *buckets) {
    const SkylineIndex *index = &solver->index;
    const Bitmap *bitmaps = bitmaps_of(solver, leaf);
    int64_t columns = solver->columns;
    Bitmap suspects = bitmaps[buckets[0]];
    for (int64_t j = 1; j < columns; j++) {
        for (int w = 0; w < FAN; w++)
            suspects.word[w] &= bitmaps[j * N_BUCKETS + buckets[j]].word[w];
        if (j % 16 == 15 && is_empty(&suspects))
            break;
    }
    if (is_empty(&suspects))
        return false;
    Bitmap near = suspects;
    keep_reachable(columns, wide, index->word_corners, leaf,
                   (const char *)index->sorted.keys + row * columns * (wide ? 8 : 4), &near);
    for (uint32_t words = nonzero_words(&near); words; words &= words - 1)
        for (uint32_t w = (uint32_t)__builtin_ctz(words), bits = near.word[w]; bits; bits &= bits - 1)
            if (row_removes(&index->sorted, wide, (leaf * FAN + w) * FAN + __builtin_ctz(bits), row,
                            solver->args->keep_duplicates))
                return true;
    return false;
}

// The leaf under test.
typedef struct {
    int64_t leaf;
    Bitmap alive;
    union {
        uint32_t narrow[MAX_SKYLINE_COLUMNS];
        uint64_t wide[MAX_SKYLINE_COLUMNS];
    } worst; // its upper corner
    uint8_t buckets[LEAF_ROWS * MAX_SKYLINE_COLUMNS];
} Target;

ALWAYS_INLINE void test_against(const Solver *solver, bool wide, Target *target, int64_t leaf) {
    // The target's own bitmaps tell which of its rows beat the other leaf's corner somewhere.
    const Bitmap *own = bitmaps_of(solver, target->leaf);
    int64_t columns = solver->columns;
    Bitmap exposed = target->alive;
    for (int64_t j = 0; j < columns; j++)
        for (int w = 0, bucket = solver->leaf_buckets[leaf * columns + j]; bucket && w < FAN; w++)
            exposed.word[w] &= ~own[j * N_BUCKETS + bucket - 1].word[w];
    for (uint32_t words = nonzero_words(&exposed); words; words &= words - 1)
        for (uint32_t w = (uint32_t)__builtin_ctz(words), bits = exposed.word[w]; bits; bits &= bits - 1) {
            int64_t local = w * FAN + (uint32_t)__builtin_ctz(bits);
            if (leaf_removes(solver, wide, leaf, target->leaf * LEAF_ROWS + local,
                             target->buckets + local * columns))
                target->alive.word[w] &= ~(bits & -bits);
        }
}

ALWAYS_INLINE uint32_t reachable_children(const Solver *solver, bool wide, const void *corners, int64_t node,
                                          int64_t total, const Target *target) {
    Bitmap children;
    for (int k = 0; k < FAN; k++)
        children.word[k] = node * FAN + k < total;
    keep_reachable(solver->columns, wide, corners, node, &target->worst, &children);
    return nonzero_words(&children);
}

ALWAYS_INLINE void test_leaf_as(const Solver *solver, bool wide, int64_t leaf) {
    const SkylineIndex *index = &solver->index;
    int64_t columns = solver->columns, first = leaf * LEAF_ROWS,
            count = min64(LEAF_ROWS, index->count - first);
    Target target;
    target.leaf = leaf;
    memset(&target.alive, 0, sizeof target.alive);
    memset(&target.worst, 0, sizeof target.worst);
    for (int64_t i = 0; i < count; i++) {
        target.alive.word[i / FAN] |=
            (uint32_t)portion_has(solver->args->portion, index->sorted.tags[first + i].row) << i % FAN;
        memcpy(target.buckets + i * columns, index->buckets + index->order[0][first + i] * columns,
               (size_t)columns);
        for (int64_t j = 0; j < columns; j++) {
            uint64_t key = key_at(index->sorted.keys, wide, (first + i) * columns + j),
                     worst = key_at(&target.worst, wide, j);
            set_key(&target.worst, wide, j, key > worst ? key : worst);
        }
    }
    test_against(solver, wide, &target, leaf);
    for (int64_t top = 0; top < index->n_tops && !skyline_is_cancelled(solver->args); top++)
        for (uint32_t groups =
                 reachable_children(solver, wide, index->group_corners, top, index->n_groups, &target);
             groups && !is_empty(&target.alive); groups &= groups - 1) {
            int64_t group = top * FAN + __builtin_ctz(groups);
            for (uint32_t leaves =
                     reachable_children(solver, wide, index->leaf_corners, group, index->n_leaves, &target);
                 leaves; leaves &= leaves - 1)
                if (group * FAN + __builtin_ctz(leaves) != leaf)
                    test_against(solver, wide, &target, group * FAN + __builtin_ctz(leaves));
        }
    for (int64_t i = 0; i < count; i++)
        index->alive[first + i] = target.alive.word[i / FAN] >> i % FAN & 1;
}

// The last leaves have the most to be tested against, so they go first.
static void test_leaf(void *context, int64_t item) {
    const Solver *solver = context;
    if (solver->wide)
        test_leaf_as(solver, true, solver->index.n_leaves - 1 - item);
    else
        test_leaf_as(solver, false, solver->index.n_leaves - 1 - item);
}

static void write_survivors(void *context, int64_t block) {
    const Solver *solver = context;
    for (int64_t i = block * LEAF_ROWS; i < min64(solver->n_kept, (block + 1) * LEAF_ROWS); i++)
        copy_row(&solver->args->rows, i, &solver->index.sorted, solver->index.order[0][i]);
}

static void solve_with_index(const SkylineArgs *args) {
    Solver solver = {.args = args, .columns = args->rows.columns, .wide = args->rows.wide};
    const SkylineIndex *index = &solver.index;
    skyline_index_layout(args->count, solver.columns, solver.wide, args->workspace, &solver.index);
    solver.leaf_buckets = (uint8_t *)index->codes[1]; // free once the rows are sorted
    // Waking a thread costs about as much as the cheaper steps spend on a few thousand keys.
    int threads = (int)clamp64(args->count * solver.columns / 4096, 1, args->threads);

    for (uint32_t half = 0; half < 1024; half++) {
        solver.spread[0][half] = curve_bits(half << 10, 0, solver.columns);
        solver.spread[1][half] = curve_bits(half, 0, solver.columns);
    }
    parallel_for(threads, solver.columns, sample_column, &solver);
    parallel_for(threads, index->n_leaves, code_rows, &solver);
    sort_pairs(threads, args->count, index->codes, index->order);
    parallel_for(threads, index->n_leaves, build_leaf, &solver);
    for (int64_t leaf = index->n_leaves; leaf < index->n_groups * FAN; leaf++)
        merge_corners(&solver, NULL, leaf, false, index->leaf_corners);
    for (int64_t group = 0; group < index->n_tops * FAN; group++)
        merge_corners(&solver, index->leaf_corners, group, group < index->n_groups, index->group_corners);
    if (args->portion.none)
        memset(index->alive, 1, (size_t)args->count);
    else
        parallel_for((int)min64(args->threads, 2 * (int64_t)threads), index->n_leaves, test_leaf, &solver);

    for (int64_t row = 0; row < args->count; row++) {
        index->order[0][solver.n_kept] = (uint32_t)row;
        index->codes[0][solver.n_kept] = (uint64_t)index->sorted.tags[row].row;
        solver.n_kept += index->alive[row];
    }
    threads = (int)clamp64(solver.n_kept / 16384, 1, threads);
    if (args->sort_by_row)
        sort_pairs(threads, solver.n_kept, index->codes, index->order);
    parallel_for(threads, ceil_div(solver.n_kept, LEAF_ROWS), write_survivors, &solver);
    *args->n_kept = solver.n_kept;
}

void CPU(skyline)(const SkylineArgs *args) {
    if (args->rows.columns <= MAX_STAIRCASE_COLUMNS)
        CPU(staircase)(args);
    else
        solve_with_index(args);
}

#include "kernels/cpu/skyline_index.h"

#include "base/team.h"
#include "kernels/cpu/sort.h"

void CPU(solver_open)(Solver *solver, const SkylineArgs *args) {
    *solver = (Solver){.args = args, .columns = args->rows.columns, .wide = args->rows.wide};
    skyline_index_layout(args->count, &args->rows, args->workspace, &solver->index);
    solver->leaf_buckets = (uint8_t *)solver->index.codes[1]; // free once the rows are sorted
    // Waking a thread costs about as much as the cheaper steps spend on a few thousand keys.
    solver->threads = (int)clamp64(args->count * solver->columns / 4096, 1, args->threads);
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
    const uint64_t *samples = index->samples + j * N_SAMPLES,
                   in_curve = j < value_columns(&index->sorted) ? UINT64_MAX << (64 - CURVE_BITS) : 0;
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
                (solver->spread[0][quantile >> 10] | solver->spread[1][quantile & 1023]) >> j % 64 & in_curve;
        }
    }
}

static void code_rows(void *context, int64_t leaf) {
    const Solver *solver = context;
    const SkylineIndex *index = &solver->index;
    int64_t first = leaf * LEAF_ROWS, count = min64(index->count - first, LEAF_ROWS);
    bool is_hashed = solver->args->keep_duplicates && !index->sorted.ranked;
    for (int64_t row = first; row < first + count; row++) {
        index->codes[0][row] = is_hashed ? curve_hash(&solver->args->rows, row) : 0;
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

void CPU(solver_gather)(void *solver, int64_t leaf) {
    const SkylineIndex *index = &((const Solver *)solver)->index;
    const Rows *rows = &((const Solver *)solver)->args->rows;
    const uint32_t *order = index->order[0];
    for (int64_t row = leaf * LEAF_ROWS, end = min64(index->count, row + LEAF_ROWS); row < end; row++) {
        int64_t ahead = order[min64(row + 16, end - 1)];
        __builtin_prefetch((char *)rows->keys + ahead * row_bytes(rows));
        __builtin_prefetch(rows->tags + ahead);
        __builtin_prefetch(index->buckets + ahead * rows->columns);
        copy_row(&index->sorted, row, rows, order[row]);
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
    CPU(solver_gather)(context, leaf);
    for (int64_t row = first; row < end; row++) {
        if ((solver->args->keep_duplicates || rows->ranked) && row &&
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

void CPU(solver_index)(Solver *solver) {
    const SkylineIndex *index = &solver->index;
    const Rows *rows = &solver->args->rows;
    int threads = solver->threads;
    for (uint32_t half = 0; half < 1024; half++) {
        solver->spread[0][half] = curve_bits(half << 10, 0, value_columns(rows));
        solver->spread[1][half] = curve_bits(half, 0, value_columns(rows));
    }
    parallel_for(threads, solver->columns, sample_column, solver);
    parallel_for(threads, index->n_leaves, code_rows, solver);
    sort_pairs(threads, index->count, index->codes, index->order);
    if (rows->ranked)
        sort_ties(threads, rows, index, 0);
    sort_by_group(threads, rows, index);
    parallel_for(threads, index->n_leaves, build_leaf, solver);
    for (int64_t leaf = index->n_leaves; leaf < index->n_groups * FAN; leaf++)
        merge_corners(solver, NULL, leaf, false, index->leaf_corners);
    for (int64_t group = 0; group < index->n_tops * FAN; group++)
        merge_corners(solver, index->leaf_corners, group, group < index->n_groups, index->group_corners);
}

static void write_survivors(void *context, int64_t block) {
    const Solver *solver = context;
    const SkylineIndex *index = &solver->index;
    int64_t end = min64(solver->n_kept, (block + 1) * LEAF_ROWS);
    for (int64_t i = block * LEAF_ROWS; i < end; i++) {
        int64_t ahead = index->order[0][min64(i + 16, end - 1)];
        __builtin_prefetch((char *)index->sorted.keys + ahead * row_bytes(&index->sorted));
        __builtin_prefetch(index->sorted.tags + ahead);
        copy_row(&solver->args->rows, i, &index->sorted, index->order[0][i]);
    }
    for (int64_t i = block * LEAF_ROWS; index->sorted.ranked && i < end; i++)
        solver->args->ranks[i] = index->ranks[index->order[0][i]];
}

void CPU(solver_finish)(Solver *solver) {
    const SkylineIndex *index = &solver->index;
    for (int64_t row = 0; row < index->count; row++) {
        index->order[0][solver->n_kept] = (uint32_t)row;
        index->codes[0][solver->n_kept] = (uint64_t)index->sorted.tags[row].row;
        solver->n_kept += index->alive[row];
    }
    int threads = (int)clamp64(solver->n_kept / 16384, 1, solver->threads);
    if (solver->args->sort_by_row)
        sort_pairs(threads, solver->n_kept, index->codes, index->order);
    parallel_for(threads, ceil_div(solver->n_kept, LEAF_ROWS), write_survivors, solver);
    *solver->args->n_kept = solver->n_kept;
}

// Many fronts of one or two columns. In lexicographic order, a front dominates a row exactly if the lowest of
// its last column so far is no higher than the row's. Those lowest keys rise with the rank, so bisection
// finds it.
#include "base/team.h"
#include "kernels/cpu/skyline_index.h"
#include "kernels/cpu/sort.h"
#include "kernels/cpu/staircase.h"

// Two narrow keys fit one code.
static int coded_columns(const Rows *rows) {
    return rows->wide ? 1 : value_columns(rows);
}

static void code_rows(void *context, int64_t leaf) {
    const Solver *solver = context;
    const SkylineIndex *index = &solver->index;
    const Rows *rows = &solver->args->rows;
    for (int64_t row = leaf * LEAF_ROWS; row < min64(index->count, (leaf + 1) * LEAF_ROWS); row++) {
        uint64_t code = key_at(rows->keys, rows->wide, row * rows->columns);
        index->codes[0][row] =
            coded_columns(rows) == 2 ? code << 32 | key_at(rows->keys, false, row * rows->columns + 1) : code;
        index->order[0][row] = (uint32_t)row;
    }
}

// How many of `count` ascending keys are no higher than `key`.
static int64_t count_up_to(const uint64_t *keys, int64_t count, uint64_t key) {
    if (count == 0 || keys[count - 1] <= key)
        return count;
    int64_t first = 0;
    for (; count > 1; count -= count / 2)
        first += -(int64_t)(keys[first + count / 2 - 1] <= key) & count / 2;
    return first;
}

static void mark_fronts(const Solver *solver) {
    const SkylineArgs *args = solver->args;
    const SkylineIndex *index = &solver->index;
    const Rows rows = index->sorted;
    uint64_t *lowest = index->codes[1]; // of each front of the group at hand
    int64_t fronts = rows.ranked ? args->fronts : 1, n_fronts = 0, rank = 0;
    for (int64_t row = 0; row < index->count; row++) {
        bool is_copy = row && rows_equal(&rows, rows.wide, row, row - 1);
        if (row && group_of(&rows, row) != group_of(&rows, row - 1))
            n_fronts = 0;
        if (!is_copy) {
            uint64_t key = key_at(rows.keys, rows.wide, row * rows.columns + value_columns(&rows) - 1);
            rank = count_up_to(lowest, n_fronts, key);
            lowest[rank] = key;
            n_fronts += rank == n_fronts && rank < fronts;
        }
        index->alive[row] = rank < fronts && (!is_copy || args->keep_duplicates) &&
                            portion_has(args->portion, rows.tags[row].row);
        if (rows.ranked)
            index->ranks[row] = (int32_t)rank;
    }
}

void CPU(staircases)(const SkylineArgs *args) {
    Solver solver;
    const SkylineIndex *index = &solver.index;
    CPU(solver_open)(&solver, args);
    parallel_for(solver.threads, index->n_leaves, code_rows, &solver);
    sort_pairs(solver.threads, args->count, index->codes, index->order);
    sort_ties(solver.threads, &args->rows, index, coded_columns(&args->rows));
    sort_by_group(solver.threads, &args->rows, index);
    parallel_for(solver.threads, index->n_leaves, CPU(solver_gather), &solver);
    mark_fronts(&solver);
    CPU(solver_finish)(&solver);
}

// The first front, from the index: a row is dropped as soon as one row is found that removes it.
#include "base/team.h"
#include "kernels/cpu/ranking.h"
#include "kernels/cpu/skyline_index.h"
#include "kernels/cpu/staircase.h"

ALWAYS_INLINE bool leaf_removes(const Solver *solver, bool wide, int64_t leaf, int64_t row,
                                const uint8_t *buckets) {
    const SkylineIndex *index = &solver->index;
    int64_t columns = solver->columns;
    Bitmap near;
    if (!find_suspects(solver, leaf, buckets, &near))
        return false;
    keep_reachable(columns, wide, index->word_corners, leaf,
                   (const char *)index->sorted.keys + row * columns * (wide ? 8 : 4), &near);
    for (uint32_t words = nonzero_words(&near); words; words &= words - 1)
        for (uint32_t w = (uint32_t)__builtin_ctz(words), bits = near.word[w]; bits; bits &= bits - 1)
            if (row_removes(&index->sorted, wide, (leaf * FAN + w) * FAN + __builtin_ctz(bits), row,
                            solver->args->keep_duplicates))
                return true;
    return false;
}

ALWAYS_INLINE void test_against(const Solver *solver, bool wide, Target *target, int64_t leaf) {
    int64_t columns = solver->columns;
    Bitmap exposed = exposed_to(solver, target, leaf);
    for (uint32_t words = nonzero_words(&exposed); words; words &= words - 1)
        for (uint32_t w = (uint32_t)__builtin_ctz(words), bits = exposed.word[w]; bits; bits &= bits - 1) {
            int64_t local = w * FAN + (uint32_t)__builtin_ctz(bits);
            if (leaf_removes(solver, wide, leaf, target->leaf * LEAF_ROWS + local,
                             target->buckets + local * columns))
                target->alive.word[w] &= ~(bits & -bits);
        }
}

ALWAYS_INLINE void test_leaf_as(const Solver *solver, bool wide, int64_t leaf) {
    const SkylineIndex *index = &solver->index;
    int64_t first = leaf * LEAF_ROWS, count = min64(LEAF_ROWS, index->count - first);
    Target target;
    target_open(solver, wide, leaf, &target);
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

static void solve_with_index(const SkylineArgs *args) {
    Solver solver;
    CPU(solver_open)(&solver, args);
    CPU(solver_index)(&solver);
    if (args->portion.none)
        memset(solver.index.alive, 1, (size_t)args->count);
    else
        parallel_for((int)min64(args->threads, 2 * (int64_t)solver.threads), solver.index.n_leaves, test_leaf,
                     &solver);
    CPU(solver_finish)(&solver);
}

void CPU(skyline)(const SkylineArgs *args) {
    const Rows *rows = &args->rows;
    if (value_columns(rows) > MAX_STAIRCASE_COLUMNS)
        (rows->ranked ? CPU(rank_with_index) : solve_with_index)(args);
    else
        (rows->ranked || rows->grouped ? CPU(staircases) : CPU(staircase))(args);
}

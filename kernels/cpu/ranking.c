// A row's dominators all come before it, so leaves are ranked in order. Each node of the tree knows the
// highest rank below it, and a row skips those that could not raise its own. The nearest leaves raise it
// most, and go first. Threads rank several leaves at once, and leave to the last those rivals that are not
// ranked yet.
#include "kernels/cpu/ranking.h"

#include <pthread.h>

#include "base/team.h"
#include "kernels/cpu/skyline_index.h"

// The rank of a row that is no rival, because it is a copy or is not ranked yet; and the highest rank in a
// leaf or a group of leaves that is not finished.
enum { NO_RANK = -1, UNFINISHED = INT32_MAX };

typedef struct {
    Solver solver;
    void *by_column; // the sorted keys again: [word][column][row]
    pthread_mutex_t lock;
    pthread_cond_t has_finished;
} Ranker;

// The leaf that is being ranked. A row is alive while it is no copy, and may be in a front that is wanted.
typedef struct {
    Target target;
    int32_t ranks[LEAF_ROWS], lowest; // so far
} Rising;

static int32_t highest_in(const int32_t *node) {
    return __atomic_load_n(node, __ATOMIC_ACQUIRE);
}

static void transpose_leaf(void *context, int64_t leaf) {
    const Ranker *ranker = context;
    const SkylineIndex *index = &ranker->solver.index;
    int64_t columns = ranker->solver.columns,
            end = min64(round_up(index->count, FAN), (leaf + 1) * LEAF_ROWS);
    bool wide = ranker->solver.wide;
    for (int64_t row = leaf * LEAF_ROWS; row < end; row++)
        for (int64_t j = 0; j < columns; j++)
            set_key(ranker->by_column, wide, (row / FAN * columns + j) * FAN + row % FAN,
                    key_at(index->sorted.keys, wide, min64(row, index->count - 1) * columns + j));
    memset(index->ranks + leaf * LEAF_ROWS, NO_RANK, LEAF_ROWS * sizeof(int32_t));
    memset(index->of_word + leaf * FAN, NO_RANK, FAN * sizeof(int32_t));
}

// The lowest rank that the rows of a word leave to a row with these keys.
ALWAYS_INLINE int32_t rank_after_word(const Ranker *ranker, bool wide, int64_t word, const void *keys) {
    const int32_t *ranks = ranker->solver.index.ranks + word * FAN;
    Bitmap above;
    for (int k = 0; k < FAN; k++)
        above.word[k] = (uint32_t)ranks[k] + 1;
    keep_reachable(ranker->solver.columns, wide, ranker->by_column, word, keys, &above);
    uint32_t rank = 0;
    for (int k = 0; k < FAN; k++)
        rank = above.word[k] > rank ? above.word[k] : rank;
    return (int32_t)rank;
}

// Raises the rank of the target's row `local` above those of its dominators in a leaf.
ALWAYS_INLINE void raise_row(const Ranker *ranker, bool wide, Rising *rising, int64_t local, int64_t leaf) {
    const Solver *solver = &ranker->solver;
    const SkylineIndex *index = &solver->index;
    int64_t columns = solver->columns;
    Bitmap near;
    if (!find_suspects(solver, leaf, rising->target.buckets + local * columns, &near))
        return;
    const int32_t *highest = index->of_word + leaf * FAN;
    const void *keys = (const char *)index->sorted.keys +
                       (rising->target.leaf * LEAF_ROWS + local) * columns * (wide ? 8 : 4);
    int32_t rank = rising->ranks[local], fronts = solver->args->fronts;
    for (int w = 0; w < FAN; w++)
        near.word[w] &= -(uint32_t)(highest[w] >= rank);
    if (is_empty(&near))
        return;
    keep_reachable(columns, wide, index->word_corners, leaf, keys, &near);
    for (uint32_t words = nonzero_words(&near), w; words && rank < fronts; words ^= 1U << w) {
        w = 31 - (uint32_t)__builtin_clz(words);
        if (highest[w] >= rank)
            rank = (int32_t)max64(rank, rank_after_word(ranker, wide, leaf * FAN + w, keys));
    }
    rising->ranks[local] = (int32_t)min64(rank, fronts);
    rising->target.alive.word[local / FAN] &= ~((uint32_t)(rank >= fronts) << local % FAN);
}

// The other leaf must be finished.
ALWAYS_INLINE void raise_leaf(const Ranker *ranker, bool wide, Rising *rising, int64_t leaf) {
    int32_t highest = highest_in(&ranker->solver.index.of_leaf[leaf]);
    if (highest < rising->lowest || skyline_is_cancelled(ranker->solver.args))
        return;
    Bitmap exposed = exposed_to(&ranker->solver, &rising->target, leaf);
    if (is_empty(&exposed))
        return;
    for (uint32_t words = nonzero_words(&exposed); words; words &= words - 1) {
        int64_t first = (int64_t)__builtin_ctz(words) * FAN;
        uint32_t bits = 0;
        for (int k = 0; k < FAN; k++)
            bits |= (uint32_t)(rising->ranks[first + k] <= highest) << k;
        for (bits &= exposed.word[first / FAN]; bits; bits &= bits - 1)
            raise_row(ranker, wide, rising, first + __builtin_ctz(bits), leaf);
    }
    int32_t lowest = INT32_MAX;
    for (int i = 0; i < LEAF_ROWS; i++)
        lowest = rising->ranks[i] < lowest ? rising->ranks[i] : lowest;
    rising->lowest = lowest;
}

static void raise_by(const Ranker *ranker, Rising *rising, int64_t leaf) {
    if (ranker->solver.wide)
        raise_leaf(ranker, true, rising, leaf);
    else
        raise_leaf(ranker, false, rising, leaf);
}

static void wait_for(Ranker *ranker, int64_t leaf) {
    pthread_mutex_lock(&ranker->lock);
    while (highest_in(&ranker->solver.index.of_leaf[leaf]) == UNFINISHED)
        pthread_cond_wait(&ranker->has_finished, &ranker->lock);
    pthread_mutex_unlock(&ranker->lock);
}

static int32_t highest_child(const int32_t *children, int64_t node) {
    int32_t highest = NO_RANK;
    for (int k = 0; k < FAN; k++)
        highest = (int32_t)max64(highest, highest_in(&children[node * FAN + k]));
    return highest;
}

static void finish_leaf(Ranker *ranker, int64_t leaf) {
    const SkylineIndex *index = &ranker->solver.index;
    pthread_mutex_lock(&ranker->lock);
    __atomic_store_n(&index->of_leaf[leaf], highest_child(index->of_word, leaf), __ATOMIC_RELEASE);
    __atomic_store_n(&index->of_group[leaf / FAN], highest_child(index->of_leaf, leaf / FAN),
                     __ATOMIC_RELEASE);
    pthread_mutex_unlock(&ranker->lock);
    pthread_cond_broadcast(&ranker->has_finished);
}

ALWAYS_INLINE void raise_by_earlier_leaves(Ranker *ranker, bool wide, Rising *rising) {
    enum { MOST_DEFERRED = 64 };
    const Solver *solver = &ranker->solver;
    const SkylineIndex *index = &solver->index;
    const Target *target = &rising->target;
    int64_t n_groups = ceil_div(target->leaf, FAN), deferred[MOST_DEFERRED], n_deferred = 0;
    for (int64_t top = ceil_div(n_groups, FAN) - 1; top >= 0; top--)
        for (uint32_t groups = reachable_children(solver, wide, index->group_corners, top, n_groups, target),
                      g;
             groups && !is_empty(&target->alive) && !skyline_is_cancelled(solver->args); groups ^= 1U << g) {
            g = 31 - (uint32_t)__builtin_clz(groups);
            int64_t group = top * FAN + g;
            if (highest_in(&index->of_group[group]) < rising->lowest)
                continue;
            for (uint32_t leaves = reachable_children(solver, wide, index->leaf_corners, group, target->leaf,
                                                      target),
                          k;
                 leaves; leaves ^= 1U << k) {
                k = 31 - (uint32_t)__builtin_clz(leaves);
                int64_t leaf = group * FAN + k;
                if (highest_in(&index->of_leaf[leaf]) == UNFINISHED) {
                    if (n_deferred < MOST_DEFERRED) {
                        deferred[n_deferred++] = leaf;
                        continue;
                    }
                    wait_for(ranker, leaf);
                }
                raise_by(ranker, rising, leaf);
            }
        }
    while (n_deferred-- && !is_empty(&target->alive)) {
        wait_for(ranker, deferred[n_deferred]);
        raise_by(ranker, rising, deferred[n_deferred]);
    }
}

ALWAYS_INLINE void rank_leaf_as(Ranker *ranker, bool wide, int64_t leaf) {
    const Solver *solver = &ranker->solver;
    const SkylineIndex *index = &solver->index;
    int64_t first = leaf * LEAF_ROWS, count = min64(LEAF_ROWS, index->count - first);
    Rising rising;
    Bitmap *alive = &rising.target.alive;
    target_open(solver, wide, leaf, &rising.target);
    rising.lowest = 0;
    for (int64_t i = 0; i < LEAF_ROWS; i++) {
        bool is_rival =
            i < count && !(first + i && rows_equal(&index->sorted, wide, first + i, first + i - 1));
        alive->word[i / FAN] &= ~((uint32_t)!is_rival << i % FAN);
        rising.ranks[i] = is_rival ? 0 : INT32_MAX;
    }
    raise_by_earlier_leaves(ranker, wide, &rising);
    bool is_cancelled = skyline_is_cancelled(solver->args);
    for (int64_t i = 0; i < count; i++) {
        if (rising.ranks[i] == INT32_MAX)
            continue;
        if (alive->word[i / FAN] >> i % FAN & 1 && !is_cancelled)
            raise_row(ranker, wide, &rising, i, leaf);
        int32_t *highest = &index->of_word[(first + i) / FAN];
        index->ranks[first + i] = rising.ranks[i];
        *highest = (int32_t)max64(*highest, rising.ranks[i]);
    }
    finish_leaf(ranker, leaf);
}

static void rank_leaf(void *context, int64_t leaf) {
    Ranker *ranker = context;
    if (ranker->solver.wide)
        rank_leaf_as(ranker, true, leaf);
    else
        rank_leaf_as(ranker, false, leaf);
}

void CPU(rank_with_index)(const SkylineArgs *args) {
    Ranker ranker = {.by_column = args->rows.keys, // free until the survivors are written
                     .lock = PTHREAD_MUTEX_INITIALIZER,
                     .has_finished = PTHREAD_COND_INITIALIZER};
    Solver *solver = &ranker.solver;
    const SkylineIndex *index = &solver->index;
    CPU(solver_open)(solver, args);
    CPU(solver_index)(solver);
    parallel_for(solver->threads, index->n_leaves, transpose_leaf, &ranker);
    for (int64_t leaf = 0; leaf < index->n_groups * FAN; leaf++)
        index->of_group[leaf / FAN] = index->of_leaf[leaf] = UNFINISHED;
    parallel_for(solver->threads, index->n_leaves, rank_leaf, &ranker);
    for (int64_t row = 0; row < index->count; row++) {
        bool is_copy = index->ranks[row] == NO_RANK;
        if (is_copy)
            index->ranks[row] = index->ranks[row - 1];
        index->alive[row] = index->ranks[row] < args->fronts && (!is_copy || args->keep_duplicates);
    }
    CPU(solver_finish)(solver);
}

#include "kernels/cpu/scatter_sum.h"

// Adds each of `x` to its item of a plane, and leaves the error of that addition in its place.
static void add_to_plane(double *plane, const int64_t *entries, int64_t count, double *restrict x) {
    double before[BLOCK];
    for (int64_t i = 0; i < count; i++)
        before[i] = add_to_real(plane + entries[i], x[i], false);
    for (int64_t i = 0; i < count; i++)
        x[i] = addition_error(before[i], x[i]);
}

// A block of one lane. Absent elements are zeros, and are not `taken`.
typedef struct {
    int64_t count, entries[BLOCK], taken[BLOCK];
    double x[BLOCK];
} Addends;

// What pair_add does, a plane at a time, so that the cache misses overlap. All elements must be tame.
static void add_by_planes(const Planes *state, Addends *block) {
    int64_t count = block->count, *counts = state->plane[SUM_COUNT], spills = 0;
    for (int64_t i = 0; counts && i < count; i++)
        counts[block->entries[i]] += block->taken[i];
    add_to_plane(state->plane[SUM_HIGH], block->entries, count, block->x);
    add_to_plane(state->plane[SUM_LOW], block->entries, count, block->x);
    for (int64_t i = 0; i < count; i++)
        spills |= block->x[i] != 0;
    for (int64_t i = 0; spills && i < count; i++)
        if (block->x[i] != 0)
            sum_spill(state, block->entries[i], block->x[i], false);
}

// An entry stays in registers, and locked, for as long as the elements go to it.
static void add_by_runs(const Planes *state, bool shared, const Addends *block) {
    double *highs = state->plane[SUM_HIGH], *lows = state->plane[SUM_LOW];
    for (int64_t i = 0, count = block->count; i < count;) {
        if (!block->taken[i]) {
            i++;
            continue;
        }
        int64_t entry = block->entries[i], taken = 0;
        if (shared)
            page_lock(entry);
        double high = highs[entry], low = lows[entry];
        for (; i < count && block->entries[i] == entry; i++) {
            double rest = pair_add(&high, &low, block->x[i], false);
            if (rest != 0)
                sum_spill(state, entry, rest, false);
            taken += block->taken[i];
        }
        highs[entry] = high, lows[entry] = low;
        sum_add_count(state, entry, taken, false);
        if (shared)
            page_unlock(entry);
    }
}

ALWAYS_INLINE void add_reals_of_block(const SumArgs *args, ElemType type, int64_t first, int64_t count) {
    const int32_t *ids = args->grouping.ids + first;
    const int64_t lane_entry = index_at(&args->grouping.lanes.kept, 0), stride = args->grouping.id_stride;
    int64_t has_huge = 0, changes = 0;
    Addends block;
    block.count = count;
    for (int64_t i = 0; i < count; i++)
        block.taken[i] = args->in.valid ? args->in.valid[first + i] : 1;
    for (int64_t i = 0; i < count; i++) {
        double own = scalar_load(type, args->in.data, first + i).f;
        block.taken[i] &= (ids[i] != NO_GROUP) & (own == own);
        block.entries[i] = lane_entry + (ids[i] == NO_GROUP ? 0 : ids[i]) * stride;
        block.x[i] = block.taken[i] ? own : 0;
        has_huge |= !is_tame_addend(block.x[i]);
    }
    for (int64_t i = 1; i < count; i++)
        changes += ids[i] != ids[i - 1];
    bool has_runs = 8 * changes < count;
    for (int plane = SUM_HIGH; !has_runs && plane <= SUM_COUNT; plane++)
        for (int64_t i = 0; args->state.plane[plane] && i < count; i++)
            __builtin_prefetch((const int64_t *)args->state.plane[plane] + block.entries[i]);
    if (has_runs || has_huge || args->shared)
        add_by_runs(&args->state, args->shared, &block);
    else
        add_by_planes(&args->state, &block);
}

static void add_reals_of_lane(const SumArgs *args) {
    for (int64_t first = 0, length = args->grouping.lanes.length; first < length; first += BLOCK)
        if (args->in.type == TYPE_F32)
            add_reals_of_block(args, TYPE_F32, first, min64(BLOCK, length - first));
        else
            add_reals_of_block(args, TYPE_F64, first, min64(BLOCK, length - first));
}

void CPU(scatter_sum)(const SumArgs *given) {
    if (CPU(sum_through_table)(given))
        return;
    CPU(chain_write)(&given->chain);
    const SumArgs args = *given; // a copy, which no store to the state can change
    if (type_is_float(args.in.type) && !args.renamed && args.grouping.n_groups &&
        args.grouping.lanes.outer * args.grouping.lanes.inner == 1)
        add_reals_of_lane(given);
    else if (args.in.type == TYPE_F64)
        EACH_GROUPED(&args.grouping, i, position, entry,
                     add_element(&args, scalar_load(TYPE_F64, args.in.data, i), i, entry));
    else
        EACH_GROUPED(&args.grouping, i, position, entry,
                     add_element(&args, scalar_load(args.in.type, args.in.data, i), i, entry));
}

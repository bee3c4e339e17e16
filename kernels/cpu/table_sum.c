// A lane's elements add up in a table of integers on a grid (grid.h), which then goes into its entries.
#include <stdalign.h>

#include "kernels/cpu/pairs.h"
#include "kernels/cpu/reals.h"
#include "kernels/cpu/scatter_sum.h"

// Each addend is under 2^PART_BITS, so that a table's sums cannot overflow.
enum { MOST_TABLE_GROUPS = 4200, PART_BITS = 45, MOST_ADDENDS = 1 << 17 };

// Multiples of the coarse and the fine grid, and a count, which one instruction adds to.
typedef int64_t Total __attribute__((vector_size(32)));
enum { COARSE, FINE, COUNT };

// Splits the elements, or with `used` those that are not NO_GROUP there. False if the grid cannot hold them.
ALWAYS_INLINE bool split(const double *restrict x, const int32_t *restrict used, int64_t count, Grid grid,
                         int64_t *restrict parts) {
    uint64_t strays = 0;
    for (int64_t i = 0; i < count; i++) {
        double own = used ? real_of_bits(real_to_bits(x[i]) & ~(uint64_t)(int64_t)(used[i] >> 31)) : x[i];
        double high = own + grid.coarse, rest = own - (high - grid.coarse), low = rest + grid.fine;
        uint64_t coarse = real_to_bits(high) - real_to_bits(grid.coarse);
        parts[2 * i] = (int64_t)coarse;
        parts[2 * i + 1] = (int64_t)(real_to_bits(low) - real_to_bits(grid.fine));
        strays |= (coarse + ((uint64_t)1 << PART_BITS)) | (low - grid.fine != rest ? UINT64_MAX : 0);
    }
    return strays >> (PART_BITS + 1) == 0;
}

// Gives the ids to add the parts to, or NULL. In `own_ids`, absent elements have NO_GROUP.
static const int32_t *split_block(const double *restrict x, const uint8_t *valid, const int32_t *restrict ids,
                                  int64_t count, Grid *grid, int64_t *parts, int32_t *restrict own_ids) {
    if (!valid && !grid->expects_nan && split(x, NULL, count, *grid, parts))
        return ids;
    grid->expects_nan = true;
    for (int64_t i = 0; i < count; i++)
        own_ids[i] = x[i] == x[i] ? ids[i] : NO_GROUP;
    for (int64_t i = 0; valid && i < count; i++)
        own_ids[i] = valid[i] ? own_ids[i] : NO_GROUP;
    return split(x, own_ids, count, *grid, parts) ? own_ids : NULL;
}

// Adds one part of up to BLOCK totals to as many adjacent entries.
static void add_multiples(const Planes *state, int64_t entry, const Total *totals, int64_t count, int part,
                          double grid) {
    Pairs pairs = {(double *)state->plane[SUM_HIGH] + entry, (double *)state->plane[SUM_LOW] + entry, state,
                   entry, 1};
    double unit = grid / 1.5 * 0x1p-52, leading[BLOCK], rest[BLOCK];
    int64_t multiples[BLOCK], any_rest = 0;
    for (int64_t k = 0; k < count; k++)
        multiples[k] = totals[k][part];
    for (int64_t k = 0; k < count; k++) {
        double rounded = real_of_word(multiples[k]);
        any_rest |= multiples[k] -= word_of_real(rounded);
        leading[k] = rounded * unit;
    }
    add_to_pairs(&pairs, leading, count);
    for (int64_t k = 0; any_rest && k < count; k++)
        rest[k] = real_of_word(multiples[k]) * unit;
    if (any_rest)
        add_to_pairs(&pairs, rest, count);
}

static void add_totals(const SumArgs *args, int64_t entry, Grid grid, const Total *totals, int64_t count) {
    const Planes *state = &args->state;
    if (type_is_float(args->in.type)) {
        add_multiples(state, entry, totals, count, COARSE, grid.coarse);
        add_multiples(state, entry, totals, count, FINE, grid.fine);
    } else {
        for (int64_t k = 0; k < count; k++)
            sum_add_integer(state, entry + k, totals[k][COARSE], false);
    }
    int64_t *counts = state->plane[SUM_COUNT];
    for (int64_t k = 0; counts && k < count; k++)
        counts[entry + k] += totals[k][COUNT];
}

// Moves the table into the entries of one lane, in runs that are adjacent there, and leaves it clear.
static void empty_table(const SumArgs *args, int64_t lane_entry, Grid grid, Total *totals) {
    int64_t end = args->grouping.n_groups, stride = args->grouping.id_stride;
    while (end && !totals[end - 1][COUNT])
        end--;
    for (int64_t id = 0, count; id < end; id += count) {
        while (!totals[id][COUNT])
            id++;
        int64_t entry = lane_entry + id * stride;
        count = stride == 1 ? min64(min64(BLOCK, end - id), PAGE_LANES - entry % PAGE_LANES) : 1;
        if (args->shared)
            page_lock(entry);
        add_totals(args, entry, grid, totals + id, count);
        if (args->shared)
            page_unlock(entry);
        memset(totals + id, 0, (size_t)count * sizeof *totals);
    }
    totals[NO_GROUP] = (Total){0};
}

static Grid survey(const double *x, const uint8_t *valid, const int32_t *ids, int64_t count) {
    double largest = 0;
    for (int64_t i = 0; i < count; i++)
        largest = fabs(x[i]) > largest && ids[i] != NO_GROUP && (!valid || valid[i]) ? fabs(x[i]) : largest;
    return grid_for(largest);
}

ALWAYS_INLINE void add_to_total(Total *total, const int64_t *parts) {
    Total two; // with the next element's parts, as one load is cheaper than two
    memcpy(&two, parts, sizeof two);
    *total += (two & (Total){-1, -1}) | (Total){0, 0, 1};
}

// Neighbours tend to share an id, and would wait for each other's total: so it takes several stretches in
// turn. Their ids are loaded first, since a load may have to wait until all earlier stores have an address.
static void add_parts(const int64_t *parts, const int32_t *ids, int64_t count, Total *totals) {
    enum { STRETCHES = 8, STRETCH = BLOCK / STRETCHES };
    for (int64_t first = 0; count == BLOCK && first < STRETCH; first++) {
        Total *to[STRETCHES];
#pragma GCC unroll 8
        for (int64_t k = 0; k < STRETCHES; k++)
            to[k] = &totals[ids[first + k * STRETCH]];
#pragma GCC unroll 8
        for (int64_t k = 0; k < STRETCHES; k++)
            add_to_total(to[k], parts + 2 * (first + k * STRETCH));
    }
    for (int64_t i = 0; count < BLOCK && i < count; i++)
        add_to_total(&totals[ids[i]], parts + 2 * i);
}

typedef struct {
    alignas(64) int64_t parts[2 * (BLOCK + 1)];
    int32_t own_ids[BLOCK];
    alignas(64) double widened[BLOCK];
} Block;

// `first` is the lane's first element, and `ids` its first id.
static void add_lane(const SumArgs *args, int64_t first, const int32_t *ids, int64_t lane_entry, Grid *grid,
                     Total *totals, Block *block) {
    int64_t *parts = block->parts, length = args->grouping.lanes.length, size = type_size(args->in.type);
    int32_t *own_ids = block->own_ids;
    double *widened = block->widened;
    for (int64_t done = 0, held = 0, skipped = 0; done < length; done += BLOCK, held += BLOCK) {
        int64_t count = min64(BLOCK, length - done);
        const uint8_t *valid = args->in.valid ? args->in.valid + first + done : NULL;
        Operand in = {args->in.type, (const char *)args->in.data + (first + done) * size};
        if (held >= MOST_ADDENDS)
            empty_table(args, lane_entry, *grid, totals), held = 0;
        const double *x = in.type == TYPE_F64 && !args->chain.rows ? in.data : widened;
        if (args->chain.rows)
            CPU(chain_values)(&args->chain, first + done, count, widened);
        for (int64_t i = 0; in.type == TYPE_F32 && i < count; i++)
            widened[i] = ((const float *)in.data)[i];
        const int32_t *to = !type_is_float(in.type) ? own_ids
                            : grid->coarse ? split_block(x, valid, ids + done, count, grid, parts, own_ids)
                                           : NULL;
        // A larger element calls for a new grid. Emptying the table for each block would cost too much.
        if (!to && skipped++ % 8 == 0) {
            if (grid->coarse)
                empty_table(args, lane_entry, *grid, totals);
            *grid = survey(x, valid, ids + done, count);
            to = split_block(x, valid, ids + done, count, grid, parts, own_ids);
            skipped = !to;
        }
        if (!type_is_float(in.type)) {
            int64_t whole[BLOCK];
            CPU(widen)(&in, count, whole);
            for (int64_t i = 0; i < count; i++) {
                own_ids[i] = !valid || valid[i] ? ids[done + i] : NO_GROUP;
                parts[2 * i] = whole[i], parts[2 * i + 1] = 0;
            }
        }
        if (to)
            add_parts(parts, to, count, totals);
        for (int64_t i = 0; !to && i < count; i++)
            if (ids[done + i] != NO_GROUP)
                add_element(args, scalar_real(x[i]), first + done + i,
                            lane_entry + ids[done + i] * args->grouping.id_stride);
    }
    empty_table(args, lane_entry, *grid, totals);
}

bool CPU(sum_through_table)(const SumArgs *args) {
    const Grouping *grouping = &args->grouping;
    const Lanes *lanes = &grouping->lanes;
    if (args->renamed || lanes->inner > 1 || type_is_wide_integer(args->in.type) ||
        grouping->n_groups > min64(MOST_TABLE_GROUPS, lanes->length / 3))
        return false;
    assert(grouping->ids);
    Total totals[1 + MOST_TABLE_GROUPS]; // the first takes what has no group
    Grid grid = {0};
    Block block;
    memset(block.parts, 0, sizeof block.parts);
    memset(totals, 0, (size_t)(1 + grouping->n_groups) * sizeof *totals);
    for (int64_t lane = 0; lane < lanes->outer; lane++)
        add_lane(args, lane * lanes->length,
                 grouping->ids + (grouping->by_position ? 0 : lane * lanes->length),
                 index_at(&lanes->kept, lane), &grid, totals + 1, &block);
    return true;
}

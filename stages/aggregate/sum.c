// Exact sums and means (kernels/exact_sum.h), with a count if the stage has a companion result.
//
// The first pass over a large state may leave some entries unresolved, which the results then mark. Each
// later pass takes as many of those as a small part of `memory` has wide integers for.
#include "stages/aggregate/flat.h"
#include "stages/graph/graph.h"

enum { MOST_WIDE_ENTRIES = 1024 + 2 }; // at first

static void combine_reals(int64_t count, const Planes *into, const Planes *from) {
    for (int64_t i = 0; i < count; i++) {
        sum_add_real(into, i, ((const double *)from->plane[SUM_HIGH])[i], false);
        sum_add_real(into, i, ((const double *)from->plane[SUM_LOW])[i], false);
        uint32_t *own = (uint32_t *)into->plane[SUM_SPILLED] + i,
                 other = ((const uint32_t *)from->plane[SUM_SPILLED])[i];
        if (other)
            *own = spilled_with_bound(*own, spilled_bound(other)) | (other & ~(uint32_t)BOUND_BITS);
        for (int w = 0; other && from->plane[SUM_WIDE] && w < WIDE_WORDS; w++)
            wide_add_word((uint64_t *)into->plane[SUM_WIDE] + i * WIDE_WORDS, w,
                          ((const uint64_t *)from->plane[SUM_WIDE])[i * WIDE_WORDS + w], false, false);
    }
}

static void combine_integers(int64_t count, const Planes *into, const Planes *from) {
    const uint64_t *high = from->plane[SUM_HIGH], *low = from->plane[SUM_LOW];
    for (int64_t i = 0; i < count; i++)
        sum_add_integer(into, i, (int128)((uint128)(high ? high[i] : 0) << 64 | low[i]), false);
}

static void combine(const StateLayout *layout, int64_t count, const Planes *into, const Planes *from) {
    (type_is_float(layout->type) ? combine_reals : combine_integers)(count, into, from);
    for (int64_t i = 0; from->plane[SUM_COUNT] && i < count; i++)
        sum_add_count(into, i, ((const int64_t *)from->plane[SUM_COUNT])[i], false);
}

// Calls `visit` for up to `most` unresolved elements of the results, with their entry and their number, and
// returns how many there are in all.
static int64_t each_unresolved(const Stage *stage, int64_t most,
                               void (*visit)(void *context, double *value, int64_t entry, int64_t number),
                               void *context) {
    int64_t found = 0;
    EACH_RESULT(result, stage) {
        double *values = result->data;
        for (int64_t i = 0, count = result->output == OUTPUT_VALUE ? shape_count(&result->shape) : 0;
             i < count; i++)
            if (scalar_real(values[i]).u == UNRESOLVED_SUM && found++ < most)
                visit(context, values + i, result->first_entry + i, found - 1);
    }
    return found;
}

static void layout(Task *task) {
    const Stage *stage = task->stage;
    ElemType type = stage->operands[stage->n_operands - 1]->type;
    bool is_real = type_is_float(type), is_repeat = stage->outcome.passes > 0 && !stage->cuts.whole_lanes,
         counts = false;
    EACH_RESULT(result, stage)
    counts |= result->output == OUTPUT_COMPANION;
    int64_t entries = task->n_entries;
    if (is_repeat) {
        int64_t most = max64(MOST_WIDE_ENTRIES, graph_spare_bytes(task->graph) / 2 / (8 * WIDE_WORDS));
        entries = min64(most, each_unresolved(stage, 0, NULL, NULL));
        task->host_bytes += 4 * task->n_entries + 16 * entries;
    }
    bool is_wide = is_real && !stage->cuts.whole_lanes && (is_repeat || entries <= MOST_WIDE_ENTRIES);
    bool fits_a_word =
        !is_real && type_size(type) < 8 && stage_lane_length(stage) >> (63 - 8 * type_size(type)) == 0;
    task->layout = (StateLayout){entries,
                                 type,
                                 {[SUM_HIGH] = {TYPE_U64, !fits_a_word},
                                  [SUM_LOW] = {TYPE_U64, 1},
                                  [SUM_COUNT] = {TYPE_I64, counts},
                                  [SUM_SPILLED] = {TYPE_U32, is_real},
                                  [SUM_WIDE] = {TYPE_U64, is_wide ? WIDE_WORDS : 0}},
                                 combine};
}

static void rename_entry(void *renamed, double *value, int64_t entry, int64_t number) {
    (void)value;
    ((int32_t *)renamed)[entry] = (int32_t)number;
}

static Status open_repeat(Task *task) {
    int32_t *renamed;
    if (!task->stage->outcome.passes)
        return STATUS_OK;
    TRY(pool_alloc(task->pool, ON_HOST, 4 * task->n_entries, task->state.purpose, &renamed));
    for (int64_t entry = 0; entry < task->n_entries; entry++)
        renamed[entry] = NO_GROUP;
    each_unresolved(task->stage, task->layout.n_entries, rename_entry, renamed);
    return pool_upload(task->pool, renamed, 4 * task->n_entries, task->state.purpose, &task->aggregate_own);
}

static Status update(Work *work, Column in, const Grouping *grouping, const Planes *state, bool shared) {
    SumArgs args = {in, *grouping, *state, shared, work->task->aggregate_own, work->chain};
    return LAUNCH(work, sum, &args);
}

static void resolve(void *sums, double *value, int64_t entry, int64_t number) {
    (void)entry;
    *value = ((const double *)sums)[number];
}

static Status finalize(Task *task) {
    const Stage *stage = task->stage;
    int64_t entries = task->layout.n_entries;
    if (!stage->outcome.passes) {
        TRY(flat_finalize(task));
        task->repeats = type_is_float(task->layout.type) && each_unresolved(stage, 0, NULL, NULL) > 0;
        return STATUS_OK;
    }
    FinalizeArgs args = {.count = entries, .type = TYPE_F64};
    TRY(pool_alloc(task->pool, ON_HOST, 8 * entries, task->state.purpose, &args.value));
    TRY(flat_finalize_entries(task, args));
    task->repeats = each_unresolved(stage, entries, resolve, args.value) > entries;
    return STATUS_OK;
}

const Aggregate aggregate_sum = {.layout = layout,
                                 .open = open_repeat,
                                 .update = update,
                                 .serialize = flat_serialize,
                                 .finalize = finalize,
                                 .takes_chains = true,
                                 .finalize_kernel = KERNEL_sum_finalize};

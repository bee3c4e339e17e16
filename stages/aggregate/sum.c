// Aggregates of one exact sum (kernels/exact_sum.h) or of several (kernels/moments.h), with a count if the
// stage has a companion result.
//
// The first pass over a large state may leave some entries unresolved, which the results then mark. Each
// later pass takes as many of those as a small part of `memory` has wide integers for.
#include "stages/aggregate/flat.h"
#include "stages/graph/graph.h"

// A state has wide integers from the first pass on if it stays within this.
static const int64_t SMALL_STATE_BYTES = 304 * KIB;

static void combine_reals(int64_t count, const Planes *into, const Planes *from) {
    for (int64_t i = 0; i < count; i++) {
        sum_add_real(into, i, ((const double *)from->plane[SUM_HIGH])[i], false);
        sum_add_real(into, i, ((const double *)from->plane[SUM_LOW])[i], false);
        uint32_t *own = (uint32_t *)into->plane[SUM_SPILLED] + i,
                 other = ((const uint32_t *)from->plane[SUM_SPILLED])[i];
        if (other)
            *own = spilled_with_bound(*own, spilled_bound(other)) | (other & ~(uint32_t)BOUND_BITS);
        for (int w = 0; other && from->plane[SUM_WIDE] && w < WIDE_WORDS; w++)
            words_add((uint64_t *)into->plane[SUM_WIDE] + i * WIDE_WORDS, WIDE_WORDS, w,
                      ((const uint64_t *)from->plane[SUM_WIDE])[i * WIDE_WORDS + w], false, false);
    }
}

static void combine_integers(int64_t count, const Planes *into, const Planes *from) {
    const uint64_t *high = from->plane[SUM_HIGH], *low = from->plane[SUM_LOW];
    for (int64_t i = 0; i < count; i++)
        sum_add_integer(into, i, (int128)((uint128)(high ? high[i] : 0) << 64 | low[i]), false);
}

static void combine(const StateLayout *layout, int64_t count, const Planes *into, const Planes *from) {
    (void)layout;
    for (int k = 0; k < MOST_SUMS; k++) {
        Planes own = planes_of_sum(into, k), other = planes_of_sum(from, k);
        if (own.plane[SUM_LOW])
            (own.plane[SUM_SPILLED] ? combine_reals : combine_integers)(count, &own, &other);
    }
    for (int64_t i = 0; from->plane[SUM_COUNT] && i < count; i++)
        sum_add_count(into, i, ((const int64_t *)from->plane[SUM_COUNT])[i], false);
    for (int64_t i = 0; from->plane[MOMENTS_FAR] && i < count * SQUARE_WORDS; i++)
        words_add((uint64_t *)into->plane[MOMENTS_FAR] + i - i % SQUARE_WORDS, SQUARE_WORDS,
                  (int)(i % SQUARE_WORDS), ((const uint64_t *)from->plane[MOMENTS_FAR])[i], false, false);
}

// Calls `visit` for up to `most` unresolved elements of the results, with their number; and returns how many
// there are in all. Each is the element `k` of what `results` finalizes.
typedef void (*Visitor)(void *context, const FinalizeArgs *results, int64_t k, int64_t number);

static int64_t each_unresolved(const Task *task, int64_t most, Visitor visit, void *context) {
    int64_t found = 0;
    EACH_RESULT (result, task->stage) {
        if (result->output != OUTPUT_VALUE || result->type != TYPE_F64)
            continue;
        FinalizeArgs results = flat_entries_of(task, result);
        for (int64_t k = 0; k < results.count; k++)
            if (is_unresolved(((const double *)results.value)[k]) && found++ < most)
                visit(context, &results, k, found - 1);
    }
    return found;
}

static bool is_moments(const Stage *stage) {
    return stage->aggregate == &aggregate_moments;
}

// Of sum k's addends; TYPE_COUNT if there is no such sum.
static ElemType type_of_sum(const Stage *stage, int k) {
    ElemType type = stage->operands[stage->aggregated]->type;
    return is_moments(stage) ? addend_type(stage->variant, type, k) : k == 0 ? type : TYPE_COUNT;
}

static StateLayout layout_of(const Stage *stage, int64_t entries, bool is_wide) {
    StateLayout layout = {entries, stage->operands[stage->aggregated]->type, .combine = combine};
    for (int k = 0; k < MOST_SUMS && type_of_sum(stage, k) != TYPE_COUNT; k++) {
        int size = type_size(type_of_sum(stage, k));
        bool is_real = type_is_float(type_of_sum(stage, k)),
             fits_a_word = !is_real && size < 8 && stage_lane_length(stage) >> (63 - 8 * size) == 0;
        PlaneLayout *planes = layout.planes + k * (int64_t)SUM_PLANES;
        planes[SUM_HIGH] = (PlaneLayout){TYPE_U64, !fits_a_word};
        planes[SUM_LOW] = (PlaneLayout){TYPE_U64, 1};
        planes[SUM_SPILLED] = (PlaneLayout){TYPE_U32, is_real};
        planes[SUM_WIDE] = (PlaneLayout){TYPE_U64, is_real && is_wide ? WIDE_WORDS : 0};
    }
    EACH_RESULT (result, stage)
        if (result->output == OUTPUT_COMPANION)
            layout.planes[SUM_COUNT] = (PlaneLayout){TYPE_I64, 1};
    if (is_wide && type_of_sum(stage, 2) == TYPE_F64)
        layout.planes[MOMENTS_FAR] = (PlaneLayout){TYPE_U64, SQUARE_WORDS};
    return layout;
}

static void layout(Task *task) {
    const Stage *stage = task->stage;
    bool streams = stage->cuts.whole_lanes;
    for (int k = 0; is_moments(stage) && k < MOST_SUMS && type_of_sum(stage, k) != TYPE_COUNT; k++)
        task->scratch_per_element +=
            k || moments_are_weighted(stage->variant) ? type_size(type_of_sum(stage, k)) : 0;
    task->layout = layout_of(stage, task->n_entries, true);
    int64_t wide_bytes = state_entry_bytes(&task->layout), least = SMALL_STATE_BYTES / wide_bytes;
    if (stage->outcome.passes && !streams) {
        task->layout.n_entries = min64(max64(least, graph_spare_bytes(task->graph) / 2 / wide_bytes),
                                       each_unresolved(task, 0, NULL, NULL));
        task->host_bytes += 4 * task->n_entries + 16 * task->layout.n_entries;
    } else if (streams || task->n_entries > least) {
        task->layout = layout_of(stage, task->n_entries, false);
    }
}

static void rename_entry(void *renamed, const FinalizeArgs *results, int64_t k, int64_t number) {
    ((int32_t *)renamed)[finalized_entry(results, k)] = (int32_t)number;
}

static Status open_repeat(Task *task) {
    int32_t *renamed;
    if (!task->stage->outcome.passes)
        return STATUS_OK;
    TRY(pool_alloc(task->pool, ON_HOST, 4 * task->n_entries, task->state.purpose, &renamed));
    for (int64_t entry = 0; entry < task->n_entries; entry++)
        renamed[entry] = NO_GROUP;
    each_unresolved(task, task->layout.n_entries, rename_entry, renamed);
    return pool_upload(task->pool, renamed, 4 * task->n_entries, task->state.purpose, &task->aggregate_own);
}

static Status update_sum(Work *work, const Batch *batch) {
    SumArgs args = {batch->in,     batch->grouping,           *batch->state,
                    batch->shared, work->task->aggregate_own, work->chain};
    return LAUNCH(work, sum, &args);
}

static Status update_moments(Work *work, const Batch *batch) {
    const Stage *stage = work->task->stage;
    AddendsArgs args = {{batch->in, batch->grouping, *batch->state, batch->shared, work->task->aggregate_own},
                        batch->weights,
                        stage->variant};
    for (int k = !moments_are_weighted(stage->variant); k < MOST_SUMS && type_of_sum(stage, k) != TYPE_COUNT;
         k++)
        args.out[k] =
            work_scratch(work, lanes_elements(&batch->grouping.lanes) * type_size(type_of_sum(stage, k)));
    TRY(LAUNCH(work, addends, &args));
    for (int k = 0; k < MOST_SUMS && type_of_sum(stage, k) != TYPE_COUNT; k++) {
        args.sum.in =
            (Column){type_of_sum(stage, k), args.out[k] ? args.out[k] : batch->in.data, batch->in.valid};
        args.sum.state = planes_of_sum(batch->state, k);
        TRY(LAUNCH(work, sum, &args.sum));
    }
    return STATUS_OK;
}

static void resolve(void *context, const FinalizeArgs *results, int64_t k, int64_t number) {
    const FinalizeArgs *found = context;
    ((double *)results->value)[k] = ((const double *)found->value)[number];
    if (results->second && found->second)
        results->second[k] = found->second[number];
}

static Status finalize(Task *task) {
    int64_t entries = task->layout.n_entries;
    if (!task->stage->outcome.passes) {
        TRY(flat_finalize(task));
        task->repeats =
            task->layout.planes[SUM_SPILLED].width + task->layout.planes[SUM_PLANES + SUM_SPILLED].width &&
            each_unresolved(task, 0, NULL, NULL) > 0;
        return STATUS_OK;
    }
    FinalizeArgs args = {.count = entries, .type = TYPE_F64};
    TRY(pool_alloc(task->pool, ON_HOST, 16 * entries, task->state.purpose, &args.value));
    args.second = is_moments(task->stage) ? (double *)args.value + entries : NULL;
    TRY(flat_finalize_entries(task, args));
    task->repeats = each_unresolved(task, entries, resolve, &args) > entries;
    return STATUS_OK;
}

#define HOOKS                                                                                                \
    .layout = layout, .open = open_repeat, .serialize = flat_serialize, .finalize = finalize,                \
    .sorts_rows = true
const Aggregate aggregate_sum = {HOOKS, .update = update_sum, .takes_chains = true,
                                 .finalize_kernel = KERNEL_sum_finalize};
const Aggregate aggregate_moments = {HOOKS, .update = update_moments,
                                     .finalize_kernel = KERNEL_moments_finalize};

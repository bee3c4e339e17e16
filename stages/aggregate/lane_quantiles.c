// Quantiles where tiles hold whole lanes or blocks. Unless the results stream, they are the state, and one
// tile fills each element.
#include "stages/aggregate/aggregate.h"
#include "stages/aggregate/brackets.h"
#include "stages/graph/results.h"

enum { FETCHED_AT_ONCE = 32 * 1024 };

static void layout(Task *task) {
    const Stage *stage = task->stage;
    int64_t n_levels = ((const Quantiles *)stage->parameters)->count, length = stage_lane_length(stage);
    if (stage->groups.has_blocks) {
        length = 1;
        for (int a = 0; a < stage->shape.rank; a++)
            length *= stage->groups.block[a];
    }
    task->scratch_fixed += lane_quantiles_scratch(stage->operands[0]->type, length, n_levels,
                                                  stage->groups.ids, groups_count(&stage->groups));
    if (stage->cuts.holds_results)
        task->scratch_per_element +=
            ceil_div(size_mul(task->n_entries, 8 * (n_levels + 1)), shape_count(&stage->shape));
}

// The task's own data is the Quantiles, with the levels on the device. The kernel's scratch is all that is
// left.
static Status reduce_lanes(Work *work, const Batch *batch, const FinalizeArgs *results) {
    LaneQuantilesArgs args = {batch->in,      batch->grouping,    *(const Quantiles *)work->task->own,
                              results->value, results->companion, work_scratch(work, 0)};
    args.grouping.n_groups = args.grouping.ids ? args.grouping.n_groups : 1;
    return LAUNCH(work, lane_quantiles, &args);
}

// Copies a tile's `width` values for each lane and group to their entries.
static Status place(Work *work, const Grouping *grouping, int64_t count, int64_t width, const uint64_t *own,
                    uint64_t *all) {
    int64_t n_groups = grouping->ids ? grouping->n_groups : 1, most = ceil_div(FETCHED_AT_ONCE, width);
    for (int64_t first = 0, lane = 0, group = 0; first < count; first += most) {
        const void *fetched;
        int64_t n = min64(most, count - first);
        TRY(work->ops->fetch(work, own + first * width, n * width * 8, &fetched));
        for (int64_t k = 0; k < n; k++) {
            uint64_t *to =
                all + (index_at(&grouping->lanes.kept, lane) + group * grouping->id_stride) * width;
            for (int64_t j = 0; j < width; j++)
                memcpy(to + j, (const uint64_t *)fetched + k * width + j, sizeof *to);
            if (++group == n_groups)
                group = 0, lane++;
        }
    }
    return STATUS_OK;
}

static Status update(Work *work, const Batch *batch) {
    const Stage *stage = work->task->stage;
    const Grouping *grouping = &batch->grouping;
    int64_t width = ((const Quantiles *)stage->parameters)->count,
            count = grouping->lanes.outer * grouping->lanes.inner * (grouping->ids ? grouping->n_groups : 1);
    FinalizeArgs own = {.value = work_scratch(work, count * width * 8)};
    own.companion = work_scratch(work, count * 8);
    TRY(reduce_lanes(work, batch, &own));
    TRY(place(work, grouping, count, width, own.value, stage->results[QUANTILE_VALUE].data));
    return place(work, grouping, count, 1, (uint64_t *)own.companion, stage->results[QUANTILE_COUNT].data);
}

static Status clear(Task *task) {
    for (int k = QUANTILE_VALUE; k <= QUANTILE_COUNT; k++)
        memset(task->stage->results[k].data, 0, (size_t)result_bytes(&task->stage->results[k]));
    return STATUS_OK;
}

static Status serialize(Task *task, Stream *stream) {
    for (int k = QUANTILE_VALUE; k <= QUANTILE_COUNT; k++)
        TRY(result_serialize_filled(&task->stage->results[k], stream));
    return STATUS_OK;
}

const Aggregate aggregate_lane_quantiles = {
    .layout = layout, .open = clear, .update = update, .serialize = serialize, .reduce_lanes = reduce_lanes};

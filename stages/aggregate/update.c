#include "stages/aggregate/update.h"

#include "stages/aggregate/arrangement.h"
#include "stages/graph/results.h"

// Rows of this many lanes are worth an update of their own.
static const int64_t HOST_ROW = 128, DEVICE_ROW = 16 * KIB;

enum { MOST_SORTED_ROWS = 128 };

static bool may_sort_rows(const Stage *stage) {
    return stage->groups.ids && stage->groups.by_position &&
           stage->axis_first + stage->axis_count < stage->shape.rank && stage->aggregate->sorts_rows;
}

static bool streams(const Stage *stage) {
    return stage->cuts.whole_lanes && !stage->cuts.holds_results;
}

void aggregate_plan_update(Task *task) {
    const Stage *stage = task->stage;
    if (arrangement_may_gather(stage))
        task->scratch_per_element += 8 + 8 + 1 + 4; // two columns, their mask and ids
    if (may_sort_rows(stage))
        task->scratch_per_element += 8 + 8 + 1;
    if (!streams(stage))
        return;
    int64_t lane_bytes = size_add(
        state_entry_bytes(&task->layout),
        stage->groups.has_blocks ? size_mul(max64(stage->own_extent, 1), 8 * (int64_t)N_OUTPUTS) : 0);
    task->scratch_per_element +=
        ceil_div(lane_bytes, max64(1, shape_count(&stage->shape) / max64(1, task->n_entries)));
    task->layout.n_entries = 0;
}

Column aggregated_column(const Work *work) {
    const Stage *stage = work->task->stage;
    if (stage->aggregate == &aggregate_count)
        return (Column){TYPE_U8, work->flags, work->flags};
    return (Column){work->in[stage->aggregated].type, work->in[stage->aggregated].data, work->in[0].valid};
}

// Replaces *array, unless it is NULL, by its elements in the arrangement's order.
static Status gather(Work *work, const Arrangement *arrangement, int size, void *array) {
    GatherArgs args = {lanes_elements(&arrangement->lanes), size, arrangement->gather};
    memcpy(&args.from, array, sizeof args.from);
    if (!args.from)
        return STATUS_OK;
    args.out = work_scratch(work, args.count * size);
    memcpy(array, &args.out, sizeof args.out);
    return LAUNCH(work, gather, &args);
}

static Status gather_batch(Work *work, const Arrangement *arrangement, Batch *batch) {
    bool is_mask = batch->in.data == batch->in.valid;
    TRY(gather(work, arrangement, 1, &batch->in.valid));
    if (is_mask)
        batch->in.data = batch->in.valid;
    else
        TRY(gather(work, arrangement, type_size(batch->in.type), &batch->in.data));
    TRY(gather(work, arrangement, type_size(batch->weights.type), &batch->weights.data));
    return batch->grouping.by_position ? STATUS_OK
                                       : gather(work, arrangement, sizeof(int32_t), &batch->grouping.ids);
}

// The state lives in the scratch, with an entry for each of the batch's lanes.
static Status reduce_through_state(Work *work, Batch batch, FinalizeArgs *args) {
    const Task *task = work->task;
    IndexMap *kept = &batch.grouping.lanes.kept;
    kept->base = kept->rank = 0;
    index_map_append(kept, args->count, 1);
    for (int plane = 0; plane < MAX_PLANES; plane++) {
        if (!task->layout.planes[plane].width)
            continue;
        MapArgs clearing = state_clearing(&task->layout, plane, NULL, args->count);
        clearing.out = args->state.plane[plane] =
            work_scratch(work, clearing.count * type_size(clearing.type));
        TRY(LAUNCH(work, map, &clearing));
    }
    batch.state = &args->state;
    TRY(task->stage->aggregate->update(work, &batch));
    return work->ops->launch(work, task->stage->aggregate->finalize_kernel, args);
}

// The values of an output for each lane.
static int64_t output_width(const Stage *stage, int output) {
    EACH_RESULT (result, stage)
        if (result->own_rank && (int)result->output == (output == OUTPUT_MASK ? OUTPUT_VALUE : output))
            return stage->own_extent;
    return 1;
}

// Moves the results of a part of a tile, `width` for each of `count` lanes, to their places.
static Status put_in_place(Work *work, const Arrangement *arrangement, int64_t width, GatherArgs args) {
    args.count *= width;
    args.map = arrangement->results;
    args.map.base *= width;
    for (int a = 0; a < args.map.rank; a++)
        args.map.stride[a] *= width;
    index_map_append(&args.map, width, 1);
    args.scatters = true;
    return LAUNCH(work, gather, &args);
}

// A part of a tile has its results in the scratch at first.
static Status reduce_whole_lanes(Work *work, const Arrangement *arrangement, const Batch *batch) {
    const Stage *stage = work->task->stage;
    const Lanes *lanes = &batch->grouping.lanes;
    ElemType type = stage->results[0].type;
    int64_t count = lanes->outer * lanes->inner;
    bool is_part = lanes_elements(lanes) < work->count;
    const int sizes[N_OUTPUTS] = {
        [OUTPUT_VALUE] = type_size(type), [OUTPUT_MASK] = 1, [OUTPUT_COMPANION] = 8, [OUTPUT_SECOND] = 8};
    void *out[N_OUTPUTS];
    for (int k = 0; k < N_OUTPUTS; k++)
        out[k] = is_part && work->out[k] ? work_scratch(work, count * output_width(stage, k) * sizes[k])
                                         : work->out[k];
    FinalizeArgs args = {.count = count,
                         .in_type = batch->in.type,
                         .type = type,
                         .variant = stage->variant,
                         .parameter = stage->parameter,
                         .value = out[OUTPUT_VALUE],
                         .valid = out[OUTPUT_MASK],
                         .companion = out[OUTPUT_COMPANION],
                         .second = out[OUTPUT_SECOND],
                         .check = work->check,
                         .in = batch->in,
                         .weights = batch->weights,
                         .lanes = *lanes,
                         .starts = arrangement->starts};
    TRY(stage->aggregate->reduce_lanes ? stage->aggregate->reduce_lanes(work, batch, &args)
                                       : reduce_through_state(work, *batch, &args));
    for (int k = 0; is_part && k < N_OUTPUTS; k++)
        if (out[k])
            TRY(put_in_place(work, arrangement, output_width(stage, k),
                             (GatherArgs){count, sizes[k], .from = out[k], .out = work->out[k]}));
    return STATUS_OK;
}

static Column column_from(Column column, int64_t first) {
    return (Column){column.type,
                    column.data ? (const char *)column.data + first * type_size(column.type) : NULL,
                    column.valid ? column.valid + first : NULL};
}

// Copies the rows of a dense column in the order given.
static const void *reordered(Work *work, const void *rows, int64_t row_bytes, const int *order,
                             int64_t count) {
    char *copy = rows ? work_scratch(work, count * row_bytes) : NULL;
    for (int64_t k = 0; rows && k < count; k++)
        memcpy(copy + k * row_bytes, (const char *)rows + order[k] * row_bytes, (size_t)row_bytes);
    return copy;
}

// Brings together the rows of each id, on the host, if that makes the runs much longer.
static const int32_t *sort_rows(Work *work, Batch *batch, int32_t *sorted) {
    const int32_t *ids = batch->grouping.ids;
    int64_t count = batch->grouping.lanes.length, inner = batch->grouping.lanes.inner, runs = 0, distinct = 0;
    int order[MOST_SORTED_ROWS];
    for (int row = 0, k; row < count; row++) {
        for (k = row; k && sorted[k - 1] > ids[row]; k--)
            sorted[k] = sorted[k - 1], order[k] = order[k - 1];
        sorted[k] = ids[row], order[k] = row;
        distinct += !k || sorted[k - 1] != ids[row];
        runs += !row || ids[row - 1] != ids[row];
    }
    if (runs < 3 * distinct)
        return ids;
    batch->in.data = reordered(work, batch->in.data, inner * type_size(batch->in.type), order, count);
    batch->in.valid = reordered(work, batch->in.valid, inner, order, count);
    batch->weights.data =
        reordered(work, batch->weights.data, inner * type_size(batch->weights.type), order, count);
    return sorted;
}

// Each run of rows with one id picks its slice of the state, and is then an update without ids.
static Status update_by_runs(Work *work, Batch *whole) {
    const Lanes *lanes = &whole->grouping.lanes;
    const void *fetched;
    TRY(work->ops->fetch(work, whole->grouping.ids, lanes->length * (int64_t)sizeof(int32_t), &fetched));
    const int32_t *ids = fetched;
    int32_t sorted[MOST_SORTED_ROWS];
    if (work->task->pool->device->is_host && lanes->length <= MOST_SORTED_ROWS &&
        may_sort_rows(work->task->stage))
        ids = sort_rows(work, whole, sorted);
    char *scratch = work->scratch;
    Batch run = *whole;
    run.grouping.ids = NULL;
    for (int64_t first = 0, end = 0; first < lanes->length; first = end) {
        while (end < lanes->length && ids[end] == ids[first])
            end++;
        if (ids[first] == NO_GROUP)
            continue;
        run.in = column_from(whole->in, first * lanes->inner);
        run.weights = column_from(whole->weights, first * lanes->inner);
        run.grouping.lanes.length = end - first;
        run.grouping.lanes.kept.base = lanes->kept.base + ids[first] * whole->grouping.id_stride;
        run.grouping.lanes.along.base = index_at(&lanes->along, first);
        work->scratch = scratch;
        TRY(work->task->stage->aggregate->update(work, &run));
    }
    return STATUS_OK;
}

static bool goes_by_runs(const Task *task, const Grouping *grouping) {
    const Lanes *lanes = &grouping->lanes;
    return grouping->ids && grouping->by_position && !task->stage->cuts.whole_lanes && lanes->outer == 1 &&
           lanes->along.rank <= 1 && lanes->inner >= (task->pool->device->is_host ? HOST_ROW : DEVICE_ROW);
}

Status aggregate_update(Work *work, Column in, const int32_t *ids) {
    const Task *task = work->task;
    const Stage *stage = task->stage;
    char *scratch = work->scratch;
    for (int part = 0, parts = task->n_entries ? arrangement_count(work) : 0; part < parts; part++) {
        Arrangement arrangement;
        if (!arrangement_of(work, part, &arrangement))
            continue;
        Batch batch = {.in = in,
                       .weights = stage->aggregated + 1 < stage->n_operands ? work->in[stage->aggregated + 1]
                                                                            : (Column){0},
                       .grouping = {arrangement.lanes, work->ids, stage->groups.by_position,
                                    groups_stride(&stage->groups), groups_count(&stage->groups)},
                       .state = task->state.copies ? state_planes(&task->state, work->worker) : NULL,
                       .shared = task->state.copies && task->state.shared};
        if (ids)
            batch.grouping = (Grouping){arrangement.lanes, ids, false, 1, task_id_count(task)};
        work->scratch = scratch;
        if (arrangement.is_gathered)
            TRY(gather_batch(work, &arrangement, &batch));
        TRY(streams(stage)                        ? reduce_whole_lanes(work, &arrangement, &batch)
            : goes_by_runs(task, &batch.grouping) ? update_by_runs(work, &batch)
                                                  : stage->aggregate->update(work, &batch));
    }
    return STATUS_OK;
}

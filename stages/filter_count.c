// filter-count: how many elements are used, and on request which.
#include "stages/packer.h"

static const Option options[] = {
    OPTION_OP,
    OPTION_INPUT,
    OPTION_WHERE,
    OPTION_AXIS,
    {"save", OPTION_CHOICE, "also write the used elements, or their flat indices",
     .choices = "values|indices|none", .list_depth = 1},
    {0},
};

static Status bind(Graph *graph, Stage *stage) {
    Packer *packer = stage->parameters = NEW(graph->arena, Packer);
    TRY(stage_bind_operand(graph, stage, "where", &stage->where));
    stage_add_lane_result(graph, stage, "count", TYPE_I64);
    if (option_has(stage->options, "save", "values")) {
        packer->values = stage_add_saved_result(graph, stage, "values", stage->operands[0]->type, NULL);
        packer->values->units = stage->operands[0]->units;
    }
    if (option_has(stage->options, "save", "indices"))
        packer->indices = stage_add_saved_result(graph, stage, "indices", TYPE_I64, NULL);
    if (packer->values)
        packer->values->positions = packer->indices;
    stage->needs_flags = packer_is_used(packer) || stage->has_axis;
    stage->only_counts = !stage->needs_flags;
    stage->value = stage->has_axis ? NULL : node_filter(graph, stage->operands[0], stage->where);
    return STATUS_OK;
}

// Without an axis the count is @n_used, which every stage gets anyway.
static Status plan(Task *task) {
    if (task->stage->has_axis)
        task->spec =
            (StateSpec){.rule = MERGE_ADD, .length = stage_lane_count(task->stage), .wanted = {true}};
    packer_plan(task->stage->parameters, task);
    return STATUS_OK;
}

static Status process(Work *work) {
    Task *task = work->task;
    if (task->stage->has_axis) {
        CountArgs count = {.in = {TYPE_U8, work->flags, work->flags},
                           .counts = state_planes(&task->state, work->worker).plane[0],
                           .shared = task->state.shared};
        work_lanes(work, &count.lanes);
        TRY(LAUNCH(work, count, &count));
    }
    Packer *packer = task->stage->parameters;
    return packer_is_used(packer) ? packer_append(packer, work, work->flags) : STATUS_OK;
}

static Status finish(Task *task) {
    Stage *stage = task->stage;
    Result *count = stage_result(stage, "count");
    if (result_bytes(count))
        memcpy(count->data, stage->has_axis ? task->state.merged.plane[0] : &stage->n_used,
               (size_t)result_bytes(count));
    packer_finish(stage->parameters, task);
    return STATUS_OK;
}

const StageType stage_filter_count = {
    .op = "filter-count",
    .summary = "count the elements that pass `where`; feeds them to later stages",
    .options = options,
    .most_inputs = 1,
    .bind = bind,
    .plan = plan,
    .process = process,
    .finish = finish,
};

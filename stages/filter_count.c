// filter-count: how many elements are used, and on request which.
#include "stages/aggregate/update.h"
#include "stages/graph/operands.h"
#include "stages/graph/reduction.h"
#include "stages/graph/window.h"
#include "stages/task/compaction.h"

static const Option options[] = {
    OPTION_OP,
    OPTION_INPUT,
    OPTION_WHERE,
    OPTIONS_OF_GROUPS,
    OPTIONS_OF_WINDOW,
    {"save", OPTION_CHOICE, "also write the used elements, or their flat indices",
     .choices = "values|indices|value|none", .list_depth = 1},
    OPTIONS_OF_FORMAT,
    {0},
};

// Without lanes or groups the count is @n_used, which every stage gets anyway.
static Status bind(Graph *graph, Stage *stage) {
    if (window_is_asked(stage))
        return window_bind(graph, stage, (Running){RUNNING_COUNT}, NULL);
    Scope *scope = &graph->scope;
    Compaction *saved = NEW(graph->arena, Compaction);
    bool saves_values = option_has(stage->options, "save", "values"),
         saves_indices = option_has(stage->options, "save", "indices");
    stage->parameters = saved;
    TRY(operand_bind_where(graph, stage));
    stage->cuts.needs_slabs = saves_values || saves_indices;
    if (stage->has_axis || value_get(stage->options, "by") || value_get(stage->options, "block"))
        TRY(reduction_bind(graph, stage, &aggregate_count, 0));
    reduction_add_count(graph, stage, OUTPUT_VALUE)->is_unwritten = false;
    if (saves_values) {
        saved->values = stage_add_compacted_result(scope, stage, "values", stage->operands[0]->type);
        saved->values->units = stage->operands[0]->units;
    }
    if (saves_indices) {
        saved->indices = stage_add_compacted_result(scope, stage, "indices", TYPE_I64);
        saved->indices->is_positions = true;
    }
    if (saves_values)
        saved->values->positions = saved->indices;
    stage->columns = COLUMN_FLAGS | (saves_values ? COLUMN_OPERANDS : 0);
    if (saves_values && !saves_indices && !stage->aggregate)
        stage->columns |= COLUMN_RANGE;
    stage->value = stage->aggregate ? NULL : node_filter(scope, stage->operands[0], stage->where);
    return STATUS_OK;
}

static Status plan(Task *task) {
    compaction_plan(task->stage->parameters, task);
    return STATUS_OK;
}

static Status process(Work *work) {
    const Stage *stage = work->task->stage;
    if (stage->aggregate)
        TRY(aggregate_update(work, aggregated_column(work), NULL));
    return compaction_append(stage->parameters, work, work->flags);
}

static Status finish(Task *task) {
    Stage *stage = task->stage;
    if (!stage->aggregate)
        *(int64_t *)stage_result(stage, "count")->data = stage->outcome.n_used;
    compaction_finish(stage->parameters, task);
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

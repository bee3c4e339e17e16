// compute: gives an expression a name, and on request writes it.
#include "stages/graph.h"

static const Option options[] = {
    OPTION_OP,
    OPTION_INPUT,
    OPTION_WHERE,
    {"save", OPTION_CHOICE, "write every element", .choices = "none|values", .fallback = "none",
     .list_depth = 1},
    {0},
};

static Status bind(Graph *graph, Stage *stage) {
    Node *input = stage->operands[0];
    TRY(stage_bind_operand(graph, stage, "where", &stage->where));
    stage->needs_blanks = option_has(stage->options, "save", "values");
    stage->only_counts = !stage->needs_blanks;
    if (stage->needs_blanks)
        stage_add_saved_result(graph, stage, "values", input->type, &stage->shape)->units = input->units;
    stage->value = node_filter(graph, input, stage->where);
    return STATUS_OK;
}

static Status process(Work *work) {
    return work_save_tile(work, &work->task->stage->results[0], work->blanked);
}

const StageType stage_compute = {
    .op = "compute",
    .summary = "name a formula for later stages, or write it out",
    .options = options,
    .most_inputs = 1,
    .bind = bind,
    .process = process,
};

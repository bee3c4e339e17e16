// compute: gives an expression a name, and on request writes it.
#include "stages/graph/materialize.h"
#include "stages/graph/operands.h"

static const Option options[] = {
    OPTION_OP,
    OPTION_INPUT,
    OPTION_WHERE,
    {"save", OPTION_CHOICE, "write every element", .choices = "none|values", .fallback = "none",
     .list_depth = 1},
    OPTIONS_OF_FORMAT,
    {0},
};

static Status bind(Graph *graph, Stage *stage) {
    Node *input = stage->operands[0];
    TRY(operand_bind_where(graph, stage));
    stage->value = node_filter(&graph->scope, input, stage->where);
    if (option_has(stage->options, "save", "values")) {
        Result *values = stage_add_streamed_result(&graph->scope, stage, "values", input->type);
        values->units = input->units;
        values->node = stage->value;
    } else if (stage->shape.rank == 0) {
        stage->shown = materialize(graph, stage->value)->result;
    }
    return STATUS_OK;
}

const StageType stage_compute = {
    .op = "compute",
    .summary = "name a formula for later stages, or write it out",
    .options = options,
    .most_inputs = 1,
    .bind = bind,
};

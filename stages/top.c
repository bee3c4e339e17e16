// top: each lane's k best elements, and where they are.
#include "stages/aggregate/aggregate.h"
#include "stages/graph/operands.h"
#include "stages/graph/reduction.h"

static const Option options[] = {
    OPTION_OP,
    OPTION_INPUT,
    {"k", OPTION_INTEGER, "how many elements", .required = true},
    {"sense", OPTION_CHOICE, "whether the largest or the smallest are best", .choices = "max|min",
     .fallback = "max"},
    OPTION_WHERE,
    OPTIONS_OF_GROUPS,
    OPTION_SAVE,
    OPTIONS_OF_FORMAT,
    {0},
};

static Status bind(Graph *graph, Stage *stage) {
    const Value *k = value_get(stage->options, "k");
    if (k->number.i < 1)
        return FAIL_AT(STATUS_CONFIG, k->at, "%s\"k\" must be 1 or more, not %s", stage->owner, k->text);
    TRY(operand_bind_where(graph, stage));
    stage->columns = COLUMN_OPERANDS;
    stage->parameter = stage->own_extent = k->number.i;
    stage->leaves_gaps = true;
    TRY(reduction_bind(graph, stage, &aggregate_top, option_has(stage->options, "sense", "min")));
    const Node *input = stage->operands[0];
    reduction_add_result(graph, stage, "values", input->type, input->units, OUTPUT_VALUE)->may_be_missing =
        true;
    reduction_add_result(graph, stage, "indices", TYPE_I64, NULL, OUTPUT_COMPANION)->is_positions = true;
    return STATUS_OK;
}

const StageType stage_top = {.op = "top",
                             .summary = "the k largest or smallest elements and their indices",
                             .options = options,
                             .most_inputs = 1,
                             .bind = bind};

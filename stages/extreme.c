// max and min: each lane's best element, and where it first occurs.
#include "stages/aggregate/aggregate.h"
#include "stages/graph/operands.h"
#include "stages/graph/reduction.h"
#include "stages/graph/window.h"

extern const StageType stage_min;

static const Option options[] = {OPTION_OP,         OPTION_INPUT,
                                 OPTION_WHERE,      OPTIONS_OF_GROUPS,
                                 OPTIONS_OF_WINDOW, OPTION_SAVE_WITH_WINDOW,
                                 OPTIONS_OF_FORMAT, {0}};

static Status bind(Graph *graph, Stage *stage) {
    bool is_min = stage->type == &stage_min;
    if (window_is_asked(stage))
        return window_bind(graph, stage,
                           (Running){RUNNING_COUNT, .extreme = is_min ? WINDOW_MIN : WINDOW_MAX},
                           stage->operands[0]->units);
    TRY(operand_bind_where(graph, stage));
    stage->columns = COLUMN_OPERANDS;
    TRY(reduction_bind(graph, stage, &aggregate_extreme, is_min));
    Result *value = reduction_add_result(graph, stage, "value", stage->operands[0]->type,
                                         stage->operands[0]->units, OUTPUT_VALUE);
    value->may_be_missing = true;
    value->fills_high = is_min;
    reduction_add_result(graph, stage, "index", TYPE_I64, NULL, OUTPUT_COMPANION);
    return STATUS_OK;
}

#define HOOKS .options = options, .most_inputs = 1, .bind = bind
const StageType stage_max = {.op = "max", .summary = "the largest element and its index", HOOKS};
const StageType stage_min = {.op = "min", .summary = "the smallest element and its index", HOOKS};

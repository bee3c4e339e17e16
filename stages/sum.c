// sum and mean, exactly.
#include "stages/aggregate/aggregate.h"
#include "stages/graph/operands.h"
#include "stages/graph/reduction.h"
#include "stages/graph/window.h"

extern const StageType stage_mean;

static const Option options[] = {
    OPTION_OP,
    OPTION_INPUT,
    OPTION_WHERE,
    OPTIONS_OF_GROUPS,
    OPTIONS_OF_WINDOW,
    {"weights", OPTION_EXPRESSION, "multiply each element by this; a mean divides by their sum"},
    OPTION_SAVE_WITH_WINDOW,
    OPTIONS_OF_FORMAT,
    {0}};

static const Complaint *overflow_of(Graph *graph, const Stage *stage) {
    static const char advice[] = " does not fit int64; for a float64 sum, multiply the input by 1.0";
    Complaint *overflow = NEW(graph->arena, Complaint);
    *overflow = stage->groups.count ? (Complaint){stage->site, "the sum at flat index ", advice, TYPE_I64}
                : stage->has_axis   ? (Complaint){stage->site, "the sum of lane ", advice, TYPE_I64}
                                  : (Complaint){stage->site, arena_format(graph->arena, "the sum%s", advice)};
    return overflow;
}

static Status bind(Graph *graph, Stage *stage) {
    bool is_mean = stage->type == &stage_mean;
    if (window_is_asked(stage))
        return window_bind(graph, stage, (Running){is_mean ? RUNNING_MEAN : RUNNING_SUM},
                           stage->operands[0]->units);
    TRY(operand_bind_weights(graph, stage));
    TRY(operand_bind_where(graph, stage));
    const Node *input = stage->operands[0], *weights = stage->operands[1];
    bool is_real = is_mean || weights || type_is_float(input->type);
    stage->columns = COLUMN_OPERANDS;
    TRY(weights ? reduction_bind(graph, stage, &aggregate_moments,
                                 is_mean ? MOMENTS_WEIGHTED_MEAN : MOMENTS_WEIGHTED_SUM)
                : reduction_bind(graph, stage, &aggregate_sum, is_mean ? SUM_MEAN : SUM_TOTAL));
    stage->overflow = is_real ? NULL : overflow_of(graph, stage);
    reduction_add_result(graph, stage, "value", is_real ? TYPE_F64 : TYPE_I64,
                         is_mean || !weights ? input->units : NULL, OUTPUT_VALUE);
    reduction_add_count(graph, stage, OUTPUT_COMPANION);
    if (weights)
        reduction_add_result(graph, stage, "weight", TYPE_F64, weights->units, OUTPUT_SECOND);
    return STATUS_OK;
}

#define HOOKS .options = options, .most_inputs = 1, .bind = bind
const StageType stage_sum = {.op = "sum", .summary = "the exact sum", HOOKS};
const StageType stage_mean = {.op = "mean", .summary = "the exact sum divided by the count", HOOKS};

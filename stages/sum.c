// sum and mean, exactly.
#include "stages/aggregate/aggregate.h"
#include "stages/graph/reduction.h"

extern const StageType stage_mean;

static const Option options[] = {OPTION_OP, OPTION_INPUT, OPTION_WHERE, OPTION_AXIS, OPTION_SAVE, {0}};

static const Complaint *overflow_of(Graph *graph, const Stage *stage) {
    static const char advice[] = " does not fit int64; for a float64 sum, multiply the input by 1.0";
    Complaint *overflow = NEW(graph->arena, Complaint);
    *overflow = stage->has_axis ? (Complaint){stage->site, "the sum of lane ", advice, TYPE_I64}
                                : (Complaint){stage->site, arena_format(graph->arena, "the sum%s", advice)};
    return overflow;
}

static Status bind(Graph *graph, Stage *stage) {
    bool is_mean = stage->type == &stage_mean, is_real = is_mean || type_is_float(stage->operands[0]->type);
    TRY(graph_bind_where(graph, stage));
    stage->columns = COLUMN_OPERANDS;
    stage->overflow = is_real ? NULL : overflow_of(graph, stage);
    reduction_bind(graph, stage, &aggregate_sum, is_mean ? SUM_MEAN : SUM_TOTAL);
    reduction_add_result(graph, stage, "value", is_real ? TYPE_F64 : TYPE_I64, OUTPUT_VALUE);
    const Result *count = reduction_add_result(graph, stage, "count", TYPE_I64, OUTPUT_COMPANION);
    stage->tally = count->storage == RESULT_HELD ? count : NULL;
    return STATUS_OK;
}

#define HOOKS .options = options, .most_inputs = 1, .bind = bind
const StageType stage_sum = {.op = "sum", .summary = "the exact sum", HOOKS};
const StageType stage_mean = {.op = "mean", .summary = "the exact sum divided by the count", HOOKS};

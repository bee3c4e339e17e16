// prefix-sum: the exact sum so far along each lane.
#include "stages/graph/window.h"

static const Option options[] = {
    OPTION_OP,
    OPTION_INPUT,
    OPTION_WHERE,
    OPTION_AXIS,
    {"exclusive", OPTION_BOOLEAN, "hold the sum strictly before each position", .fallback = "false"},
    {"save", OPTION_CHOICE, "write every position, or nothing", .choices = "values|none",
     .fallback = "values", .list_depth = 1},
    OPTIONS_OF_FORMAT,
    {0},
};

static Status bind(Graph *graph, Stage *stage) {
    TRY(stage_check_scan_axes(stage));
    return running_bind(graph, stage,
                        (Running){RUNNING_SUM, INT64_MAX, option_is_set(stage->options, "exclusive")},
                        stage->operands[0]->units);
}

const StageType stage_prefix_sum = {
    .op = "prefix-sum",
    .summary = "the exact running sum",
    .options = options,
    .most_inputs = 1,
    .bind = bind,
    .plan = running_plan,
    .process = running_process,
};

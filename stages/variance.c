// var and std: the true variance and its true root, each rounded once.
#include "base/cf_time.h"
#include "stages/aggregate/aggregate.h"
#include "stages/graph/operands.h"
#include "stages/graph/reduction.h"
#include "stages/graph/window.h"

extern const StageType stage_std;

static const Option options[] = {
    OPTION_OP,
    OPTION_INPUT,
    OPTION_WHERE,
    OPTIONS_OF_GROUPS,
    OPTIONS_OF_WINDOW,
    {"ddof", OPTION_INTEGER, "divide by the count less this", .fallback = "0"},
    OPTION_SAVE_WITH_WINDOW,
    OPTIONS_OF_FORMAT,
    {0},
};

// A spread of times is a duration: "days since 1850-01-01" gives "days".
static const char *units_of_spread(Arena *arena, const char *units) {
    if (!time_units_recognised(units))
        return units;
    units += strspn(units, " \t");
    return arena_format(arena, "%.*s", (int)strcspn(units, " \t"), units);
}

static Status bind(Graph *graph, Stage *stage) {
    const Value *ddof = value_get(stage->options, "ddof");
    bool takes_root = stage->type == &stage_std;
    if (ddof->number.i < 0)
        return FAIL_AT(STATUS_CONFIG, ddof->at, "%s\"ddof\" must be 0 or more, not %s", stage->owner,
                       ddof->text);
    const char *units = stage->operands[0]->units,
               *own_units = takes_root ? units_of_spread(graph->arena, units) : NULL;
    if (window_is_asked(stage))
        return window_bind(
            graph, stage,
            (Running){takes_root ? RUNNING_DEVIATION : RUNNING_VARIANCE, .ddof = ddof->number.i}, own_units);
    TRY(operand_bind_where(graph, stage));
    stage->columns = COLUMN_OPERANDS;
    stage->parameter = ddof->number.i;
    TRY(reduction_bind(graph, stage, &aggregate_moments, takes_root ? MOMENTS_DEVIATION : MOMENTS_VARIANCE));
    reduction_add_result(graph, stage, "value", TYPE_F64, own_units, OUTPUT_VALUE);
    reduction_add_result(graph, stage, "mean", TYPE_F64, units, OUTPUT_SECOND);
    reduction_add_count(graph, stage, OUTPUT_COMPANION);
    return STATUS_OK;
}

#define HOOKS .options = options, .most_inputs = 1, .bind = bind
const StageType stage_var = {.op = "var", .summary = "the exact variance", HOOKS};
const StageType stage_std = {.op = "std", .summary = "the exact standard deviation", HOOKS};

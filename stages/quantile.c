// quantile and median, exactly.
#include <stdlib.h>
#include <string.h>

#include "stages/aggregate/aggregate.h"
#include "stages/aggregate/brackets.h"
#include "stages/graph/groups.h"
#include "stages/graph/lineage.h"
#include "stages/graph/operands.h"
#include "stages/graph/reduction.h"

#define OPTION_METHOD                                                                                        \
    {                                                                                                        \
        "method", OPTION_CHOICE, "what to take between two elements, as in NumPy",                           \
            .choices = "linear|lower|higher|nearest|midpoint", .fallback = "linear"                          \
    }

static const Option quantile_options[] = {
    OPTION_OP,
    OPTION_INPUT,
    {"q", OPTION_NUMBER, "a number from 0 to 1, or a list of them", .required = true, .list_depth = 1},
    OPTION_METHOD,
    OPTION_WHERE,
    OPTIONS_OF_GROUPS,
    OPTION_SAVE,
    OPTIONS_OF_FORMAT,
    {0},
};

static const Option median_options[] = {OPTION_OP,         OPTION_INPUT, OPTION_METHOD,     OPTION_WHERE,
                                        OPTIONS_OF_GROUPS, OPTION_SAVE,  OPTIONS_OF_FORMAT, {0}};

static int compare_levels(const void *a, const void *b) {
    double x = ((const Level *)a)->q, y = ((const Level *)b)->q;
    return (x > y) - (x < y);
}

static Status bind_levels(Graph *graph, Stage *stage, const Value *given) {
    Quantiles *quantiles = NEW(graph->arena, Quantiles);
    int count = given ? value_count(given) : 1;
    Level *levels = NEW_ARRAY(graph->arena, Level, count);
    for (int k = 0; k < count; k++) {
        const Value *item = given ? value_item(given, k) : NULL;
        double q = item ? scalar_to_real(item->number) + 0.0 : 0.5;
        if (item && !(q >= 0 && q <= 1))
            return FAIL_AT(
                STATUS_CONFIG, item->at, "%s\"q\" must be from 0 to 1, not %s%s", stage->owner, item->text,
                q > 1 && q <= 100 ? phrase("; for that percentile, write %.12g", q / 100).text : "");
        levels[k] = (Level){q, k};
    }
    qsort(levels, (size_t)count, sizeof *levels, compare_levels);
    *quantiles = (Quantiles){(QuantileMethod)value_get(stage->options, "method")->number.i, count, levels};
    stage->parameters = quantiles;
    stage->own_extent = given && given->kind == VALUE_LIST ? count : 0;
    return STATUS_OK;
}

static Status add_targets(Graph *graph, Stage *stage) {
    int64_t words = 2 * ((const Quantiles *)stage->parameters)->count * (int64_t)(sizeof(Target) / 8);
    TRY(reduction_check_rank(stage, 1));
    // No expression can spell the name.
    Result *targets = groups_add_result(graph, stage, "its targets", TYPE_U64, &(Shape){1, {words}});
    targets->is_unwritten = targets->is_file_only = true;
    return STATUS_OK;
}

static bool has_axis_named(Graph *graph, const Result *result, const char *name) {
    for (int a = 0; a < result->shape.rank; a++) {
        const char *own = lineage_name(&graph->scope, result, a);
        if (own && strcmp(own, name) == 0)
            return true;
    }
    return false;
}

// The file has it as the scale of the last axis, and not as a dataset of its own.
static void add_scale(Graph *graph, Stage *stage, Result *value) {
    const char *name = "quantile";
    while (has_axis_named(graph, value, name))
        name = arena_format(graph->arena, "%s_", name);
    Result *scale = stage_add_result(stage, name, TYPE_F64, &(Shape){1, {stage->own_extent}});
    scale->axis_name = scale->name;
    scale->is_key = scale->is_positions = scale->is_unwritten = true;
    scale->scales = NEW(graph->arena, const Result *);
    scale->scales[0] = value->scales[value->shape.rank - 1] = scale;
}

static Status bind(Graph *graph, Stage *stage) {
    TRY(bind_levels(graph, stage, value_get(stage->options, "q")));
    TRY(operand_bind_where(graph, stage));
    stage->columns = COLUMN_OPERANDS;
    TRY(reduction_bind(graph, stage, &aggregate_quantiles, 0));
    Result *value =
        reduction_add_result(graph, stage, "value", TYPE_F64, stage->operands[0]->units, OUTPUT_VALUE);
    reduction_add_count(graph, stage, OUTPUT_COMPANION);
    if (!stage->cuts.whole_lanes)
        TRY(add_targets(graph, stage));
    if (stage->own_extent)
        add_scale(graph, stage, value);
    return STATUS_OK;
}

static Status begin(Task *task) {
    Quantiles *on_device = task->own = arena_copy(task->arena, task->stage->parameters, sizeof(Quantiles));
    return pool_upload(task->pool, on_device->levels, on_device->count * (int64_t)sizeof(Level),
                       task->state.purpose, &on_device->levels);
}

static Status finish(Task *task) {
    const Quantiles *quantiles = task->stage->parameters;
    const Result *value = &task->stage->results[QUANTILE_VALUE],
                 *scale = task->stage->own_extent ? value->scales[value->shape.rank - 1] : NULL;
    for (int64_t k = 0; scale && k < quantiles->count; k++)
        ((double *)scale->data)[quantiles->levels[k].place] = quantiles->levels[k].q;
    return STATUS_OK;
}

#define HOOKS .most_inputs = 1, .bind = bind, .begin = begin, .finish = finish
const StageType stage_quantile = {
    .op = "quantile", .summary = "exact quantiles", .options = quantile_options, HOOKS};
const StageType stage_median = {
    .op = "median", .summary = "the exact median", .options = median_options, HOOKS};

// histogram: of up to 8 inputs, counted or weighted. The bins become ids, which group a count or a sum.
//
// Each lane and group has an entry for each cell, in C order. With one input they follow the underflow; last
// comes the overflow, or all that is outside.
#include "stages/aggregate/update.h"
#include "stages/graph/bins.h"
#include "stages/graph/groups.h"
#include "stages/graph/operands.h"
#include "stages/graph/reduction.h"

enum { MAX_INPUTS = MAX_SCALARS / 2 };

static const Option options[] = {
    OPTION_OP,
    {"input", OPTION_EXPRESSION, "an expression, or a list of up to 8 for as many dimensions",
     .required = true, .list_depth = 1},
    OPTION_WHERE,
    OPTIONS_OF_GROUPS,
    {"bins", OPTION_INTEGER, "how many bins", .fallback = "100", .list_depth = 1, .excludes = "edges"},
    {"range", OPTION_EXPRESSION, "[low, high]; without it, the lowest to the highest finite value",
     .list_depth = 2, .excludes = "edges"},
    {"spacing", OPTION_CHOICE, "of the edges", .choices = "linear|log", .fallback = "linear", .list_depth = 1,
     .excludes = "edges"},
    {"edges", OPTION_NUMBER, "the increasing edges themselves", .list_depth = 2},
    {"weights", OPTION_EXPRESSION, "add these up instead of counting"},
    {"save", OPTION_CHOICE, "also write the sums of the squared weights; or only the counts, or nothing",
     .choices = "all|variances|value|none", .list_depth = 1},
    OPTIONS_OF_FORMAT,
    {0},
};

typedef struct {
    Bins bins[MAX_INPUTS];
    const Result *edges[MAX_INPUTS];
} Histogram;

// The part of an option that concerns one axis, or NULL. `depth` is 1 where that part is a list.
static Status option_for_axis(const Stage *stage, const char *key, int depth, int axis, const Value **part) {
    const Value *value = *part = value_get(stage->options, key);
    if (!value || (depth == 0 && value->kind != VALUE_LIST))
        return STATUS_OK;
    if (stage->n_inputs > 1 || depth == 0)
        *part = value->kind == VALUE_LIST && value_count(value) == stage->n_inputs ? value_item(value, axis)
                                                                                   : NULL;
    bool fits = *part && ((*part)->kind == VALUE_LIST) == depth;
    for (int k = 0; fits && k < value_count(*part); k++)
        fits = value_item(*part, k)->kind == VALUE_TEXT;
    if (fits)
        return STATUS_OK;
    static const char *const forms[2][2] = {{"one value", "one value, or a list with one for each input"},
                                            {"a list of numbers", "a list with a list for each input"}};
    return FAIL_AT(STATUS_CONFIG, value->at, "%s\"%s\" must be %s", stage->owner, key,
                   forms[depth][stage->n_inputs > 1]);
}

// One input's elements, where they are used.
static Status used_elements(Graph *graph, const Stage *stage, int input, Node **used) {
    *used = node_filter(&graph->scope, stage->operands[input], stage->where);
    for (int k = 0; k < stage->n_operands; k++) {
        Node *test = stage->operands[k];
        if (k == input)
            continue;
        TRY(node_call(&graph->scope, "ismissing", 1, &test, stage->site, &test));
        TRY(node_call(&graph->scope, "not", 1, &test, stage->site, &test));
        *used = node_filter(&graph->scope, *used, test);
    }
    if (stage->groups.ids)
        *used = node_filter(&graph->scope, *used, groups_membership(graph, stage));
    return STATUS_OK;
}

static Status bind_bins(Graph *graph, Stage *stage, int input, Bins *bins) {
    BinOptions given;
    Node *used;
    TRY(option_for_axis(stage, "edges", 1, input, &given.edges));
    TRY(option_for_axis(stage, "bins", 0, input, &given.bins));
    TRY(option_for_axis(stage, "spacing", 0, input, &given.spacing));
    TRY(option_for_axis(stage, "range", 1, input, &given.range));
    TRY(used_elements(graph, stage, input, &used));
    return bins_bind(graph, stage, 2 * input, given, used, bins);
}

static Result *add_counts(Graph *graph, Stage *stage, const char *name, const Shape *cells,
                          int64_t first_entry) {
    Result *result = groups_add_result(graph, stage, name,
                                       stage->aggregate == &aggregate_count ? TYPE_I64 : TYPE_F64, cells);
    result->output = OUTPUT_VALUE;
    result->first_entry = first_entry;
    result->is_unwritten = save_leaves_out(stage, cells->rank > 0);
    return result;
}

static void add_results(Graph *graph, Stage *stage, Histogram *histogram, const Shape *cells) {
    static const Shape none = {0};
    bool alone = cells->rank == 1;
    Result *counts = add_counts(graph, stage, "counts", cells, alone), *variances = NULL;
    counts->has_uhi =
        !stage->has_axis && !stage->groups.count && cells->rank <= 2 && !save_leaves_out(stage, false);
    stage->value = result_node(&graph->scope, counts);
    if (stage->aggregate == &aggregate_moments) {
        variances = add_counts(graph, stage, "variances", cells, alone);
        variances->output = OUTPUT_SECOND;
    }
    for (int k = 0; k < cells->rank; k++) {
        Result *edges = bins_add_edges(stage, &histogram->bins[k],
                                       alone ? "edges" : arena_format(graph->arena, "edges_%d", k),
                                       stage->operands[k]->units);
        edges->is_unwritten = counts->is_unwritten;
        edges->axis_name = alone ? "centers" : arena_format(graph->arena, "centers_%d", k);
        histogram->edges[k] = counts->scales[stage->groups.shape.rank + k] = edges;
    }
    if (variances)
        variances->scales = counts->scales;
    if (alone)
        add_counts(graph, stage, "underflow", &none, 0);
    add_counts(graph, stage, alone ? "overflow" : "outside", &none, size_add(shape_count(cells), alone));
}

static Status bind(Graph *graph, Stage *stage) {
    Histogram *histogram = NEW(graph->arena, Histogram);
    bool saves_variances = option_has(stage->options, "save", "variances");
    stage->parameters = histogram;
    TRY(operand_bind_weights(graph, stage));
    bool is_weighted = stage->n_operands > stage->n_inputs;
    if (saves_variances && !is_weighted)
        return FAIL_AT(STATUS_CONFIG, value_get(stage->options, "save")->at,
                       "%s\"save: variances\" needs \"weights\"; without them the variances are the counts",
                       stage->owner);
    TRY(operand_bind_where(graph, stage));
    TRY(groups_bind(graph, stage));
    TRY(groups_use_ids(graph, stage));
    stage->groups.by_position = false;
    stage->aggregate = saves_variances ? &aggregate_moments : is_weighted ? &aggregate_sum : &aggregate_count;
    stage->variant = saves_variances ? MOMENTS_SQUARES : SUM_TOTAL;
    stage->aggregated = stage->n_operands - 1;
    stage->columns = COLUMN_OPERANDS;
    Shape cells = {.rank = stage->n_inputs};
    if (stage->groups.shape.rank + cells.rank > MAX_RANK)
        return FAIL_IN(STATUS_INPUT, stage->site, "the result would have more than %d axes", MAX_RANK);
    for (int k = 0; k < cells.rank; k++) {
        TRY(bind_bins(graph, stage, k, &histogram->bins[k]));
        cells.extent[k] = histogram->bins[k].range.bins;
    }
    add_results(graph, stage, histogram, &cells);
    return STATUS_OK;
}

static bool counts_in_one_step(const Task *task) {
    const Stage *stage = task->stage;
    return stage->n_operands == 1 && !stage->groups.ids && task->n_entries == task->entry_width;
}

static Status plan(Task *task) {
    const Stage *stage = task->stage;
    const Histogram *histogram = stage->parameters;
    int64_t cells = 1;
    for (int k = 0; k < stage->n_inputs; k++) {
        TRY(bins_check(task, &histogram->bins[k]));
        task->host_bytes += bins_rule_bytes(histogram->edges[k], stage->operands[k]->type);
        cells = size_mul(cells, histogram->bins[k].range.bins);
    }
    task->entry_width = size_add(cells, 1 + (stage->n_inputs == 1));
    task->n_entries = size_mul(task->n_entries, task->entry_width);
    task->scratch_per_element = counts_in_one_step(task) ? 0 : sizeof(int32_t);
    return STATUS_OK;
}

// The task's own data is a BinRule for each input.
static Status begin(Task *task) {
    const Stage *stage = task->stage;
    const Histogram *histogram = stage->parameters;
    BinRule *rules = task->own = NEW_ARRAY(task->arena, BinRule, stage->n_inputs);
    for (int k = 0; k < stage->n_inputs; k++) {
        bins_write_edges(task, &histogram->bins[k], histogram->edges[k]);
        TRY(bins_make_rule(task, histogram->edges[k], stage->operands[k]->type, &rules[k]));
    }
    return STATUS_OK;
}

static Status process(Work *work) {
    const Task *task = work->task;
    const Stage *stage = task->stage;
    const BinRule *rules = task->own;
    if (counts_in_one_step(task)) {
        CountBinsArgs args = {work->count, work->in[0], rules[0],
                              state_planes(&task->state, work->worker)->plane[0], task->state.shared};
        return LAUNCH(work, count_bins, &args);
    }
    int32_t *ids = work_scratch(work, work->count * (int64_t)sizeof *ids);
    for (int k = 0; k < stage->n_inputs; k++) {
        BinArgs args = {
            work->count, work->in[k], rules[k], stage->n_inputs == 1, k == 0, (int32_t)task->entry_width - 1,
            ids};
        TRY(LAUNCH(work, bin, &args));
    }
    if (work->ids) {
        Operand stride = {TYPE_I64, NULL, scalar_int(groups_stride(&stage->groups) * task->entry_width)};
        MapArgs nest = {
            MAP_NEST, work->count, {{TYPE_I32, work->ids}, {TYPE_I32, ids}, stride}, TYPE_I32, ids};
        TRY(LAUNCH(work, map, &nest));
    }
    return aggregate_update(work, aggregated_column(work), ids);
}

const StageType stage_histogram = {
    .op = "histogram",
    .summary = "counts or weights in bins, in up to 8 dimensions",
    .options = options,
    .most_inputs = MAX_INPUTS,
    .bind = bind,
    .plan = plan,
    .begin = begin,
    .process = process,
};

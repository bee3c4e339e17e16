// histogram: of one or two dimensions, counted or weighted.
#include "stages/aggregate/edges.h"
#include "stages/aggregate/flat.h"
#include "stages/graph/materialize.h"
#include "stages/graph/operands.h"
#include "stages/graph/reduction.h"

extern const StageType stage_min, stage_max;

enum { MAX_BINS = 1 << 24 };

static const Option options[] = {
    OPTION_OP,
    {"input", OPTION_EXPRESSION, "an expression, or [x, y] for two dimensions", .required = true,
     .list_depth = 1},
    OPTION_WHERE,
    {"bins", OPTION_INTEGER, "how many bins", .fallback = "100", .list_depth = 1, .excludes = "edges"},
    {"range", OPTION_EXPRESSION, "[low, high]; without it, the lowest to the highest finite value",
     .list_depth = 2, .excludes = "edges"},
    {"spacing", OPTION_CHOICE, "of the edges", .choices = "linear|log", .fallback = "linear", .list_depth = 1,
     .excludes = "edges"},
    {"edges", OPTION_NUMBER, "the increasing edges themselves", .list_depth = 2},
    {"weights", OPTION_EXPRESSION, "add these up instead of counting"},
    OPTION_SAVE,
    {0},
};

typedef struct {
    Range range;            // its ends are the stage's scalars 2 * axis and 2 * axis + 1
    const Value *given;     // `edges`, instead
    const Value *where_set; // for messages
    Result *edges;
} Axis;

typedef struct {
    int n_axes;
    Axis axes[2];
    bool is_weighted;
} Histogram;

// The part of an option that concerns one axis, or NULL. `depth` is 1 where that part is a list.
static Status option_for_axis(const Stage *stage, const char *key, int depth, int axis, const Value **part) {
    const Value *value = *part = value_get(stage->options, key);
    if (!value || (depth == 0 && value->kind != VALUE_LIST))
        return STATUS_OK;
    if (stage->n_inputs == 2 || depth == 0)
        *part = value->kind == VALUE_LIST && value_count(value) == stage->n_inputs ? value_item(value, axis)
                                                                                   : NULL;
    bool fits = *part && ((*part)->kind == VALUE_LIST) == depth;
    for (int k = 0; fits && k < value_count(*part); k++)
        fits = value_item(*part, k)->kind == VALUE_TEXT;
    if (fits)
        return STATUS_OK;
    static const char *const forms[2][2] = {{"one value", "one value, or a list of two"},
                                            {"a list of numbers", "two lists, one for x and one for y"}};
    return FAIL_AT(STATUS_CONFIG, value->at, "%s\"%s\" must be %s", stage->owner, key,
                   forms[depth][stage->n_inputs - 1]);
}

static double given_edge(const Value *edges, int i) {
    Scalar edge = value_item(edges, i)->number;
    return (i == 0 || i == value_count(edges) - 1 ? round_outward(edge, i > 0) : scalar_to_real(edge)) + 0.0;
}

static Status check_given_edges(const Stage *stage, const Value *edges) {
    if (value_count(edges) < 2)
        return FAIL_AT(STATUS_CONFIG, edges->at, "%s\"edges\" needs at least two numbers", stage->owner);
    for (int i = 1; i < value_count(edges); i++)
        if (!(given_edge(edges, i) > given_edge(edges, i - 1)))
            return FAIL_AT(STATUS_CONFIG, value_item(edges, i)->at,
                           "%sthe edges must strictly increase, and %s follows %s", stage->owner,
                           value_item(edges, i)->text, value_item(edges, i - 1)->text);
    return STATUS_OK;
}

static Status keep_where(Graph *graph, Node **node, const char *test, Node *a, Node *b) {
    Node *condition;
    TRY(node_call(&graph->scope, test, b ? 2 : 1, (Node *[]){a, b}, a->site, &condition));
    *node = node_filter(&graph->scope, *node, condition);
    return STATUS_OK;
}

// An automatic range is a min and a max in an earlier pass.
static Status bind_automatic_range(Graph *graph, Stage *stage, int axis, bool is_log, Node **ends) {
    Node *input = stage->operands[axis], *used = node_filter(&graph->scope, input, stage->where), *missing;
    for (int k = 0; k < stage->n_operands; k++)
        if (k != axis) {
            TRY(node_call(&graph->scope, "ismissing", 1, &stage->operands[k], stage->site, &missing));
            TRY(keep_where(graph, &used, "not", missing, NULL));
        }
    if (is_log || type_is_float(input->type))
        TRY(keep_where(graph, &used, ">", input,
                       node_literal(&graph->scope, scalar_real(is_log ? 0 : -INFINITY), stage->site)));
    if (type_is_float(input->type))
        TRY(keep_where(graph, &used, "<", input,
                       node_literal(&graph->scope, scalar_real(INFINITY), stage->site)));
    ends[0] = ends[1] = used;
    TRY(graph_add_helper(graph, &stage_min, &ends[0]));
    return graph_add_helper(graph, &stage_max, &ends[1]);
}

static Status bind_end(Graph *graph, const Stage *stage, const Value *text, Node **end) {
    Site site = {stage->owner, text, 0};
    TRY(node_from_text(&graph->scope, stage->owner, text, end));
    const Shape *shape = (*end)->shape;
    if (shape_count(shape) != 1 || !shape_is_decided(shape))
        return FAIL_IN(STATUS_INPUT, site, "an end of the range must be one value, and this has shape %s",
                       shape_text(shape).text);
    operand_prepare(graph, *end);
    operand_keep_small_inputs(graph, *end);
    if ((*end)->may_read || (*end)->flow.has_stream)
        *end = materialize(graph, *end);
    Index first[MAX_RANK];
    for (int a = 0; a < shape->rank; a++)
        first[a] = (Index){INDEX_AT, 0};
    return shape->rank ? node_subscript(&graph->scope, *end, first, shape->rank, site, end) : STATUS_OK;
}

static Status bind_axis(Graph *graph, Stage *stage, int a, Axis *axis) {
    const Value *bins, *spacing, *range;
    TRY(option_for_axis(stage, "edges", 1, a, &axis->given));
    TRY(option_for_axis(stage, "bins", 0, a, &bins));
    TRY(option_for_axis(stage, "spacing", 0, a, &spacing));
    TRY(option_for_axis(stage, "range", 1, a, &range));
    if (axis->given) {
        axis->range.bins = value_count(axis->given) - 1;
        return check_given_edges(stage, axis->given);
    }
    if (bins->number.i < 1 || bins->number.i > MAX_BINS)
        return FAIL_AT(STATUS_CONFIG, bins->at, "%s\"bins\" must be from 1 to 16,777,216 (2^24), not %s",
                       stage->owner, bins->text);
    axis->range.bins = (int32_t)bins->number.i;
    axis->range.is_log = strcmp(spacing->text, "log") == 0;
    axis->where_set = range ? range : bins;
    Node **ends = &stage->scalars[2 * (size_t)a];
    if (!range)
        return bind_automatic_range(graph, stage, a, axis->range.is_log, ends);
    if (value_count(range) != 2)
        return FAIL_AT(
            STATUS_CONFIG, range->at, "%s\"range\" must be [low, high], and this has %d values%s",
            stage->owner, value_count(range),
            value_count(range) > 2
                ? "; write a decimal point, not a comma, and put an expression that has a comma in quotes"
                : "");
    for (int k = 0; k < 2; k++) {
        TRY(bind_end(graph, stage, value_item(range, k), &ends[k]));
        axis->range.is_constant[k] = ends[k]->is_constant;
    }
    return STATUS_OK;
}

// The state has the cells in C order. In one dimension they follow the underflow; last comes the overflow, or
// all that is outside.
static Result *add_counts(Stage *stage, const char *name, const Shape *shape, int64_t first_entry) {
    Result *result =
        stage_add_result(stage, name, stage->aggregate == &aggregate_sum ? TYPE_F64 : TYPE_I64, shape);
    result->output = OUTPUT_VALUE;
    result->first_entry = first_entry;
    result->is_unwritten = save_leaves_out(stage, shape->rank > 0);
    return result;
}

static Status bind(Graph *graph, Stage *stage) {
    static const char *const edge_names[2][2] = {{"edges"}, {"edges_0", "edges_1"}};
    Histogram *histogram = NEW(graph->arena, Histogram);
    stage->parameters = histogram;
    histogram->n_axes = stage->n_inputs;
    TRY(graph_bind_operand(graph, stage, "weights", &stage->operands[stage->n_inputs]));
    histogram->is_weighted = stage->operands[stage->n_inputs] != NULL;
    stage->n_operands += histogram->is_weighted;
    TRY(graph_bind_where(graph, stage));
    stage->aggregate = histogram->is_weighted ? &aggregate_sum : &aggregate_count;
    stage->columns = COLUMN_OPERANDS;

    Shape shape = {.rank = histogram->n_axes}, scalar = {0};
    assert(shape.rank == 1 || shape.rank == 2);
    for (int a = 0; a < shape.rank; a++) {
        TRY(bind_axis(graph, stage, a, &histogram->axes[a]));
        shape.extent[a] = histogram->axes[a].range.bins;
    }
    if (shape_count(&shape) > MAX_BINS)
        return FAIL_AT(STATUS_CONFIG, stage->options->at,
                       "%s%s bins are more than the limit of 16,777,216 (2^24)", stage->owner,
                       shape_text(&shape).text);
    stage->value = result_node(&graph->scope, add_counts(stage, "counts", &shape, shape.rank == 1));
    for (int a = 0; a < shape.rank; a++) {
        histogram->axes[a].edges = stage_add_result(stage, edge_names[shape.rank - 1][a], TYPE_F64,
                                                    &(Shape){1, {shape.extent[a] + 1}});
        histogram->axes[a].edges->units = stage->operands[a]->units;
        histogram->axes[a].edges->spacing = histogram->axes[a].given          ? EDGES_GIVEN
                                            : histogram->axes[a].range.is_log ? EDGES_LOG
                                                                              : EDGES_LINEAR;
        histogram->axes[a].edges->is_unwritten = save_leaves_out(stage, true);
        stage->results[0].edges[a] = histogram->axes[a].edges;
    }
    if (shape.rank == 1)
        add_counts(stage, "underflow", &scalar, 0);
    add_counts(stage, shape.rank == 1 ? "overflow" : "outside", &scalar,
               shape_count(&shape) + (shape.rank == 1));
    return STATUS_OK;
}

static int64_t thresholds_bytes(const Stage *stage, int a, const Axis *axis) {
    return (int64_t)axis->range.bins * type_size(stage->operands[a]->type);
}

static int64_t cells_bytes(const Axis *axis) {
    return ((int64_t)bin_cell_count(axis->range.bins) + 1) * 4;
}

static Range range_of(const Task *task, int a) {
    Range range = ((const Histogram *)task->stage->parameters)->axes[a].range;
    memcpy(range.ends, &task->scalars[2 * (size_t)a], sizeof range.ends);
    return range;
}

// Otherwise the bins become ids, which group a count or a sum.
static bool counts_in_one_step(const Histogram *histogram) {
    return histogram->n_axes == 1 && !histogram->is_weighted;
}

static Status plan(Task *task) {
    const Stage *stage = task->stage;
    const Histogram *histogram = stage->parameters;
    for (int a = 0; a < histogram->n_axes; a++) {
        const Axis *axis = &histogram->axes[a];
        Range range = range_of(task, a);
        if (!axis->given && range_check(&range) != STATUS_OK)
            return FAIL_AT(STATUS_CONFIG, axis->where_set->at, "%s%s", stage->owner, failure_text());
        task->host_bytes += thresholds_bytes(stage, a, axis) + cells_bytes(axis);
    }
    task->n_entries = stage->results[stage->n_results - 1].first_entry + 1;
    task->scratch_per_element = counts_in_one_step(histogram) ? 0 : sizeof(int32_t);
    return STATUS_OK;
}

// The task's own data is a BinRule for each axis.
static Status begin(Task *task) {
    static const char purpose[] = "a histogram's edges";
    const Stage *stage = task->stage;
    const Histogram *histogram = stage->parameters;
    BinRule *rule = task->own = NEW_ARRAY(task->arena, BinRule, histogram->n_axes);
    for (int a = 0; a < histogram->n_axes; a++, rule++) {
        const Axis *axis = &histogram->axes[a];
        Range range = range_of(task, a);
        double *edges = axis->edges->data;
        for (int i = 0; i < value_count(axis->given); i++)
            edges[i] = given_edge(axis->given, i);
        if (!axis->given)
            range_make_edges(&range, edges);
        void *thresholds, *cells;
        TRY(pool_alloc(task->pool, ON_HOST, thresholds_bytes(stage, a, axis), purpose, &thresholds));
        TRY(pool_alloc(task->pool, ON_HOST, cells_bytes(axis), purpose, &cells));
        bin_rule_make(stage->operands[a]->type, edges, range.bins, thresholds, cells, rule);
        TRY(pool_upload(task->pool, thresholds, thresholds_bytes(stage, a, axis), purpose,
                        &rule->thresholds));
        TRY(pool_upload(task->pool, rule->cells, cells_bytes(axis), purpose, &rule->cells));
    }
    return STATUS_OK;
}

static Status process(Work *work) {
    const Task *task = work->task;
    const Histogram *histogram = task->stage->parameters;
    const BinRule *rules = task->own;
    if (counts_in_one_step(histogram)) {
        CountBinsArgs args = {work->count, work->in[0], rules[0],
                              state_planes(&task->state, work->worker)->plane[0], task->state.shared};
        return LAUNCH(work, count_bins, &args);
    }
    int32_t *ids = work_scratch(work, work->count * (int64_t)sizeof *ids);
    for (int a = 0; a < histogram->n_axes; a++) {
        BinArgs args = {
            work->count, work->in[a], rules[a], histogram->n_axes == 1, a == 0, (int32_t)task->n_entries - 1,
            ids};
        TRY(LAUNCH(work, bin, &args));
    }
    return aggregate_update(work, ids);
}

const StageType stage_histogram = {
    .op = "histogram",
    .summary = "counts or weights in bins, in one or two dimensions",
    .options = options,
    .most_inputs = 2,
    .bind = bind,
    .plan = plan,
    .begin = begin,
    .process = process,
};

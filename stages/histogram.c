// histogram: of one or two dimensions, counted or weighted.
#include "stages/edges.h"
#include "stages/graph.h"
#include "stages/summer.h"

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
    Summer summer;
    BinRule rules[2];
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
    TRY(node_call(graph, test, b ? 2 : 1, (Node *[]){a, b}, a->site, &condition));
    *node = node_filter(graph, *node, condition);
    return STATUS_OK;
}

// An automatic range is a min and a max in an earlier pass.
static Status bind_automatic_range(Graph *graph, Stage *stage, int axis, bool is_log, Node **ends) {
    Node *input = stage->operands[axis], *used = node_filter(graph, input, stage->where), *missing;
    for (int k = 0; k < stage->n_operands; k++)
        if (k != axis) {
            TRY(node_call(graph, "ismissing", 1, &stage->operands[k], stage->site, &missing));
            TRY(keep_where(graph, &used, "not", missing, NULL));
        }
    if (is_log || type_is_float(input->type))
        TRY(keep_where(graph, &used, ">", input,
                       node_literal(graph, scalar_real(is_log ? 0 : -INFINITY), stage->site)));
    if (type_is_float(input->type))
        TRY(keep_where(graph, &used, "<", input, node_literal(graph, scalar_real(INFINITY), stage->site)));
    ends[0] = ends[1] = used;
    TRY(graph_add_helper(graph, stage_type_named("min"), &ends[0]));
    return graph_add_helper(graph, stage_type_named("max"), &ends[1]);
}

static Status bind_end(Graph *graph, const Stage *stage, const Value *text, Node **end) {
    Site site = {stage->owner, text, 0};
    TRY(node_from_text(graph, stage->owner, text, end));
    const Shape *shape = (*end)->shape;
    if (shape_count(shape) != 1 || !shape_is_decided(shape))
        return FAIL_IN(STATUS_INPUT, site, "an end of the range must be one value, and this has shape %s",
                       shape_text(shape).text);
    TRY(graph_hold_small_inputs(graph, *end));
    if ((*end)->may_read || (*end)->has_scan)
        TRY(graph_hold(graph, end));
    Index first[MAX_RANK];
    for (int a = 0; a < shape->rank; a++)
        first[a] = (Index){INDEX_AT, 0};
    return shape->rank ? node_subscript(graph, *end, first, shape->rank, site, end) : STATUS_OK;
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

static Status bind(Graph *graph, Stage *stage) {
    static const char *const edge_names[2][2] = {{"edges"}, {"edges_0", "edges_1"}};
    Histogram *histogram = stage->parameters = NEW(graph->arena, Histogram);
    histogram->n_axes = stage->n_inputs;
    TRY(stage_bind_operand(graph, stage, "where", &stage->where));
    TRY(stage_bind_operand(graph, stage, "weights", &stage->operands[stage->n_inputs]));
    histogram->is_weighted = stage->operands[stage->n_inputs] != NULL;
    stage->n_operands += histogram->is_weighted;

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
    ElemType type = histogram->is_weighted ? TYPE_F64 : TYPE_I64;
    stage->value = result_node(graph, stage_add_result(stage, "counts", type, &shape));
    for (int a = 0; a < shape.rank; a++) {
        histogram->axes[a].edges = stage_add_result(stage, edge_names[shape.rank - 1][a], TYPE_F64,
                                                    &(Shape){1, {shape.extent[a] + 1}});
        histogram->axes[a].edges->units = stage->operands[a]->units;
        histogram->axes[a].edges->spacing = histogram->axes[a].given          ? EDGES_GIVEN
                                            : histogram->axes[a].range.is_log ? EDGES_LOG
                                                                              : EDGES_LINEAR;
        stage->results[0].edges[a] = histogram->axes[a].edges;
    }
    stage_add_result(stage, shape.rank == 1 ? "underflow" : "outside", type, &scalar);
    if (shape.rank == 1)
        stage_add_result(stage, "overflow", type, &scalar);
    return STATUS_OK;
}

static int64_t thresholds_bytes(const Stage *stage, int a, const Axis *axis) {
    return (int64_t)axis->range.bins * type_size(stage->operands[a]->type);
}

static int64_t cells_bytes(const Axis *axis) {
    return ((int64_t)bin_cell_count(axis->range.bins) + 1) * 4;
}

static Status plan(Task *task) {
    const Stage *stage = task->stage;
    Histogram *histogram = stage->parameters;
    for (int a = 0; a < histogram->n_axes; a++) {
        Axis *axis = &histogram->axes[a];
        memcpy(axis->range.ends, &task->scalars[2 * (size_t)a], sizeof axis->range.ends);
        if (!axis->given && range_check(&axis->range) != STATUS_OK)
            return FAIL_AT(STATUS_CONFIG, axis->where_set->at, "%s%s", stage->owner, failure_text());
        task->host_bytes += thresholds_bytes(stage, a, axis) + cells_bytes(axis);
    }
    int64_t slots = shape_count(&stage->results[0].shape) + (histogram->n_axes == 1 ? 2 : 1);
    if (histogram->is_weighted)
        summer_plan(&histogram->summer, task, stage->operands[stage->n_inputs]->type, slots,
                    shape_count(&stage->shape));
    else
        task->spec = (StateSpec){.rule = MERGE_ADD, .length = slots, .wanted = {true}};
    return STATUS_OK;
}

static Status begin(Task *task) {
    static const char purpose[] = "a histogram's edges";
    const Stage *stage = task->stage;
    Histogram *histogram = stage->parameters;
    for (int a = 0; a < histogram->n_axes; a++) {
        const Axis *axis = &histogram->axes[a];
        BinRule *rule = &histogram->rules[a];
        double *edges = axis->edges->data;
        for (int i = 0; i < value_count(axis->given); i++)
            edges[i] = given_edge(axis->given, i);
        if (!axis->given)
            range_make_edges(&axis->range, edges);
        void *thresholds, *cells;
        TRY(pool_alloc(task->pool, ON_HOST, thresholds_bytes(stage, a, axis), purpose, &thresholds));
        TRY(pool_alloc(task->pool, ON_HOST, cells_bytes(axis), purpose, &cells));
        bin_rule_make(stage->operands[a]->type, edges, axis->range.bins, thresholds, cells, rule);
        TRY(pool_upload(task->pool, thresholds, thresholds_bytes(stage, a, axis), purpose,
                        &rule->thresholds));
        TRY(pool_upload(task->pool, rule->cells, cells_bytes(axis), purpose, &rule->cells));
    }
    return STATUS_OK;
}

static Status process(Work *work) {
    Task *task = work->task;
    Histogram *histogram = task->stage->parameters;
    HistogramArgs args = {.count = work->count,
                          .x = work->in[0],
                          .rules = {histogram->rules[0], histogram->rules[1]},
                          .shared = task->state.shared};
    if (histogram->n_axes == 2)
        args.y = work->in[1];
    if (histogram->is_weighted) {
        args.weights = work->in[histogram->n_axes];
        args.weights.valid = args.x.valid;
        TRY(summer_prepare(&histogram->summer, work, args.weights, &args.sums));
    } else {
        args.counts = state_planes(&task->state, work->worker).plane[0];
    }
    return LAUNCH(work, histogram, &args);
}

static Status settle(Task *task) {
    return summer_settle(&((Histogram *)task->stage->parameters)->summer, task);
}

// Fills a result from the next entries of the state.
static void drain_into(const Task *task, const char *name, int64_t *slot) {
    const Result *result = stage_result(task->stage, name);
    if (!result)
        return;
    int64_t count = shape_count(&result->shape);
    if (result->type == TYPE_F64)
        summer_round(task, *slot, count, result->data);
    else
        memcpy(result->data, (const int64_t *)task->state.merged.plane[0] + *slot, (size_t)count * 8);
    *slot += count;
}

static Status finish(Task *task) {
    static const char *const in_state_order[] = {"underflow", "counts", "overflow", "outside"};
    int64_t slot = 0;
    for (int k = 0; k < COUNT_OF(in_state_order); k++)
        drain_into(task, in_state_order[k], &slot);
    return STATUS_OK;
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
    .settle = settle,
    .finish = finish,
};

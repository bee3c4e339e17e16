#include "stages/graph/bins.h"

#include "stages/aggregate/aggregate.h"
#include "stages/graph/materialize.h"
#include "stages/graph/operands.h"

enum { DEFAULT_BINS = 100, MAX_BINS = 1 << 24 };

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

static Node *add_extreme(Graph *graph, Node *used, bool is_min) {
    static const StageType types[] = {{.op = "max"}, {.op = "min"}};
    Stage *stage = helper_new(graph, &types[is_min], used);
    stage->aggregate = &aggregate_extreme;
    stage->variant = is_min;
    stage->columns = COLUMN_OPERANDS;
    Result *value = stage_add_result(stage, "value", used->type, &(Shape){0});
    value->output = OUTPUT_VALUE;
    value->may_be_missing = true;
    PUSH(graph->arena, graph->stages, stage);
    return result_node(&graph->scope, value);
}

static Status bind_automatic_range(Graph *graph, Node *used, bool is_log, Node **ends) {
    Node *input = used;
    while (input->kind == NODE_FILTER)
        input = input->in[0];
    if (is_log || type_is_float(input->type))
        TRY(keep_where(graph, &used, ">", input,
                       node_literal(&graph->scope, scalar_real(is_log ? 0 : -INFINITY), used->site)));
    if (type_is_float(input->type))
        TRY(keep_where(graph, &used, "<", input,
                       node_literal(&graph->scope, scalar_real(INFINITY), used->site)));
    operand_prepare(graph, used);
    ends[0] = add_extreme(graph, used, true);
    ends[1] = add_extreme(graph, used, false);
    return STATUS_OK;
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
    SliceItem first[MAX_RANK];
    for (int a = 0; a < shape->rank; a++)
        first[a] = (SliceItem){SLICE_INDEX, 0};
    return shape->rank ? node_subscript(&graph->scope, *end, first, shape->rank, site, end) : STATUS_OK;
}

Status bins_bind(Graph *graph, Stage *stage, int first_scalar, BinOptions options, Node *used, Bins *bins) {
    const Value *range = options.range;
    *bins = (Bins){.first_scalar = first_scalar, .given = options.edges};
    if (bins->given) {
        bins->range.bins = value_count(bins->given) - 1;
        return check_given_edges(stage, bins->given);
    }
    if (options.bins && (options.bins->number.i < 1 || options.bins->number.i > MAX_BINS))
        return FAIL_AT(STATUS_CONFIG, options.bins->at,
                       "%s\"bins\" must be from 1 to 16,777,216 (2^24), not %s", stage->owner,
                       options.bins->text);
    bins->range.bins = options.bins ? (int32_t)options.bins->number.i : DEFAULT_BINS;
    bins->range.is_log = options.spacing && strcmp(options.spacing->text, "log") == 0;
    bins->at = (range ? range : options.bins ? options.bins : stage->site.value)->at;
    Node **ends = &stage->scalars[first_scalar];
    if (!range)
        return bind_automatic_range(graph, used, bins->range.is_log, ends);
    if (value_count(range) != 2)
        return FAIL_AT(
            STATUS_CONFIG, range->at, "%s\"range\" must be [low, high], and this has %d values%s",
            stage->owner, value_count(range),
            value_count(range) > 2
                ? "; write a decimal point, not a comma, and put an expression that has a comma in quotes"
                : "");
    for (int k = 0; k < 2; k++) {
        TRY(bind_end(graph, stage, value_item(range, k), &ends[k]));
        bins->range.is_constant[k] = ends[k]->is_constant;
    }
    return STATUS_OK;
}

Result *bins_add_edges(Stage *stage, const Bins *bins, const char *name, const char *units) {
    Result *edges = stage_add_result(stage, name, TYPE_F64, &(Shape){1, {bins->range.bins + 1}});
    edges->units = units;
    edges->spacing = bins->given ? EDGES_GIVEN : bins->range.is_log ? EDGES_LOG : EDGES_LINEAR;
    return edges;
}

static Range range_of(const Task *task, const Bins *bins) {
    Range range = bins->range;
    memcpy(range.ends, &task->scalars[bins->first_scalar], sizeof range.ends);
    return range;
}

Status bins_check(const Task *task, const Bins *bins) {
    Range range = range_of(task, bins);
    return bins->given || range_check(&range) == STATUS_OK
               ? STATUS_OK
               : FAIL_AT(STATUS_CONFIG, bins->at, "%s%s", task->stage->owner, failure_text());
}

void bins_write_edges(const Task *task, const Bins *bins, const Result *edges) {
    Range range = range_of(task, bins);
    for (int i = 0; i < value_count(bins->given); i++)
        ((double *)edges->data)[i] = given_edge(bins->given, i);
    if (!bins->given)
        range_make_edges(&range, edges->data);
}

double bins_center(const Result *edges, int64_t bin) {
    const double *low = (const double *)edges->data + bin;
    double center = edges->spacing == EDGES_LOG ? sqrt(low[0]) * sqrt(low[1]) : low[0] / 2 + low[1] / 2;
    return isnan(center) ? 0 : center; // a bin from -inf to inf
}

static int64_t thresholds_bytes(const Result *edges, ElemType type) {
    return (edges->shape.extent[0] - 1) * type_size(type);
}

static int64_t cells_bytes(const Result *edges) {
    return ((int64_t)bin_cell_count((int32_t)edges->shape.extent[0] - 1) + 1) * 4;
}

int64_t bins_rule_bytes(const Result *edges, ElemType type) {
    return thresholds_bytes(edges, type) + cells_bytes(edges);
}

Status bins_make_rule(Task *task, const Result *edges, ElemType type, BinRule *rule) {
    static const char purpose[] = "the edges of bins";
    void *thresholds, *cells;
    TRY(pool_alloc(task->pool, ON_HOST, thresholds_bytes(edges, type), purpose, &thresholds));
    TRY(pool_alloc(task->pool, ON_HOST, cells_bytes(edges), purpose, &cells));
    bin_rule_make(type, edges->data, (int32_t)edges->shape.extent[0] - 1, thresholds, cells, rule);
    TRY(pool_upload(task->pool, thresholds, thresholds_bytes(edges, type), purpose, &rule->thresholds));
    return pool_upload(task->pool, rule->cells, cells_bytes(edges), purpose, &rule->cells);
}

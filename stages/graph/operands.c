#include "stages/graph/operands.h"

#include "stages/graph/materialize.h"

// Below this many elements, computing a formula again costs less than a sweep of its own.
static const int64_t LEAST_HOISTED_USES = 64 * KIB;

static int64_t kept_bytes(const Graph *graph, const Node *node) {
    Shape largest = scope_largest_shape(&graph->scope, node->shape);
    return size_mul(shape_count(&largest), type_size(node->type) + 1);
}

static void keep_inputs_below(Graph *graph, Node *node, int64_t most_elements, int walk) {
    if (!node->may_read || node->visit == walk)
        return;
    node->visit = walk;
    if (!node->in[0]) {
        if (shape_count(node->shape) <= most_elements && kept_bytes(graph, node) <= graph_spare_bytes(graph))
            *node = *materialize(graph, node);
        return;
    }
    node->may_read = false;
    for (int k = 0; k < COUNT_OF(node->in) && node->in[k]; k++) {
        keep_inputs_below(graph, node->in[k], most_elements, walk);
        node->may_read |= node->in[k]->may_read;
    }
}

void operand_keep_small_inputs(Graph *graph, Node *node) {
    keep_inputs_below(graph, node, shape_count(node->shape), scope_begin_walk(&graph->scope));
}

static bool is_formula(const Node *node) {
    while (node->kind == NODE_VIEW || node->kind == NODE_SHIFT)
        node = node->in[0];
    return node->kind >= NODE_MAP;
}

// `is_whole` says that every element of `node` is used. Otherwise, computing all of its operand could find an
// overflow in a part that nobody asked for.
static void keep_what_repeats(Graph *graph, Node *node, bool is_whole) {
    Node *operand = node->in[0];
    operand_keep_small_inputs(graph, operand);
    if (operand->flow.has_stream)
        return;
    bool hoists = is_whole && is_formula(operand) && shape_count(operand->shape) > 1 &&
                  shape_count(node->shape) >= LEAST_HOISTED_USES &&
                  size_add(graph->hoisted_bytes, kept_bytes(graph, operand)) <= graph_spare_bytes(graph);
    graph->hoisted_bytes += hoists ? kept_bytes(graph, operand) : 0;
    if (hoists || (operand->may_read && kept_bytes(graph, operand) <= graph_spare_bytes(graph)))
        *operand = *materialize(graph, operand);
}

// The elements that the node and its streams put into the smallest tile.
static int64_t row_elements(const Node *node) {
    return max64(node->flow.widest, shape_count(node->shape)) /
           max64(1, shape_span(node->shape, 0, node->flow.cut_rank));
}

static bool can_follow_streams(const Graph *graph, const Node *node) {
    int64_t most = graph_stream_row(graph);
    for (int k = 0; k < COUNT_OF(node->in) && node->in[k]; k++)
        most = node->in[k]->flow.has_stream ? max64(most, row_elements(node->in[k])) : most;
    if (node->sliced) // large tiles are still better than holding several times as much
        most = max64(most, shape_count(node->shape) / 4);
    return row_elements(node) <= most && (node->flow.cut_rank > 0 || node->kind != NODE_VIEW);
}

// Kept out of the recursion, so that its frames stay small.
__attribute__((noinline)) static void decide(Graph *graph, Node *node, bool is_whole) {
    if (node_repeats(node))
        keep_what_repeats(graph, node, is_whole);
    node_refresh(node);
    if (!node->flow.has_stream || can_follow_streams(graph, node))
        return;
    if (node_is_subscript(node)) {
        *node = *materialize_subscript(graph, node);
        return;
    }
    for (int k = 0; k < COUNT_OF(node->in) && node->in[k]; k++)
        if (node->in[k]->flow.has_stream)
            node->in[k] = materialize(graph, node->in[k]);
    node_refresh(node);
}

static void prepare(Graph *graph, Node *node, bool is_whole) {
    if (node->is_prepared || node->is_constant || !node->in[0] || node->kind == NODE_STREAM)
        return;
    node->is_prepared = true;
    for (int k = 0; k < COUNT_OF(node->in) && node->in[k]; k++)
        prepare(graph, node->in[k], is_whole && !node_is_subscript(node) && node->kind != NODE_SHIFT);
    decide(graph, node, is_whole);
}

void operand_prepare(Graph *graph, Node *node) {
    prepare(graph, node, true);
}

Status operand_line_up(Graph *graph, const Stage *stage, Site site, bool prefers_lanes, Node **node) {
    return node_line_up(&graph->scope, node, stage->operands[0], (LaneRule){stage->axes, prefers_lanes},
                        site);
}

// Leaves *node as it is if the stage has no such key.
static Status bind_operand(Graph *graph, const Stage *stage, const char *key, bool prefers_lanes,
                           Node **node) {
    const Value *text = value_get(stage->options, key);
    if (!text)
        return STATUS_OK;
    TRY(node_from_text(&graph->scope, stage->owner, text, node));
    return operand_line_up(graph, stage, (Site){stage->owner, text, 0}, prefers_lanes, node);
}

Status operand_bind_weights(Graph *graph, Stage *stage) {
    if (stage->n_operands > stage->n_inputs) // the input took its shape from them
        return STATUS_OK;
    TRY(bind_operand(graph, stage, "weights", true, &stage->operands[stage->n_inputs]));
    stage->n_operands += stage->operands[stage->n_inputs] != NULL;
    return STATUS_OK;
}

void operand_prepare_all(Graph *graph, Stage *stage) {
    Flow *flow = &stage->cuts.flow;
    *flow = (Flow){true, stage->shape.rank, shape_count(&stage->shape)};
    for (int k = 0; k < stage->n_operands + (stage->where != NULL); k++) {
        Node *node = k < stage->n_operands ? stage->operands[k] : stage->where;
        operand_prepare(graph, node);
        *flow = flow_join(*flow, node->flow);
    }
}

Status operand_bind_where(Graph *graph, Stage *stage) {
    TRY(bind_operand(graph, stage, "where", false, &stage->where));
    operand_prepare_all(graph, stage);
    return STATUS_OK;
}

#include "stages/expr/node.h"

Node *node_new(Scope *scope, NodeKind kind, ElemType type, const Shape *shape, Site site) {
    Node *node = NEW(scope->arena, Node);
    *node = (Node){.kind = kind, .type = type, .shape = shape, .site = site};
    node->may_read = kind == NODE_INPUT;
    node->is_constant = kind != NODE_INPUT && kind != NODE_RESULT && kind != NODE_STREAM;
    return node;
}

Node *node_literal(Scope *scope, Scalar number, Site site) {
    static const Shape scalar = {0};
    ElemType type = number.kind == SCALAR_REAL ? TYPE_F64 : number.kind == SCALAR_UINT ? TYPE_U64 : TYPE_I64;
    Node *node = node_new(scope, NODE_LITERAL, type, &scalar, site);
    node->literal = number;
    return node;
}

Flow flow_join(Flow a, Flow b) {
    if (!a.has_stream || !b.has_stream)
        return a.has_stream ? a : b;
    return (Flow){true, (int)min64(a.cut_rank, b.cut_rank), max64(a.widest, b.widest)};
}

// How many leading axes a view leaves as they are.
static int unchanged_axes(const Node *view) {
    const Shape *from = view->in[0]->shape;
    int a = 0;
    while (a < from->rank && view->view->axis[a].from == a && from->extent[a] == view->shape->extent[a] &&
           shape_is_decided(view->shape) && shape_is_decided(from))
        a++;
    return a;
}

void node_attach(Node *node, int k, Node *operand) {
    node->in[k] = operand;
    node->depth = (int)max64(node->depth, operand->depth + 1);
    node->is_constant &= operand->is_constant;
    node->may_read |= operand->may_read;
    node->flow = flow_join(node->flow, operand->flow);
    if (node->kind == NODE_VIEW)
        node->flow.cut_rank = (int)min64(node->flow.cut_rank, unchanged_axes(node));
}

void node_refresh(Node *node) {
    node->may_read = false;
    node->flow = (Flow){0};
    for (int k = 0; k < COUNT_OF(node->in) && node->in[k]; k++)
        node_attach(node, k, node->in[k]);
}

Node *node_filter(Scope *scope, Node *node, Node *condition) {
    if (!condition)
        return node;
    Node *filtered = node_new(scope, NODE_FILTER, node->type, node->shape, node->site);
    filtered->units = node->units;
    filtered->reduction = node->reduction;
    node_attach(filtered, 0, node);
    node_attach(filtered, 1, condition);
    return filtered;
}

bool node_is_subscript(const Node *node) {
    bool has_fixed_axis = false;
    for (int a = 0; node->kind == NODE_VIEW && a < node->view->rank; a++)
        has_fixed_axis |= node->view->axis[a].from == FIXED_AXIS;
    return has_fixed_axis;
}

bool node_repeats(const Node *node) {
    return (node->kind == NODE_VIEW || node->kind == NODE_TAKE) && !node_is_subscript(node) &&
           (shape_count(node->shape) > shape_count(node->in[0]->shape) || !shape_is_decided(node->shape));
}

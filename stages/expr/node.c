#include "stages/expr/node.h"

Node *node_new(Scope *scope, NodeKind kind, ElemType type, const Shape *shape, Site site) {
    Node *node = NEW(scope->arena, Node);
    *node = (Node){.kind = kind, .type = type, .shape = shape, .site = site};
    node->may_read = kind == NODE_INPUT || kind == NODE_PICKED;
    bool is_data = node->may_read || kind == NODE_RESULT || kind == NODE_STREAM;
    node->is_constant = !is_data && kind != NODE_INDEX && kind != NODE_SIZE;
    return node;
}

Node *node_literal(Scope *scope, Scalar number, Site site) {
    static const Shape scalar = {0};
    ElemType type = number.kind == SCALAR_REAL ? TYPE_F64 : number.kind == SCALAR_UINT ? TYPE_U64 : TYPE_I64;
    Node *node = node_new(scope, NODE_LITERAL, type, &scalar, site);
    node->literal = number;
    return node;
}

Node *node_input(Scope *scope, const InputInfo *input, Site site) {
    Node *node = table_get(&scope->inputs, &input, sizeof(const InputInfo *));
    if (node)
        return node;
    node = node_new(scope, NODE_INPUT, input->type, &input->shape, site);
    node->input = input;
    node->units = input->units;
    table_put(scope->arena, &scope->inputs, &input, sizeof(const InputInfo *), node);
    if (input->units && input->calendar)
        table_put(scope->arena, &scope->calendars, &input->units, sizeof input->units,
                  (void *)input->calendar);
    return node;
}

Node *node_picked(Scope *scope, const Picked *picked, const Shape *shape, Site site) {
    Node *node = node_new(scope, NODE_PICKED, picked->input->type,
                          arena_copy(scope->arena, shape, sizeof *shape), site);
    node->picked = arena_copy(scope->arena, picked, sizeof *picked);
    return node;
}

Node *node_size(Scope *scope, const Shape *sizes, Site site) {
    static const Shape scalar = {0};
    Node *node = node_new(scope, NODE_SIZE, TYPE_I64, &scalar, site);
    node->sizes = arena_copy(scope->arena, sizes, sizeof *sizes);
    return node;
}

Node *node_take(Scope *scope, Node *rows, Node *table, const Take *take, Site site) {
    Node *node = node_new(scope, NODE_TAKE, table->type, rows->shape, site);
    node->take = take;
    node->lineage = take->lineage;
    node->units = table->units;
    node_attach(node, 0, rows);
    node_attach(node, 1, table);
    return node;
}

Flow flow_join(Flow a, Flow b) {
    if (!a.has_stream || !b.has_stream)
        return a.has_stream ? a : b;
    return (Flow){true, (int)min64(a.cut_rank, b.cut_rank), max64(a.widest, b.widest)};
}

static bool rows_are_decided(const Shape *shape) {
    bool are_decided = true;
    for (int a = 1; a < shape->rank; a++)
        are_decided &= shape->extent[a] >= 0;
    return are_decided;
}

// How many leading axes of a view a stream can follow: those that it leaves as they are, or takes a range of.
// With a step, a tile has several of the stream's rows for each of its own, so it must hold them whole.
static int followed_axes(const Node *view) {
    const Shape *from = view->in[0]->shape;
    int a = 0;
    while (a < from->rank && view->view->axis[a].from == a &&
           (from->extent[a] == view->shape->extent[a] || (view->sliced >> a & 1 && from->extent[a] >= 0)) &&
           rows_are_decided(view->shape) && rows_are_decided(from))
        if (view->view->axis[a++].step != 1)
            break;
    return a;
}

void node_attach(Node *node, int k, Node *operand) {
    node->in[k] = operand;
    node->depth = (int)max64(node->depth, operand->depth + 1);
    node->is_constant &= operand->is_constant;
    node->may_read |= operand->may_read;
    node->flow = flow_join(node->flow, operand->flow);
    if (node->kind == NODE_VIEW)
        node->flow.cut_rank = (int)min64(node->flow.cut_rank, followed_axes(node));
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
    return has_fixed_axis || node->sliced;
}

bool node_repeats(const Node *node) {
    return node->kind == NODE_VIEW && !node_is_subscript(node) &&
           (shape_count(node->shape) > shape_count(node->in[0]->shape) || !shape_is_decided(node->shape));
}

uint32_t node_varying_axes(const Node *node) {
    uint32_t axes = 0;
    for (int k = 0; node->kind == NODE_MAP && node->op == MAP_NEST && k < 2; k++)
        axes |= node_varying_axes(node->in[k]);
    for (int a = 0; node->kind == NODE_VIEW && a < node->view->rank; a++)
        if (node->view->axis[a].from != FIXED_AXIS && node->in[0]->shape->extent[a] != 1)
            axes |= (uint32_t)1 << node->view->axis[a].from;
    for (int a = 0;
         node->kind != NODE_VIEW && (node->kind != NODE_MAP || node->op != MAP_NEST) && a < node->shape->rank;
         a++)
        axes |= (uint32_t)(node->shape->extent[a] != 1) << a;
    return axes;
}

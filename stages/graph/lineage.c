#include "stages/graph/lineage.h"

// A walk over what an axis runs along: depth first, and first operands first.
typedef struct {
    Scope *scope;
    Arena *arena;
    int64_t extent;
    int number;
    VECTOR(NodeAxis) stack;
} Walk;

static Walk walk_from(Scope *scope, Arena *arena, NodeAxis start, int64_t extent) {
    Walk walk = {scope, arena, extent, scope_begin_walk(scope)};
    PUSH(arena, walk.stack, start);
    return walk;
}

static const Result *result_of(const Node *node) {
    return node->kind == NODE_RESULT || node->kind == NODE_STREAM ? node->result : NULL;
}

static void push_sources(Walk *walk, Node *node, int axis) {
    if (result_of(node)) {
        if (node->result->lineage)
            PUSH(walk->arena, walk->stack, node->result->lineage[axis]);
    } else if (node->kind == NODE_TAKE) {
        PUSH(walk->arena, walk->stack, node->take->lineage[axis]);
    } else if (node->kind == NODE_INDEX) {
        PUSH(walk->arena, walk->stack, node->along);
    } else if (node->kind == NODE_VIEW) {
        for (int a = 0; a < node->view->rank; a++)
            if (node->view->axis[a].from == axis)
                PUSH(walk->arena, walk->stack, (NodeAxis){node->in[0], a});
    } else {
        for (int k = COUNT_OF(node->in) - 1; k >= 0; k--)
            PUSH(walk->arena, walk->stack, (NodeAxis){node->in[k], axis});
    }
}

static bool walk_on(Walk *walk, NodeAxis *at) {
    while (walk->stack.count) {
        *at = walk->stack.items[--walk->stack.count];
        // An axis of one element that was broadcast says nothing of the longer one.
        if (!at->node || at->node->visit == walk->number ||
            scope_shape(walk->scope, at->node->shape).extent[at->axis] != walk->extent)
            continue;
        at->node->visit = walk->number;
        push_sources(walk, at->node, at->axis);
        return true;
    }
    return false;
}

static const Result *scale_of(const Result *result, int axis) {
    return result && result->scales ? result->scales[axis] : NULL;
}

const void *lineage_trace(Graph *graph, const Result *result, int axis, AxisTaker take, void *context,
                          const Result **scale) {
    Arena arena = {0};
    const void *taken = NULL;
    NodeAxis at = result->lineage ? result->lineage[axis] : (NodeAxis){0};
    Walk walk = walk_from(&graph->scope, &arena, at, result->shape.extent[axis]);
    *scale = scale_of(result, axis);
    while (!taken && !*scale && walk_on(&walk, &at)) {
        const Node *node = at.node;
        // Keys label what is made from their groups. A histogram's bins label only the histogram.
        const Result *own = scale_of(result_of(node), at.axis);
        *scale = own && own->is_key ? own : NULL;
        for (int a = 0; node->kind == NODE_INPUT && a < node->input->source->shape.rank; a++)
            if (node->input->view.axis[a].from == at.axis)
                taken = take(context, node->input, a);
    }
    arena_free(&arena);
    return taken;
}

// Where an axis begins: in an input, in keys or edges, or in the stage that made it.
typedef struct {
    const void *owner; // NULL if it does not begin at this node
    int64_t axis;
} Origin;

static Origin origin_at(NodeAxis at) {
    const Result *result = result_of(at.node);
    if (scale_of(result, at.axis))
        return (Origin){scale_of(result, at.axis)};
    if (result && !(result->lineage && result->lineage[at.axis].node))
        return (Origin){result->stage, at.axis};
    return (Origin){at.node->kind == NODE_INPUT ? at.node->input : NULL, at.axis};
}

int lineage_find_axis(Scope *scope, Node *node, int axis, Node *among) {
    Arena arena = {0};
    Table origins = {0};
    NodeAxis at;
    int64_t extent = scope_shape(scope, node->shape).extent[axis];
    for (Walk walk = walk_from(scope, &arena, (NodeAxis){node, axis}, extent); walk_on(&walk, &at);) {
        Origin origin = origin_at(at);
        if (origin.owner)
            table_put(&arena, &origins, &origin, sizeof origin, at.node);
    }
    int found = -1, n_found = 0;
    for (int a = 0; a < among->shape->rank; a++)
        for (Walk walk = walk_from(scope, &arena, (NodeAxis){among, a}, extent);
             found < a && walk_on(&walk, &at);) {
            Origin origin = origin_at(at);
            if (table_get(&origins, &origin, sizeof origin))
                found = a, n_found++;
        }
    arena_free(&arena);
    return n_found == 1 ? found : -1;
}

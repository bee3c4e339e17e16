#include "stages/graph/lineage.h"

#include "stages/expr/axes.h"

typedef struct {
    NodeAxis at;
    int64_t start, step; // these three as in a Descent
    Picking picking;
    const Ranges *ranges;
} Link;

// The axes that one runs along directly, first operands first.
typedef struct {
    int count;
    Link items[4];
} Links;

static const Result *result_of(const Node *node) {
    return node->kind == NODE_RESULT || node->kind == NODE_STREAM ? node->result : NULL;
}

static int64_t extent_of(const Scope *scope, NodeAxis at) {
    int64_t extent = at.node->shape->extent[at.axis];
    return extent < 0 ? scope_shape(scope, at.node->shape).extent[at.axis] : extent;
}

static void link_whole(const Scope *scope, NodeAxis from, NodeAxis to, Links *links) {
    if (to.node && extent_of(scope, to) == extent_of(scope, from))
        links->items[links->count++] = (Link){to, 0, 1};
}

// An axis of one element that is broadcast says nothing of the longer one.
static void link_through_view(const Scope *scope, NodeAxis from, Links *links) {
    View view;
    bool is_sound = node_resolve_view(scope, from.node, &view) == STATUS_OK;
    for (int a = 0; is_sound && a < view.rank; a++)
        if (view.axis[a].from == from.axis)
            links->items[links->count++] =
                (Link){{from.node->in[0], a}, view.axis[a].start, view.axis[a].step};
}

static Links links_of(const Scope *scope, NodeAxis from) {
    const Node *node = from.node;
    const Result *result = result_of(node);
    Links links = {0};
    if (result && result->lineage)
        link_whole(scope, from, result->lineage[from.axis], &links);
    if (node->kind == NODE_PICKED && node->picked->among.node)
        links.items[links.count++] = (Link){node->picked->among, 0, 1, node->picked->picking};
    if (node->kind == NODE_VIEW)
        link_through_view(scope, from, &links);
    for (int k = 0; !result && node->kind != NODE_VIEW && node->kind != NODE_TAKE && k < COUNT_OF(node->in);
         k++)
        link_whole(scope, from, (NodeAxis){node->in[k], from.axis}, &links);
    if (node->lineage)
        link_whole(scope, from, node->lineage[from.axis], &links);
    return links;
}

static const Result *scale_of(const Result *result, int axis) {
    return result && result->scales ? result->scales[axis] : NULL;
}

// Keys label what is made from their groups. A histogram's bins label only the histogram.
static const Result *keys_of(const Result *result, int axis) {
    const Result *scale = scale_of(result, axis);
    return scale && (scale->is_key || scale->spacing == NO_EDGES) ? scale : NULL;
}

const char *lineage_name(Scope *scope, const Result *result, int axis) {
    const Stage *stage = result->stage;
    if (keys_of(result, axis))
        return keys_of(result, axis)->axis_name;
    if (result->scales && stage->groups.has_blocks && axis < stage->shape.rank)
        return axis_name(scope, stage->operands[0], axis);
    NodeAxis along = result->lineage ? result->lineage[axis] : (NodeAxis){0};
    return along.node ? axis_name(scope, along.node, along.axis) : NULL;
}

void lineage_name_axes(Scope *scope, Node *node, const char **names) {
    for (int a = 0; a < node->shape->rank; a++) {
        names[a] = node->kind == NODE_INPUT ? node->input->axis_names[a]
                   : result_of(node)        ? lineage_name(scope, node->result, a)
                                            : NULL;
        Links links = links_of(scope, (NodeAxis){node, a});
        for (int k = 0; !names[a] && k < links.count; k++)
            names[a] = axis_name(scope, links.items[k].at.node, links.items[k].at.axis);
    }
}

// A walk over all that an axis runs along: depth first.
typedef struct {
    Scope *scope;
    Arena *arena;
    int number;
    VECTOR(Link) stack;
} Walk;

static Walk walk_from(Scope *scope, Arena *arena, NodeAxis start) {
    Walk walk = {scope, arena, scope_begin_walk(scope)};
    PUSH(arena, walk.stack, (Link){start, 0, 1});
    return walk;
}

static bool lead_on(Link *link, const Link *next) {
    link->at = next->at;
    if (link->picking.count) {
        picking_scale(&link->picking, next->start, next->step);
    } else {
        link->start = next->start + next->step * link->start;
        link->step = size_mul(next->step, link->step);
    }
    return picking_append(&link->picking, &next->picking);
}

static bool walk_on(Walk *walk, Link *link) {
    while (walk->stack.count) {
        *link = walk->stack.items[--walk->stack.count];
        if (!link->at.node || link->at.node->visit == walk->number)
            continue;
        link->at.node->visit = walk->number;
        Links next = links_of(walk->scope, link->at);
        while (next.count--) {
            Link further = *link;
            const Link *step = &next.items[next.count];
            Node *node = link->at.node;
            if (step->picking.count || (step->at.node == node->in[0] && node->sliced >> step->at.axis & 1))
                further.ranges = arena_copy(walk->scope->arena,
                                            &(Ranges){{node, step->at.axis}, link->ranges}, sizeof(Ranges));
            if (lead_on(&further, step))
                PUSH(walk->arena, walk->stack, further);
        }
        return true;
    }
    return false;
}

const void *lineage_trace_node(Graph *graph, NodeAxis from, AxisTaker take, void *context, Descent *descent,
                               const Ranges **ranges) {
    Arena arena = {0};
    const void *taken = NULL;
    Walk walk = walk_from(&graph->scope, &arena, from);
    Link link;
    *descent = (Descent){NULL, 0, 1};
    while (!taken && !descent->scale && walk_on(&walk, &link)) {
        const Node *node = link.at.node;
        const Result *keys = keys_of(result_of(node), link.at.axis);
        for (int a = 0; node->kind == NODE_INPUT && a < node->input->source->shape.rank; a++)
            if (node->input->view.axis[a].from == link.at.axis)
                taken = take(context, node->input, a);
        if (taken || keys)
            *descent = (Descent){keys, link.start, link.step, link.picking};
        if (ranges)
            *ranges = link.ranges;
    }
    arena_free(&arena);
    return taken;
}

const void *lineage_trace(Graph *graph, const Result *result, int axis, AxisTaker take, void *context,
                          Descent *descent) {
    NodeAxis from = result->lineage ? result->lineage[axis] : (NodeAxis){0};
    *descent = (Descent){scale_of(result, axis), 0, 1};
    return descent->scale || !from.node || extent_of(&graph->scope, from) != result->shape.extent[axis]
               ? NULL
               : lineage_trace_node(graph, from, take, context, descent, NULL);
}

// Where an axis begins: in an input, in keys or edges, or in the stage that made it; and the part of that.
typedef struct {
    const void *owner; // NULL if it does not begin at this node
    int64_t axis, start, step;
} Origin;

static Origin origin_at(Link link) {
    NodeAxis at = link.at;
    const Result *result = result_of(at.node);
    if (link.picking.count)
        return (Origin){0};
    if (scale_of(result, at.axis))
        return (Origin){scale_of(result, at.axis), 0, link.start, link.step};
    if (result && !(result->lineage && result->lineage[at.axis].node))
        return (Origin){result->stage, at.axis, link.start, link.step};
    return (Origin){at.node->kind == NODE_INPUT ? at.node->input : NULL, at.axis, link.start, link.step};
}

int lineage_find_axis(Scope *scope, Node *node, int axis, Node *among) {
    assert(node);
    Arena arena = {0};
    Table origins = {0};
    Link link;
    for (Walk walk = walk_from(scope, &arena, (NodeAxis){node, axis}); walk_on(&walk, &link);) {
        Origin origin = origin_at(link);
        if (origin.owner)
            table_put(&arena, &origins, &origin, sizeof origin, link.at.node);
    }
    int found = -1, n_found = 0;
    for (int a = 0; a < among->shape->rank; a++) {
        if (extent_of(scope, (NodeAxis){among, a}) != extent_of(scope, (NodeAxis){node, axis}))
            continue;
        for (Walk walk = walk_from(scope, &arena, (NodeAxis){among, a});
             found < a && walk_on(&walk, &link);) {
            Origin origin = origin_at(link);
            if (table_get(&origins, &origin, sizeof origin))
                found = a, n_found++;
        }
    }
    arena_free(&arena);
    return n_found == 1 ? found : -1;
}

// Lines operands up with one another.
#include "stages/expr/node.h"

static uint32_t all_axes(int rank) {
    return (uint32_t)(((uint64_t)1 << rank) - 1);
}

// The axes of an array of `rank` that a node runs along: those that it remembers, or else the last ones.
static uint32_t axes_within(const Node *node, int rank) {
    Reduction own = node->reduction;
    int more = rank - own.source_rank;
    if (own.source_rank && (more == 0 || (more > 0 && own.is_coordinate)))
        return (all_axes(own.source_rank) & ~own.dropped) << more;
    return all_axes(rank) & ~all_axes(rank - node->shape->rank);
}

// Which axis of the target the node's axis `a` lines up with. The target has the axes that `target` keeps.
static int lined_up(const Node *node, int a, Reduction target) {
    uint32_t kept = all_axes(target.source_rank) & ~target.dropped,
             own = axes_within(node, target.source_rank);
    if (own & ~kept)
        return a + __builtin_popcount(kept) - node->shape->rank;
    while (a--)
        own &= own - 1;
    return __builtin_popcount(kept & ((own & -own) - 1));
}

static Status broadcast(Scope *scope, Node **node, const Shape *shape, Reduction target, Site site) {
    static const View no_axes = {0};
    const Shape *from = (*node)->shape;
    if (shape_equal(from, shape))
        return STATUS_OK;
    if (from->rank > shape->rank)
        return FAIL_IN(STATUS_INPUT, site, "shape %s does not broadcast to %s", shape_text(from).text,
                       shape_text(shape).text);
    View *view = from->rank ? NEW(scope->arena, View) : NULL;
    for (int a = 0; view && a < from->rank; a++)
        view->axis[view->rank++] = (AxisMap){lined_up(*node, a, target), 0, 1};
    return node_view(scope, *node, shape, view ? view : &no_axes, site, node);
}

// An array of lower rank than a coordinate's source has that one's last axes.
static Reduction target_for(const Node *node, int rank) {
    int source_rank = node->reduction.is_coordinate ? (int)max64(rank, node->reduction.source_rank) : rank;
    return (Reduction){source_rank, all_axes(source_rank - rank)};
}

Status node_broadcast_to(Scope *scope, Node **node, const Shape *shape, Site site) {
    return broadcast(scope, node, shape, target_for(*node, shape->rank), site);
}

bool node_follow_axes(Scope *scope, Node **node, Node *like, Site site) {
    View view = {(*node)->shape->rank};
    if (!(*node)->reduction.is_coordinate || view.rank >= like->shape->rank)
        return false;
    for (int a = 0; a < view.rank; a++) {
        view.axis[a] = (AxisMap){scope->find_axis(scope, *node, a, like), 0, 1};
        if (view.axis[a].from <= (a ? view.axis[a - 1].from : -1))
            return false;
    }
    Status status =
        node_view(scope, *node, like->shape, arena_copy(scope->arena, &view, sizeof view), site, node);
    assert(status == STATUS_OK); // an axis has one length
    (void)status;
    (*node)->reduction = like->reduction;
    return true;
}

Status node_broadcast_like(Scope *scope, Node **node, const Node *like, Site site) {
    Reduction own = (*node)->reduction;
    return own.is_coordinate && own.source_rank == like->reduction.source_rank
               ? broadcast(scope, node, like->shape, like->reduction, site)
               : node_broadcast_to(scope, node, like->shape, site);
}

// With coordinates among them, the operands together span the axes that any runs along. A plain array of the
// shape that the coordinates span has their axes. Gives a source_rank of 0 if there are no coordinates to go
// by.
static Reduction span_of_coordinates(Node *const *nodes, int count) {
    int rank = 0;
    uint32_t axes = 0;
    const Shape *spanned = NULL;
    for (int k = 0; k < count; k++)
        if (nodes[k]->reduction.is_coordinate && nodes[k]->reduction.source_rank > rank)
            rank = nodes[k]->reduction.source_rank, spanned = nodes[k]->shape;
    for (int k = 0; k < count; k++) {
        if (nodes[k]->shape->rank > rank)
            return (Reduction){0};
        if (rank && (nodes[k]->reduction.source_rank == rank || !shape_equal(nodes[k]->shape, spanned)))
            axes |= axes_within(nodes[k], rank);
    }
    return (Reduction){rank, all_axes(rank) & ~axes, true};
}

// The reduction that the operands of the full rank agree on, if they do.
static Reduction common_reduction(Node *const *nodes, int count, int rank) {
    Reduction common = {0};
    for (int k = 0; k < count; k++) {
        Reduction own = nodes[k]->reduction;
        if (nodes[k]->shape->rank != rank || !own.source_rank)
            continue;
        if (common.source_rank && (own.source_rank != common.source_rank || own.dropped != common.dropped))
            return (Reduction){0};
        common = own;
    }
    return common;
}

Status node_broadcast_together(Scope *scope, Node **nodes, int count, Site site, Reduction *reduction) {
    const Shape *widest = nodes[0]->shape;
    for (int k = 1; k < count; k++)
        widest = nodes[k]->shape->rank > widest->rank ? nodes[k]->shape : widest;
    for (int k = 0; k < count; k++)
        for (int other = 0; other < count; other++)
            if (nodes[other]->shape->rank == widest->rank)
                node_follow_axes(scope, &nodes[k], nodes[other], site);
    Shape shape = *widest;
    Reduction target = span_of_coordinates(nodes, count);
    if (target.source_rank) {
        shape.rank = target.source_rank - __builtin_popcount(target.dropped);
        for (int a = 0; a < shape.rank; a++)
            shape.extent[a] = 1;
    } else {
        target = (Reduction){shape.rank};
    }
    for (int k = 0; k < count; k++)
        for (int a = 0; a < nodes[k]->shape->rank; a++) {
            int64_t own = nodes[k]->shape->extent[a], *common = &shape.extent[lined_up(nodes[k], a, target)];
            if (own == *common || own == 1)
                continue;
            if (own >= 0 && *common >= 0 && *common != 1)
                return FAIL_IN(STATUS_INPUT, site, "shapes %s and %s do not broadcast together%s",
                               shape_text(&shape).text, shape_text(nodes[k]->shape).text,
                               subscript_hint(&shape, nodes[k]->shape).text);
            *common = own >= 0 || *common == 1 ? own
                      : *common >= 0           ? *common
                                               : scope_join_sizes(scope, own, *common);
        }
    if (shape_count(&shape) == INT64_MAX)
        return FAIL_IN(STATUS_INPUT, site, "shape %s has more than 2^63 elements", shape_text(&shape).text);
    *reduction = target.is_coordinate ? target : common_reduction(nodes, count, shape.rank);
    const Shape *common =
        shape_equal(&shape, widest) ? widest : arena_copy(scope->arena, &shape, sizeof shape);
    for (int k = 0; k < count; k++)
        TRY(broadcast(scope, &nodes[k], common, target, site));
    return STATUS_OK;
}

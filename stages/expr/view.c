// Views, and the subscripts that make them.
#include <inttypes.h>
#include <string.h>

#include "stages/expr/node.h"

Phrase subscript_hint(const Shape *a, const Shape *b) {
    const Shape *shorter = a->rank < b->rank ? a : b, *longer = a->rank < b->rank ? b : a;
    for (int first = 0; first + shorter->rank < longer->rank; first++) {
        if (memcmp(shorter->extent, longer->extent + first, (size_t)shorter->rank * sizeof *a->extent) != 0)
            continue;
        Phrase subscript = phrase(":");
        for (int k = 1; k < longer->rank - first; k++)
            subscript = phrase("%s, %s", subscript.text, k < shorter->rank ? ":" : "None");
        return phrase("; to line %s up from axis %d, write [%s] after it", shape_text(shorter).text, first,
                      subscript.text);
    }
    return phrase("%s", "");
}

Status node_resolve_view(const Scope *scope, const Node *node, View *view) {
    Shape from = scope_shape(scope, node->in[0]->shape), to = scope_shape(scope, node->shape);
    *view = *node->view;
    for (int a = 0; a < from.rank; a++) {
        AxisMap *map = &view->axis[a];
        int64_t extent = from.extent[a];
        if (map->from == FIXED_AXIS && extent >= 0) {
            if (map->start < -extent || map->start >= extent)
                return FAIL_IN(STATUS_INPUT, node->site,
                               "index %" PRId64 " is out of range for axis %d of shape %s", map->start, a,
                               shape_text(&from).text);
            map->start += map->start < 0 ? extent : 0;
        } else if (map->from != FIXED_AXIS && extent >= 0 && to.extent[map->from] != extent) {
            if (extent == 1)
                *map = (AxisMap){FIXED_AXIS, 0, 1};
            else if (to.extent[map->from] >= 0)
                return FAIL_IN(STATUS_INPUT, node->site, "shape %s does not broadcast to %s%s",
                               shape_text(&from).text, shape_text(&to).text, subscript_hint(&from, &to).text);
        }
    }
    return STATUS_OK;
}

Status node_view(Scope *scope, Node *child, const Shape *shape, const View *view, Site site, Node **result) {
    Node *node = *result = node_new(scope, NODE_VIEW, child->type, shape, site);
    node->view = view;
    node->units = child->units;
    node_attach(node, 0, child);
    View resolved;
    return node_resolve_view(scope, node, &resolved);
}

Status node_subscript(Scope *scope, Node *node, const Index *indices, int n_indices, Site site,
                      Node **result) {
    const Shape *from = node->shape;
    Shape *shape = NEW(scope->arena, Shape);
    View *view = NEW(scope->arena, View);
    for (int k = 0; k < n_indices || view->rank < from->rank; k++) {
        Index index = k < n_indices ? indices[k] : (Index){.kind = INDEX_ALL};
        if (index.kind != INDEX_NEW_AXIS && view->rank == from->rank)
            return FAIL_IN(STATUS_INPUT, site, "too many subscripts for shape %s", shape_text(from).text);
        if (index.kind == INDEX_AT) {
            view->axis[view->rank++] = (AxisMap){FIXED_AXIS, index.at, 1};
            continue;
        }
        if (shape->rank == MAX_RANK)
            return FAIL_IN(STATUS_INPUT, site, "an array may have at most %d axes", MAX_RANK);
        shape->extent[shape->rank++] = index.kind == INDEX_ALL ? from->extent[view->rank] : 1;
        if (index.kind == INDEX_ALL)
            view->axis[view->rank++] = (AxisMap){shape->rank - 1, 0, 1};
    }
    if (view->rank < shape->rank || !shape_equal(shape, from) ||
        memcmp(view, (View[]){view_identity(from->rank)}, sizeof *view) != 0)
        return node_view(scope, node, shape, view, site, result);
    *result =
        arena_copy(scope->arena, node, sizeof *node); // x[:] is x, but no longer lines up as a reduced result
    (*result)->reduction = (Reduction){0};
    return STATUS_OK;
}

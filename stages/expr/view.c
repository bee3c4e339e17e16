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
        if (node->sliced >> a & 1) { // a step that is never taken could overflow
            int64_t count = to.extent[map->from];
            *map = (AxisMap){map->from, count > 0 ? slice_position(map->start, extent) : 0,
                             count > 1 ? map->step : 1};
        } else if (map->from == FIXED_AXIS && extent >= 0) {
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

static Status new_view(Scope *scope, Node *child, const Shape *shape, const View *view, uint32_t sliced,
                       Site site, Node **result) {
    Node *node = *result = node_new(scope, NODE_VIEW, child->type, shape, site);
    node->view = view;
    node->sliced = sliced;
    node->units = child->units;
    node_attach(node, 0, child);
    View resolved;
    return node_resolve_view(scope, node, &resolved);
}

Status node_view(Scope *scope, Node *child, const Shape *shape, const View *view, Site site, Node **result) {
    return new_view(scope, child, shape, view, 0, site, result);
}

Status node_slice_like(Scope *scope, Node *node, NodeAxis taken, Site site, Node **result) {
    AxisMap map = taken.node->view->axis[taken.axis];
    Shape shape = {1, {taken.node->shape->extent[map.from]}};
    View view = {1, {{0, map.start, map.step}}};
    return new_view(scope, node, arena_copy(scope->arena, &shape, sizeof shape),
                    arena_copy(scope->arena, &view, sizeof view), 1, site, result);
}

Status node_subscript(Scope *scope, Node *node, const SliceItem *indices, int n_indices, Site site,
                      Node **result) {
    const Shape *from = node->shape;
    Shape *shape = NEW(scope->arena, Shape);
    View *view = NEW(scope->arena, View);
    uint32_t sliced = 0;
    Slice slice;
    if (!slice_spell_out(indices, n_indices, from->rank, &slice))
        return FAIL_IN(STATUS_INPUT, site, "too many subscripts for shape %s", shape_text(from).text);
    for (const SliceItem *index = slice.items; index < slice.items + slice.count; index++) {
        if (index->kind == SLICE_INDEX) {
            view->axis[view->rank++] = (AxisMap){FIXED_AXIS, index->start, 1};
            continue;
        }
        if (shape->rank == MAX_RANK)
            return FAIL_IN(STATUS_INPUT, site, "an array may have at most %d axes", MAX_RANK);
        int64_t *extent = &shape->extent[shape->rank++];
        *extent = index->kind == SLICE_RANGE ? scope_count_range(scope, from->extent[view->rank], *index) : 1;
        if (index->kind == SLICE_NEW_AXIS)
            continue;
        bool is_whole = *extent == from->extent[view->rank];
        sliced |= (uint32_t)!is_whole << view->rank;
        view->axis[view->rank++] =
            (AxisMap){shape->rank - 1, is_whole ? 0 : index->start, is_whole ? 1 : index->step};
    }
    if (view->rank < shape->rank || !shape_equal(shape, from) ||
        memcmp(view, (View[]){view_identity(from->rank)}, sizeof *view) != 0)
        return new_view(scope, node, shape, view, sliced, site, result);
    *result =
        arena_copy(scope->arena, node, sizeof *node); // x[:] is x, but no longer lines up as a reduced result
    (*result)->reduction = (Reduction){0};
    return STATUS_OK;
}

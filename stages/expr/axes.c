#include "stages/expr/axes.h"

#include <inttypes.h>
#include <string.h>

const char *axis_name(Scope *scope, Node *node, int axis) {
    if (!node->axis_names) {
        const char **names = NEW_ARRAY(scope->arena, const char *, node->shape->rank);
        scope->name_axes(scope, node, names);
        node->axis_names = names;
    }
    return node->axis_names[axis];
}

static int count_named(Scope *scope, Node *node, const char *name, int *last) {
    int count = 0;
    for (int a = 0; name && a < node->shape->rank; a++) {
        const char *own = axis_name(scope, node, a);
        if (own && strcmp(own, name) == 0)
            *last = a, count++;
    }
    return count;
}

int axis_named(Scope *scope, Node *node, const char *name) {
    int axis = -1;
    return count_named(scope, node, name, &axis) == 1 ? axis : -1;
}

Phrase axes_text(Scope *scope, Node *node) {
    Phrase all = phrase("(");
    for (int a = 0; a < node->shape->rank; a++) {
        const char *name = axis_name(scope, node, a);
        all = phrase("%s%s%.40s", all.text, a ? ", " : "", name ? name : phrase("%d", a).text);
    }
    return phrase("%s)", all.text);
}

NodeAxis *axes_of(Scope *scope, Node *node, uint32_t axes) {
    NodeAxis *chosen = NEW_ARRAY(scope->arena, NodeAxis, node->shape->rank);
    for (int a = 0, count = 0; a < node->shape->rank; a++)
        if (axes >> a & 1)
            chosen[count++] = (NodeAxis){node, a};
    return chosen;
}

static Status no_such_axis(Scope *scope, Node *node, const char *name) {
    Suggestion nearest = {.word = name};
    bool has_names = false;
    for (int a = 0; a < node->shape->rank; a++)
        if (axis_name(scope, node, a)) {
            suggestion_offer(&nearest, axis_name(scope, node, a));
            has_names = true;
        }
    return has_names
               ? FAIL(STATUS_INPUT, "there is no axis \"%.100s\" among %s%s", name,
                      axes_text(scope, node).text, suggestion_hint(&nearest).text)
               : FAIL(STATUS_INPUT,
                      "there is no axis \"%.100s\": the axes of this array of shape %s have no names; write "
                      "a number, or name them with the input's `dims`",
                      name, shape_text(node->shape).text);
}

Status axis_find(Scope *scope, Node *node, const char *name, int64_t number, int *axis) {
    int rank = node->shape->rank, count = count_named(scope, node, name, axis);
    if (count > 1)
        return FAIL(STATUS_INPUT, "%d of the axes %s are called \"%.100s\"; write a number", count,
                    axes_text(scope, node).text, name);
    if (name)
        return count ? STATUS_OK : no_such_axis(scope, node, name);
    if (number < -rank || number >= rank)
        return FAIL(STATUS_INPUT, "axis %" PRId64 " is out of range for shape %s", number,
                    shape_text(node->shape).text);
    *axis = (int)(number + rank) % rank;
    return STATUS_OK;
}

Status axis_of_argument(Scope *scope, Node *node, const Syntax *argument, int *axis) {
    bool is_name = argument->kind == SYNTAX_NAME && !argument->member;
    if (!is_name && (argument->kind != SYNTAX_NUMBER || argument->number.kind != SCALAR_INT))
        return FAIL_IN(STATUS_CONFIG, argument->site, "this must be the number or the name of an axis");
    return axis_find(scope, node, is_name ? argument->word : NULL, argument->number.i, axis) == STATUS_OK
               ? STATUS_OK
               : FAIL_IN(STATUS_INPUT, argument->site, "%s", failure_text());
}

void node_remember_axis(Scope *scope, Node *node, Node *home, int axis) {
    int rank = home->shape->rank;
    uint32_t own = (uint32_t)1 << axis;
    node->lineage = axes_of(scope, home, own);
    node->reduction = (Reduction){rank, (uint32_t)(((uint64_t)1 << rank) - 1) & ~own, home};
    node->axis_names = NEW(scope->arena, const char *);
    node->axis_names[0] = axis_name(scope, home, axis);
}

Node *node_index(Scope *scope, Node *home, int axis, Site site) {
    Shape shape = {1, {home->shape->extent[axis]}};
    Node *node = node_new(scope, NODE_INDEX, TYPE_I64, arena_copy(scope->arena, &shape, sizeof shape), site);
    node_remember_axis(scope, node, home, axis);
    return node;
}

// The axes of expressions: their names, and the 1-D arrays that remember one.
#pragma once

#include "stages/expr/node.h"

// NULL if the axis has none.
const char *axis_name(Scope *scope, Node *node, int axis);
// The one axis of that name, or -1. `name` may be NULL.
int axis_named(Scope *scope, Node *node, const char *name);
// "(time, lat, 2)": each axis by its name, or else by its number.
Phrase axes_text(Scope *scope, Node *node);
// The node's axes that have a bit in `axes`, in order.
NodeAxis *axes_of(Scope *scope, Node *node, uint32_t axes);

// The axis that a user means by `name`, or if that is NULL by `number`, which may count from the end. Fails
// with STATUS_INPUT, and a message without a place.
MUST_USE Status axis_find(Scope *scope, Node *node, const char *name, int64_t number, int *axis);
// The same for the AXIS argument of a function, which is not bound as an expression.
MUST_USE Status axis_of_argument(Scope *scope, Node *node, const Syntax *argument, int *axis);

// Makes a new 1-D node remember that it runs along an axis of `home`.
void node_remember_axis(Scope *scope, Node *node, Node *home, int axis);
// The positions along an axis of `home`.
Node *node_index(Scope *scope, Node *home, int axis, Site site);

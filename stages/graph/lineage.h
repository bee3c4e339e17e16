// Follows an axis back to where it begins, for its name, its coordinate and its identity.
#pragma once

#include "stages/graph/graph.h"

// How an axis runs along an earlier one: its position i is that one's start + step * i, or where
// `picking` leads from there. A picking here ascends.
typedef struct {
    const Result *scale; // the keys or edges, if it began as an axis of groups or bins
    int64_t start, step;
    Picking picking;
} Descent;

// The subscripts and takes that left out positions on the way, earliest first. Unlike a Descent, they hold
// before the data has decided the axis's length.
typedef struct Ranges {
    NodeAxis taken; // a NODE_VIEW, and the axis of its operand; or the numbers of the rows that were kept
    const struct Ranges *later;
} Ranges;

// Offers each input that the axis runs along, with the axis of its source, until `take` returns something or
// keys are found.
typedef const void *(*AxisTaker)(void *context, const InputInfo *input, int source_axis);
const void *lineage_trace_node(Graph *graph, NodeAxis from, AxisTaker take, void *context, Descent *descent,
                               const Ranges **ranges);
const void *lineage_trace(Graph *graph, const Result *result, int axis, AxisTaker take, void *context,
                          Descent *descent);
// NULL if the axis has no name.
const char *lineage_name(Scope *scope, const Result *result, int axis);

// See Scope.
int lineage_find_axis(Scope *scope, Node *node, int axis, Node *among);
void lineage_name_axes(Scope *scope, Node *node, const char **names);

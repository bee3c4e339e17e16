// Follows an axis of a result back to the inputs, so that their coordinates can be carried over.
#pragma once

#include "stages/graph/graph.h"

// Offers each input that the axis runs along, with the axis of its source, until `take` returns something.
// If the axis is one of groups or bins instead, *scale gets their keys or edges; else NULL.
typedef const void *(*AxisTaker)(void *context, const InputInfo *input, int source_axis);
const void *lineage_trace(Graph *graph, const Result *result, int axis, AxisTaker take, void *context,
                          const Result **scale);

// See Scope.find_axis.
int lineage_find_axis(Scope *scope, Node *node, int axis, Node *among);

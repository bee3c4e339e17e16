// x.NAME and source(x): 1-D arrays that say what each position of an axis stands for.
#pragma once

#include "stages/graph/graph.h"

// The coordinate of the axis of `of` that is called `name`. *node is NULL if there is no such axis. Fails
// with STATUS_INPUT if the axis has no coordinate.
MUST_USE Status coordinate_named(Graph *graph, Node *of, const char *name, Site site, Node **node);
// See Scope.source.
MUST_USE Status coordinate_of_sources(Scope *scope, Node *of, Site site, Node **node);
// See Scope.compare_axes.
void coordinates_compare(Scope *scope, Node *node, int axis, Node *other, int other_axis, Site site);

// Helper stages that keep an expression's elements in memory: all of them, a subscript, or some rows.
#pragma once

#include "stages/graph/graph.h"

// An unnamed stage over the whole of `node`, which must be prepared. It is not yet among the graph's.
Stage *helper_new(Graph *graph, const StageType *type, Node *node);

// Adds a helper with no elements, whose `finish` fills a float64 result of `shape` from the held result
// `from`, its `lookup`. The two have the same units.
Result *helper_derive(Graph *graph, const StageType *type, Result *from, const Shape *shape, Site site);

// Its state is the stage's first result, whose every bit starts as 0 and is set by one tile at most.
extern const Aggregate aggregate_elements;

// Each returns a NODE_RESULT. The nodes must be prepared (stages/graph/operands.h).

Node *materialize(Graph *graph, Node *node);
// Keeps only what the NODE_VIEW `subscript` takes, while its operand goes by whole.
Node *materialize_subscript(Graph *graph, Node *subscript);
// The rows of `table` at the positions `at`, a NODE_RESULT, which together have `shape`. Tiles that hold none
// of them are not read. `site` is that of `at`.
Node *materialize_rows(Graph *graph, Node *table, Node *at, const Shape *shape, Site site);

// Some rows of an expression, as an expression.
#pragma once

#include "stages/graph/graph.h"

// The rows of `table` along `axis` at the positions `at`, of any shape, gathered from memory. The table must
// be prepared.
MUST_USE Status rows_gather(Graph *graph, Node *table, int axis, Node *at, Site site, Node **rows);
// The same along the first axis, where `at` is a NODE_RESULT: the rows are fetched once, and held.
Node *rows_fetch(Graph *graph, Node *table, Node *at, Site site);

// The rows along `axis` that `numbers` names, which comes from picks.h. The expression is rebuilt over just
// those rows of its inputs, so the others are neither read nor computed, and none are held. Only where a row
// depends on its neighbours, as in a scan down the rows, all are computed and the kept ones held.
MUST_USE Status rows_pick(Graph *graph, Node *table, int axis, Node *numbers, Node **rows);

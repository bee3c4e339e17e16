// Helper stages that find which rows of a table a `take` keeps (base/picks.h).
//
// Each gives the int64 numbers of those rows, as a NODE_PICKED that takes no memory.
#pragma once

#include "stages/graph/graph.h"

// The rows at which the expression at `site` is true. Takes with the same condition and number of rows get
// the same length. Fails with STATUS_INPUT unless it has one value for each row.
MUST_USE Status picks_where(Graph *graph, Node *table, Site site, Node **rows);
// The rows at the 1-D positions `at`, which must be prepared. A row that is taken anyway stands in for a
// position that is -1 or missing.
Node *picks_at(Graph *graph, Node *table, Node *at, Site site);
// The same for rows that are known, as `picking` leads to them from an axis of `length`.
Node *picks_numbers(Scope *scope, const Picking *picking, int64_t length, Site site);

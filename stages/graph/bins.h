// Bins, as a histogram's axis or a key has them: from the options to their edges, and to the rule that finds
// a bin.
#pragma once

#include "stages/aggregate/edges.h"
#include "stages/graph/graph.h"
#include "stages/task/work.h"

// Each may be NULL: there are then 100 linear bins from the lowest to the highest finite value.
typedef struct {
    const Value *bins, *range, *spacing, *edges;
} BinOptions;

typedef struct {
    Range range;
    int first_scalar;   // of the stage's two that are the range's ends
    const Value *given; // `edges`, instead
    Location at;        // for messages
} Bins;

// `used` is what an automatic range is taken from, by helper stages in an earlier pass.
MUST_USE Status bins_bind(Graph *graph, Stage *stage, int first_scalar, BinOptions options, Node *used,
                          Bins *bins);
// Adds the result that bins_write_edges fills.
Result *bins_add_edges(Stage *stage, const Bins *bins, const char *name, const char *units);

// For `plan`: fails if constant ends make no edges.
MUST_USE Status bins_check(const Task *task, const Bins *bins);
// For `begin`.
void bins_write_edges(const Task *task, const Bins *bins, const Result *edges);

// The rule for elements of `type`, with its tables on the task's device; and what those take on the host.
MUST_USE Status bins_make_rule(Task *task, const Result *edges, ElemType type, BinRule *rule);
int64_t bins_rule_bytes(const Result *edges, ElemType type);
// Of edges that are written by now; geometric for log spacing.
double bins_center(const Result *edges, int64_t bin);

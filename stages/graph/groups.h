// `by` and `block`: from the options to a stage's Groups, the shape of its results, and `ungroup`.
#pragma once

#include "stages/graph/graph.h"

// With the operands and `where` bound. Blocks get no ids yet, since tiles may be able to hold them whole.
MUST_USE Status groups_bind(Graph *graph, Stage *stage);
// Makes the ids of blocks, and takes the ids' streams into account in how the stage may be cut.
MUST_USE Status groups_use_ids(Graph *graph, Stage *stage);
// Of the stage's shape: true where an element has a group. The stage must have ids.
Node *groups_membership(Graph *graph, const Stage *stage);

// Adds a held result with an element for each lane and group, and then the axes of `own`.
Result *groups_add_result(Graph *graph, Stage *stage, const char *name, ElemType type, const Shape *own);
// Adds the keys and their edges, after the stage's other results.
void groups_add_keys(Graph *graph, Stage *stage);

// Gives each element of the result's stage the value of its lane and group.
MUST_USE Status groups_ungroup(Graph *graph, Result *result, Site site, Node **node);

// For a failure for want of memory: `; the key "x" of stage "s" makes 9 groups...`, or else the stage's name.
Phrase groups_blame(const Graph *graph, const Stage *stage);

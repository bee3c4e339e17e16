// Binds a stage's further operands, and decides what of an expression is kept in memory, before a stage uses
// it. That is:
// - a small input or a formula that is broadcast, so that it is read or computed once and not for every tile;
// - a stream that is used in a way that its tiles cannot follow; of a subscript, only what that takes.
#pragma once

#include "stages/graph/graph.h"

// Broadcasts a node to the stage's shape. For `prefers_lanes`, see LaneRule.
MUST_USE Status operand_line_up(Graph *graph, const Stage *stage, Site site, bool prefers_lanes, Node **node);
// Binds `weights`, if there are any, as one more operand.
MUST_USE Status operand_bind_weights(Graph *graph, Stage *stage);
// Call it once the operands are as they will stay: it prepares them, and sets how the stage may be cut.
void operand_prepare_all(Graph *graph, Stage *stage);
// Binds `where`, and then does the same.
MUST_USE Status operand_bind_where(Graph *graph, Stage *stage);

// Changes nodes in place, so that every expression which shares them sees the change.
void operand_prepare(Graph *graph, Node *node);

// Keeps the small inputs below `node` that are no larger than it, for all their users.
void operand_keep_small_inputs(Graph *graph, Node *node);

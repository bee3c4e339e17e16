// Decides what of an expression is kept in memory, before a stage uses it. That is:
// - a small input or a formula that is broadcast, so that it is read or computed once and not for every tile;
// - a stream that is used in a way that its tiles cannot follow; of a subscript, only what that takes.
#pragma once

#include "stages/graph/graph.h"

// Changes nodes in place, so that every expression which shares them sees the change.
void operand_prepare(Graph *graph, Node *node);

// Keeps the small inputs below `node` that are no larger than it, for all their users.
void operand_keep_small_inputs(Graph *graph, Node *node);

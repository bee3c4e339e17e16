// What binding a reduction takes, whichever aggregate it has.
//
// Where whole lanes fit a tile and the result is large, the reduction keeps no state: each tile's lanes are
// finalized at once, and the results stream on like a formula's.
#pragma once

#include "stages/graph/graph.h"

// Gives the stage its aggregate, and decides whether it streams. `where` must be bound.
void reduction_bind(const Graph *graph, Stage *stage, const Aggregate *aggregate, int variant);

// Adds a result with an element for each lane. The stage's name stands for its OUTPUT_VALUE.
Result *reduction_add_result(Graph *graph, Stage *stage, const char *name, ElemType type, OutputKind output);

// Whether `save` leaves a result out of the file.
bool save_leaves_out(const Stage *stage, bool is_main);

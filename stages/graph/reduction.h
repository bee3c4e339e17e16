// What binding a reduction takes, whichever aggregate it has.
//
// Where whole blocks fit a tile, or whole lanes do and the result is large, the reduction keeps no state:
// each tile's lanes are finalized at once, and the results stream on like a formula's. An aggregate that
// whole lanes save passes gets them wherever they fit a tile, even if its results are held.
#pragma once

#include "stages/graph/graph.h"

// Gives the stage its aggregate and its groups, and decides whether it streams. `where` must be bound,
// and `own_extent` set.
MUST_USE Status reduction_bind(Graph *graph, Stage *stage, const Aggregate *aggregate, int variant);

// Fails unless the results have room for that many more axes.
MUST_USE Status reduction_check_rank(const Stage *stage, int own_rank);

// Adds a result with an element for each lane and group, or with the op's own axis. The first is the
// OUTPUT_VALUE, which the stage's name stands for.
Result *reduction_add_result(Graph *graph, Stage *stage, const char *name, ElemType type, const char *units,
                             OutputKind output);
// Adds `count`, the number of used elements in each.
Result *reduction_add_count(Graph *graph, Stage *stage, OutputKind output);

// Whether `save` leaves a result out of the file.
bool save_leaves_out(const Stage *stage, bool is_main);

// Takes a tile into the stage's aggregate, under the stage's grouping.
#pragma once

#include "stages/aggregate/aggregate.h"

// Adds the scratch that this takes to the task's, once its layout is set.
void aggregate_plan_update(Task *task);

// `in` is usually aggregated_column(work). `ids`, unless NULL, take the place of the tile's own: one for each
// element, each naming an entry from its lane's first on. Where the results stream, the tile's lanes are
// finalized at once into work->out.
MUST_USE Status aggregate_update(Work *work, Column in, const int32_t *ids);

// What the stage's aggregate takes of a tile.
Column aggregated_column(const Work *work);

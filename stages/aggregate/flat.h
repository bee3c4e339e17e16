// What all aggregates with a flat state share.
#pragma once

#include "stages/aggregate/aggregate.h"

// Updates the stage's aggregate with a tile: by lanes, and within each by `ids` unless that is NULL. Where
// the tile holds whole lanes, it finalizes them at once into work->out.
MUST_USE Status aggregate_update(Work *work, const int32_t *ids);

// For Aggregate. The second fills each result that has an `output`, from its `first_entry` on.
MUST_USE Status flat_serialize(Task *task, Stream *stream);
MUST_USE Status flat_finalize(Task *task);

// Finalizes into host memory. `args` has `first`, `count`, `type` and the outputs.
MUST_USE Status flat_finalize_entries(Task *task, FinalizeArgs args);

// What all aggregates with a flat state share.
#pragma once

#include "stages/aggregate/aggregate.h"

// For Aggregate. The second fills each result that has an `output`, from its `first_entry` on.
MUST_USE Status flat_serialize(Task *task, Stream *stream);
MUST_USE Status flat_finalize(Task *task);

// Finalizes into host memory. `args` says which entries, and has `type` and the outputs.
MUST_USE Status flat_finalize_entries(Task *task, FinalizeArgs args);
// Says which entries a result comes from, and that it is the `value`. The stage's first result has the
// others.
FinalizeArgs flat_entries_of(const Task *task, const Result *result);

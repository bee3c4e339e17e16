// Runs a window or a running sum on a tile. The stage's `parameters` are a Running.
//
// A window's sums take in each element, and take it out again once it is `window` positions old. The latest
// rows are a carry for that, so no tile reads another's input. A centred window is a trailing one, in a stage
// that looks ahead.
#pragma once

#include "kernels/window.h"
#include "stages/task/work.h"

typedef struct {
    int variant;    // RUNNING_*; for max and min, RUNNING_COUNT
    int64_t behind; // how many positions before its own a window takes; INT64_MAX for all
    bool exclusive; // a position takes only those before it
    int64_t min_count, ddof;
    enum { NO_EXTREME, WINDOW_MAX, WINDOW_MIN } extreme;
} Running;

// A StageType's `plan` and `process`. Sums take COLUMN_OPERANDS, counts COLUMN_FLAGS, and extremes both.
MUST_USE Status running_plan(Task *task);
MUST_USE Status running_process(Work *work);

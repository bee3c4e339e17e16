// What finished passes have found, on its way to another rank or through a checkpoint. None of it depends on
// the device or on how the work was cut. Each function writes to the stream, or replaces by what it reads.
#pragma once

#include "base/stream.h"
#include "stages/graph/graph.h"

// The sizes that the data has decided.
MUST_USE Status snapshot_sizes(Graph *graph, Stream *stream);
// A stage's outcome and held results, after the sizes. Without `with_final`, the results of a stage that is
// done are left out.
MUST_USE Status snapshot_stage(const Graph *graph, Stage *stage, bool with_final, Budget *budget,
                               Stream *stream);

// How much room a result file takes beyond the stages' own datasets.
#pragma once

#include "pipeline/read/inputs.h"
#include "stages/graph/graph.h"

// Of what viewers.h adds: the scales, and each histogram's UHI copy. Those of undecided length count as 0.
int64_t size_of_labels(Graph *graph, const Inputs *inputs);

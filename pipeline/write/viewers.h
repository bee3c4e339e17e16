// What lets silx, H5Web, xarray, ncdump and uhi open the results as they are: a dimension scale on
// every axis, NXdata attributes, and a UHI copy of each histogram.
#pragma once

#include "pipeline/read/inputs.h"
#include "stages/graph/graph.h"

// After all datasets of /results exist. Gives false on failure: see objects.h.
bool viewers_write(hid_t file, Graph *graph, const Inputs *inputs);

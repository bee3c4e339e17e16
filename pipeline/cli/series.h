// For `ppipe init`: datasets that are numbered, and so make one input.
#pragma once

#include "pipeline/cli/candidates.h"

// Adds a candidate for each run of datasets whose paths differ only in one number or id, and points those at
// it.
void series_find(Candidates *found);

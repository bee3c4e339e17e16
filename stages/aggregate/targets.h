// From what a pass of a quantile has gathered to narrower targets (brackets.h), and at last to its results.
#pragma once

#include "stages/aggregate/brackets.h"

// All in host memory.
typedef struct {
    const Survey *survey;
    const int64_t *counts;
    const uint64_t *extremes;
    uint64_t *keys;        // the log's, by tag,
    const int32_t *starts; // and where those of each tag start; NULL without a log
} Findings;

// Fills in the results of the entries whose targets are all found. False if some are not.
bool targets_narrow(const Task *task, const Findings *findings);

// Runs one sweep, from setting up its stages to their finished results.
#pragma once

#include "pipeline/plan/plan.h"
#include "pipeline/run/progress.h"
#include "pipeline/write/provenance.h"

// What the sweeps of a run share.
typedef struct {
    Plan *plan;
    Device *device, *host;
    Resources resources;
    Budget budget;
    const char *scratch_folder;
    Progress progress;
    Timings timings;
    double first_read, last_result, commit_start; // moments; 0 until then
} Runner;

MUST_USE Status sweep_run(Runner *runner, const Sweep *sweep);

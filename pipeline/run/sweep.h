// Runs one sweep, from setting up its stages to their finished results.
#pragma once

#include "pipeline/run/checkpoint.h"
#include "pipeline/run/progress.h"
#include "pipeline/write/provenance.h"

// What the sweeps of a run share.
typedef struct {
    Plan *plan;
    Output *output;
    Notes *notes;
    Device *device, *host;
    Resources resources;
    Budget budget;
    Progress progress;
    Checkpoint *checkpoint;
    double checkpoint_seconds, checkpoint_due; // the second is a moment
    Timings timings;
    double first_read, last_result; // moments; 0 until then
} Runner;

// With `resumes`, it starts from the checkpoint.
MUST_USE Status sweep_run(Runner *runner, const Sweep *sweep, bool resumes);

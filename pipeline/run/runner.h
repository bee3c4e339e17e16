// What the sweeps of a run share.
#pragma once

#include "pipeline/run/checkpoint.h"
#include "pipeline/run/progress.h"
#include "pipeline/write/provenance.h"

typedef struct {
    Plan *plan;
    Output *output;
    Notes *notes;
    JobControl *control;
    Device *device, *host;
    Resources resources;
    Budget budget;
    Progress progress;
    Checkpoint *checkpoint;
    double checkpoint_seconds, checkpoint_due; // the second is a moment
    Timings timings;
    double first_read, last_result; // moments; 0 until then
} Runner;

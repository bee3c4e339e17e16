// What the sweeps of a run share.
#pragma once

#include "pipeline/run/checkpoint.h"
#include "pipeline/run/progress.h"
#include "pipeline/write/provenance.h"

// A GPU's buffers, which are slow to get, and so kept from sweep to sweep where there is room.
typedef struct {
    Pool pool;
    char *ring, *batches;
    int64_t ring_bytes, batch_bytes;
} KeptBuffers;

typedef struct {
    Plan *plan;
    Output *output;
    Notes *notes;
    JobControl *control;
    Device *device, *host;
    Resources resources;
    Budget budget;
    KeptBuffers kept;
    Progress progress;
    Checkpoint *checkpoint;
    double checkpoint_seconds, checkpoint_due; // the second is a moment
    Timings timings;
    double first_read, last_result; // moments; 0 until then
} Runner;

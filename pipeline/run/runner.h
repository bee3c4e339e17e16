// What the sweeps of a run share.
#pragma once

#include "pipeline/plan/verdict.h"
#include "pipeline/run/checkpoint.h"
#include "pipeline/run/devices.h"
#include "pipeline/run/progress.h"
#include "pipeline/write/provenance.h"

// A GPU's buffers, which are slow to get, and so kept from sweep to sweep where there is room.
typedef struct {
    Pool pool;
    char *ring, *batches;
    int64_t ring_bytes, batch_bytes;
} KeptBuffers;

// What `device: auto` has found so far: see choice.h.
typedef struct {
    bool is_open;       // the run may change its device
    int ranks_on_gpu;   // as far as can be told before CUDA starts
    Verdict verdict;    // that first moved it; until then, that on the longest outlook
    double cpu_seconds; // of that outlook
    double reached_gpu; // the moment at which a sweep first ran there; or 0
    Phrase hindrance;   // the last reason why a device could not be used
} Choice;

typedef struct {
    Plan *plan;
    Output *output;
    Notes *notes;
    JobControl *control;
    Devices devices;
    Device *device; // the one of them that sweeps now run on
    Choice choice;
    Resources resources;
    Estimate estimate; // for the first device
    Budget budget;
    KeptBuffers kept;
    Progress progress;
    Checkpoint *checkpoint;
    double checkpoint_seconds, checkpoint_due; // the second is a moment
    Timings timings;
    double first_read, last_result; // moments; 0 until then
} Runner;

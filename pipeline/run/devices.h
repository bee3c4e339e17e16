// Opens the devices of a run. Starting CUDA takes a third of a second, so it has a thread of its own.
#pragma once

#include <pthread.h>

#include "base/notes.h"
#include "pipeline/config/config.h"
#include "pipeline/plan/resources.h"

// Zero-initialise it, with `options` set.
typedef struct {
    const RunOptions *options;
    Device *host;
    double gpu_asked; // the moment of devices_start_gpu; 0 until then
    pthread_t thread;
    bool has_thread;
    atomic_bool has_answer;  // the thread has set the next two
    Device *gpu;             // stays NULL if it cannot be opened,
    Phrase failure;          // for this reason
    atomic_bool is_unwanted; // the run has ended
    bool has_tried_nvcomp, has_nvcomp;
    bool is_adopted;
} Devices;

MUST_USE Status devices_open_host(Devices *devices);

// Returns at once. A second call does nothing.
void devices_start_gpu(Devices *devices);
// Takes a while, so it is best done as the GPU starts. A second call does nothing.
void devices_load_nvcomp(Devices *devices);

// Waits for the GPU, and sets what `resources` says of it. Either all ranks get `is_adopted`, or all get
// `failure`.
MUST_USE Status devices_adopt_gpu(Devices *devices, Notes *notes, Resources *resources);

// Waits for a GPU that is still starting.
void devices_close(Devices *devices);

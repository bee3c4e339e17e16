// Opens the devices of a run. Starting CUDA takes a third of a second, so it has a thread of its own.
#pragma once

#include <pthread.h>

#include "pipeline/config/config.h"

typedef struct {
    const RunOptions *options;
    pthread_t thread;
    bool has_thread;
    Device *gpu, *host; // `gpu` stays NULL if it cannot be opened,
    Phrase failure;     // for this reason
} Devices;

void devices_start(Devices *devices, const RunOptions *options);
// All ranks get a GPU, or none does.
MUST_USE Status devices_choose(Devices *devices, bool is_quiet, Device **chosen);
void devices_close(Devices *devices);

// Opens the devices of a run. Starting CUDA takes a third of a second, so it has a thread of its own.
#pragma once

#include <pthread.h>

#include "base/notes.h"
#include "pipeline/config/config.h"

typedef struct {
    const RunOptions *options;
    pthread_t thread;
    bool has_thread;
    Device *gpu, *host; // `gpu` stays NULL if it cannot be opened,
    Phrase failure;     // for this reason
    int ranks_on_gpu;   // this one included; 1 on the CPU
} Devices;

void devices_start(Devices *devices, const RunOptions *options);
// All ranks get a GPU, or none does.
MUST_USE Status devices_choose(Devices *devices, Notes *notes, Device **chosen);
// nvCOMP may load and yet have no code for this GPU or driver. Sets *works if it decodes on all ranks.
MUST_USE Status devices_try_nvcomp(Devices *devices, Notes *notes, bool *works);
void devices_close(Devices *devices);

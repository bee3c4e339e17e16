// /timings and /provenance: how the results came about.
#pragma once

#include <time.h>

#include "kernels/device.h"
#include "pipeline/read/inputs.h"
#include "stages/graph/graph.h"

// Seconds. The busy times are summed over threads and ranks, so they may exceed `stream`.
typedef struct {
    double wall, startup, stream;
    double read, decode, upload, compute, download, write;
    int64_t passes, bytes_read, bytes_decoded;
} Timings;

typedef struct {
    const Config *config;
    const Inputs *inputs;
    const Device *device;      // the GPU, if it did any of the work
    const char *device_reason; // NULL if the config named the device
    const char *command, *libraries;
    int threads, ranks;
    bool resumed;
    time_t start;
} Provenance;

// These give false on failure: see objects.h.
bool timings_write(hid_t file, const Timings *of_rank, int ranks, const Graph *graph);
bool provenance_write(Arena *arena, hid_t file, const Provenance *provenance);

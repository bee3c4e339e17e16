// What a run may use, on each rank.
#pragma once

#include "base/input_info.h"

typedef struct {
    bool on_host;
    int threads, ranks;
    int64_t batch_bytes;  // 0 to let the planner choose
    int64_t host_bytes;   // `memory`
    int64_t held_bytes;   // of that, what results already take
    int64_t device_bytes; // free on the GPU
    DecodeChoice decode;
    bool has_nvcomp;
} Resources;

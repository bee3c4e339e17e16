// Tells the program around a job how many bytes of input it has been through: once before the first read, and
// then every few hundredths of a second, on the thread that runs the job.
#pragma once

#include "base/portable.h"

typedef struct {
    void (*show)(void *context, int64_t done_bytes, int64_t total_bytes); // may be NULL
    void *context;
    int64_t total_bytes, earlier_bytes; // the second: of the sweeps that are done, and of earlier runs
} Progress;

// `sweep_bytes` are those of the present sweep.
static inline void progress_update(const Progress *progress, int64_t sweep_bytes) {
    if (progress->show)
        progress->show(progress->context, min64(progress->earlier_bytes + sweep_bytes, progress->total_bytes),
                       progress->total_bytes);
}

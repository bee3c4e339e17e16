// Bytes, rate and time left, on standard error: a bar on a terminal, a line every 10 s in a log.
#pragma once

#include "base/portable.h"

typedef struct {
    bool is_quiet, on_terminal, has_bar;
    double start, last_shown;
    int64_t total_bytes, earlier_bytes; // the second: of the sweeps that are done, and of earlier runs
    int64_t resumed_bytes;
} Progress;

void progress_start(Progress *progress, int64_t total_bytes, int64_t resumed_bytes, bool is_quiet);
// Shows something only if it is time to. `sweep_bytes` are those of the present sweep.
void progress_update(Progress *progress, int64_t sweep_bytes);
// Removes the bar, before anything else is printed.
void progress_clear(Progress *progress);

// Bytes, rate and time left, on standard error: a bar on a terminal, a line every 10 s in a log.
#pragma once

#include "base/portable.h"

// Zero-initialise it to start.
typedef struct {
    bool on_terminal;
    _Atomic bool is_drawn;
    double start, last_shown;
    int64_t resumed_bytes;
} ProgressBar;

// Shows something only if it is time to. The first call starts the clock.
void progress_bar_update(void *bar, int64_t done_bytes, int64_t total_bytes);
// For Notes.show, on any thread.
void progress_bar_note(void *bar, const char *text);
// Removes it, before anything else is printed.
void progress_bar_clear(ProgressBar *bar);

// Loops on several threads. The helpers stay between loops, since starting one takes longer than many loops
// do.
#pragma once

#include "base/status.h"

// Calls body(context, item) for each item in [0, count), on up to `threads` threads, and returns
// when all are done. Items are claimed in order. If no thread can be started the caller does it all.
// Loops from different threads run one after another, so `body` must not start one.
void parallel_for(int threads, int64_t count, void (*body)(void *context, int64_t item), void *context);
// The same for a body that can fail. Every item is tried, and the lowest that fails gives the failure.
MUST_USE Status parallel_try(int threads, int64_t count, Status (*body)(void *context, int64_t item),
                             void *context);

// The few things that ranks.c needs of MPI, and the only use of it. Thread-safe.
#pragma once

#include "pipeline/run/ranks.h"

// Fills in `found`, but for its `page_bytes`. `cpu_key` stands for the affinity.
MUST_USE Status messages_start(Launch launch, uint64_t cpu_key, Ranks *found);
void messages_stop(void);

// Copies the data. With `waits`, returns only when it has been taken, or on an alarm.
MUST_USE Status messages_send(int to, int channel, const void *data, int size_bytes, bool waits);
MUST_USE Status messages_receive(int from, int channel, void *data, int size_bytes);

// No alarm ends these four: every rank must come. A wait that `sleeps` does not spin first.
void messages_max(int64_t *values, int count, bool sleeps);
void messages_gather(const void *own, int size_bytes, void *all);
void messages_broadcast(int root, void *data, int size_bytes);
// After a failure: takes and drops whatever is still on its way.
void messages_drain(void);

// Takes the place of messages.c in libppipe, and in a build without MPI. There is then one rank, which sends
// nothing.
#include <stdlib.h>

#include "pipeline/run/messages.h"

Phrase ranks_library(void) {
    return phrase("none (built without MPI)");
}

Status messages_start(Launch launch, uint64_t cpu_key, Ranks *found) {
    (void)cpu_key, (void)found;
    if (launch.tasks == 1)
        return STATUS_OK;
    return FAIL(
        STATUS_CONFIG,
        "this is one of %s%d tasks, and this ppipe was built without MPI; start a single task (srun -n "
        "1), or build it where CMake finds MPI",
        launch.is_uncounted ? "at least " : "", launch.tasks);
}

void messages_stop(void) {}
void ranks_raise_alarm(void) {}

Status ranks_check_alarm(void) {
    return STATUS_OK;
}

Status messages_send(int to, int channel, const void *data, int size_bytes, bool waits) {
    (void)to, (void)channel, (void)data, (void)size_bytes, (void)waits;
    abort();
}

Status messages_receive(int from, int channel, void *data, int size_bytes) {
    (void)from, (void)channel, (void)data, (void)size_bytes;
    abort();
}

void messages_max(int64_t *values, int count, bool sleeps) {
    (void)values, (void)count, (void)sleeps;
    abort();
}

void messages_gather(const void *own, int size_bytes, void *all) {
    (void)own, (void)size_bytes, (void)all;
    abort();
}

void messages_broadcast(int root, void *data, int size_bytes) {
    (void)root, (void)data, (void)size_bytes;
    abort();
}

void messages_drain(void) {}

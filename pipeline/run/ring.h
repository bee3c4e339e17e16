// One worker's traffic with the device: its share of the ring of pinned slots, and its use of the
// compute queue. While one of its slots crosses the link the worker fills the other, and all workers'
// copies and kernels go to the same three queues, where they overlap.
//
// Everything is timed by events. For those to be exact, a queue is locked from one's start to its end.
#pragma once

#include <pthread.h>

#include "base/arena.h"
#include "kernels/device.h"
#include "pipeline/plan/layout.h"

typedef struct {
    pthread_mutex_t of_queue[N_QUEUES];
} QueueLocks;

// A stretch of a queue, and whom to charge for it.
typedef struct {
    Event *start, *end;
    double *seconds; // NULL once it has been waited for
} Span;

typedef struct {
    Device *device;
    QueueLocks *locks;
    char *slots; // pinned
    int64_t slot_bytes;
    Span copies[SLOTS_PER_WORKER];
    int next_slot;
    const Span *last_upload; // that the compute queue does not know of yet
    double upload_seconds, download_seconds;

    Arena arena;
    VECTOR(Span) launches; // the first n_launches are under way
    int n_launches;
    double *charged; // while the worker has the compute queue
    double host_start;
} Ring;

// Gives the next slot, once it is free. ring_upload then sends it.
MUST_USE Status ring_next_slot(Ring *ring, char **slot);
MUST_USE Status ring_upload(Ring *ring, void *to, int64_t size_bytes);

// Hands device memory to consume(context, data, size, offset) a slot at a time, after all of the
// worker's kernels so far. The next slot is on its way meanwhile. On the host it is one call.
typedef Status (*Consumer)(void *context, const void *data, int64_t size_bytes, int64_t offset_bytes);
MUST_USE Status ring_download(Ring *ring, const void *from, int64_t size_bytes, Consumer consume,
                              void *context);

// Takes the compute queue, with the time charged to *seconds, until ring_leave.
MUST_USE Status ring_enter(Ring *ring, double *seconds);
MUST_USE Status ring_leave(Ring *ring);

// Waits for the worker's kernels, after which its registers are free.
MUST_USE Status ring_wait_for_kernels(Ring *ring);
// Waits for everything.
MUST_USE Status ring_drain(Ring *ring);
void ring_close(Ring *ring);

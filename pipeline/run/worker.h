// The threads of a sweep. Each claims the next tile, reads it, and runs the program on it.
#pragma once

#include "pipeline/plan/dealer.h"
#include "pipeline/run/shipper.h"
#include "pipeline/run/turnstile.h"

// What the workers share.
typedef struct {
    Device *device;
    Program program;
    Layout layout;
    Feed *feeds;                      // one for each load
    Turnstile (*turnstiles)[N_TURNS]; // for each task
    State counters;
    int32_t *fault;   // on the device
    bool skips_tiles; // that no task wants
    QueueLocks queue_locks;
    _Atomic int64_t done_bytes;

    pthread_mutex_t lock; // guards what follows
    pthread_cond_t finished;
    Dealer dealer;
    int running;
    Status status; // the first failure
    char failure[FAILURE_TEXT_BYTES];
} Crew;

typedef struct {
    Work work; // first, so that one converts to the other
    Crew *crew;
    pthread_t thread;
    char *memory; // on the device: registers, scratch, then room for shipped chunks
    Ring ring;
    Reader reader;
    Shipper shipper;
    Buffer fetched[2];
    Deal deal;
    int task; // whose step is running
    double *task_seconds, write_seconds;
} Worker;

// A thread's main function, for one leg.
void *worker_main(void *worker);
void worker_close(Worker *worker);

// Keeps the calling thread's failure if it is the first, and makes all workers of all ranks stop.
void crew_fail(Crew *crew, Status status);

// Runs the program on the tile, whose loads are in place or on their way.
MUST_USE Status run_steps(Worker *worker);
// Fails if an expression has overflowed. Waits for the compute queue.
MUST_USE Status crew_check_fault(const Crew *crew);

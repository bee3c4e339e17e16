// The threads of a sweep. Each claims the next tile, reads it, and runs the program on it.
#pragma once

#include "pipeline/plan/scheduler.h"
#include "pipeline/run/gpu_decoder.h"
#include "pipeline/run/sequencer.h"

// What the workers share.
typedef struct {
    Device *device;
    Program program;
    Layout layout;
    Feed *feeds;                        // one for each load
    Sequencer (*sequencers)[N_TICKETS]; // for each task
    State counters;
    ErrorFlag *error; // on the device
    bool skips_tiles; // that no task wants
    bool is_partial;  // some tiles are skipped, or are another rank's or an earlier run's; or they overlap
    QueueLocks queue_locks;
    _Atomic int64_t done_bytes;

    pthread_mutex_t lock; // guards what follows
    pthread_cond_t finished, may_work;
    Scheduler scheduler;
    const Assignment **under_way; // each worker's, or NULL
    int running;
    int resting;   // the first so many workers claim no tile for now
    Status status; // the first failure
    char failure[FAILURE_TEXT_BYTES];
} Executor;

// What a worker has done so far, for another thread to read.
typedef struct {
    _Atomic int64_t positions;     // of the tiles that it has read
    _Atomic double host_seconds;   // of reading, writing and stages that work on the host on any device
    _Atomic double decode_seconds; // among those
} Spent;

typedef struct {
    Work work; // first, so that one converts to the other
    Executor *executor;
    pthread_t thread;
    char *memory;   // on the device: registers, scratch, then room for chunks that the GPU decodes
    void **aliases; // by Register.alias: where its elements are instead, or NULL
    Ring ring;
    Reader reader;
    GpuDecoder gpu_decoder;
    Buffer fetched;
    Assignment assignment;
    const Box *strip; // the part of the tile at hand
    int task;         // whose step is running
    double *task_seconds, write_seconds;
    double read_seconds; // with decoding and waiting
    Spent spent;
} Worker;

// NULL for a constant, or for no register.
static inline void *worker_address(const Worker *worker, const Register *reg) {
    if (!reg || reg->is_constant)
        return NULL;
    return worker->aliases[reg->alias] ? worker->aliases[reg->alias] : worker->memory + reg->offset_bytes;
}

// A thread's main function, for one epoch.
void *worker_main(void *worker);
void worker_close(Worker *worker);

// Makes so many workers leave their cores free once their tiles are done, and wakes the others.
void executor_rest(Executor *executor, int workers);

// Keeps the calling thread's failure if it is the first, and makes all workers of all ranks stop.
void executor_fail(Executor *executor, Status status);

// Runs the program on the tile, whose loads are in place or on their way.
MUST_USE Status run_steps(Worker *worker);
// Fails if a kernel's check has. Waits for the compute queue.
MUST_USE Status executor_check_errors(const Executor *executor);

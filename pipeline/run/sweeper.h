// A sweep under way, as sweep.c, epochs.c and finish.c share it.
#pragma once

#include "pipeline/run/runner.h"
#include "pipeline/run/worker.h"

typedef struct {
    Runner *runner;
    const Sweep *sweep;
    bool resumes;
    Arena arena;
    Pool pool;
    Executor executor;
    CacheRoom cache_room;
    Worker *workers;
    int64_t reader_bytes; // taken from the budget
} Sweeper;

// Takes a step of a task, and charges its stage for the time.
MUST_USE Status sweeper_call(const Sweeper *sweeper, Status (*hook)(Task *), Task *task);
void sweeper_charge(const Sweeper *sweeper, Stage *stage, double seconds);

// A Mover for what this rank has gathered from its tiles.
MUST_USE Status sweeper_move_gathered(void *sweeper, Stream *stream);

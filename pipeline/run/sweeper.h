// A sweep under way, as sweep.c, epochs.c and finish.c share it.
#pragma once

#include "pipeline/run/parcel.h"
#include "pipeline/run/runner.h"
#include "pipeline/run/worker.h"

// What lasts of a sweep when it moves to the other device.
typedef struct {
    Parcel parcel;                   // what a checkpoint would hold of it; empty except during a move
    double cpu_seconds, gpu_seconds; // that all of it would take at the pace timed there; or 0
    int moves;
    bool is_settled; // it will not move again
} Course;

// A sweep on one device.
typedef struct {
    Runner *runner;
    const Sweep *sweep;
    Course *course;
    bool resumes;    // from the checkpoint, or from the course's parcel
    double began;    // the moment of its first epoch
    double rested;   // since then: seconds, times the share of the workers that rested
    bool is_leaving; // for the other device
    int cancel;      // for Device.cancel, where it may be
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

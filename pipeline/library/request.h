// What a ppipe_job holds, and the two things that the command does with one beyond ppipe.h.
#pragma once

#include "pipeline/library/ppipe.h"
#include "pipeline/run/job.h"

// A program that is there only to run one job.
typedef struct {
    const char *command; // as typed
    double start;        // by now_seconds
    JobControl *control; // which its signal handlers and its watchdog share
} Process;

struct ppipe_array {
    MemoryArray memory;
    Arena *arena; // its job's
};

struct ppipe_job {
    Arena arena;
    const char *path, *text; // one is NULL
    VECTOR(Override) overrides;
    VECTOR(ppipe_array *) arrays; // also linked, in this order
    bool force;
    void (*on_note)(void *context, const char *text);
    ppipe_stop (*on_progress)(void *context, int64_t done_bytes, int64_t total_bytes);
    void *note_context, *progress_context;
    const Process *process; // or NULL
    JobControl own_control, *control;

    // From the last check or run.
    char *plan;
    Text output;
};

// Copies it. Its origin names it in messages.
void job_add_override(ppipe_job *job, Override override);
// The job then runs on the calling thread, which MPI and the watchdog need. Notes come at once, from any
// thread.
void job_give_process(ppipe_job *job, const Process *process);

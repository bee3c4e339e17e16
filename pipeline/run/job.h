// A whole job, from a checked config to a result file.
#pragma once

#include "pipeline/run/checkpoint.h"
#include "pipeline/run/progress.h"

typedef struct {
    Arena *arena;
    const Config *config;
    const MemoryArray *arrays; // a list; or NULL
    const char *scratch_path;  // if set, the result goes there, and need not last
    const char *command;       // as typed
    bool force;
    bool never_resumes; // and saves no checkpoints
    Notes notes;
    Progress progress;
    JobControl *control;
    double start; // of the process, by now_seconds

    const char *output_path; // NULL if the config names none
    Inputs inputs;
    Plan plan;
    Output output;
    Checkpoint checkpoint;
    Resources resources;
} Job;

// Opens the inputs, plans, and checks the output's path. Reads no bulk data and writes nothing.
MUST_USE Status job_prepare(Job *job);

// Does that and the rest. Every rank calls it, and gets the same status.
MUST_USE Status job_run(Job *job);

// Also after a failure.
void job_close(Job *job);

// The libraries in this build, a line each.
const char *library_versions(Arena *arena);

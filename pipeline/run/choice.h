// Which device a run is on. With `device: auto` it starts on the CPU, starts CUDA only if the pace of a sweep
// says that it will pay, and moves between two epochs. Every rank calls these, and all go the same way.
#pragma once

#include "pipeline/run/sweeper.h"

// Before the inputs are opened.
void choice_open(Runner *runner, const RunOptions *options);
// Sets the first device, and sizes the job for it.
MUST_USE Status choice_begin(Runner *runner);

// Whether this sweep is still to be reviewed.
bool choice_is_open(const Sweeper *sweeper);
// Starts the GPU if that pays, and tells whether the sweep should move. Workers may be running, and it does
// not agree first: see ranks_vote.
bool choice_review(Sweeper *sweeper);

// How many of the sweep's workers should rest, so that a GPU that is starting gets a core. Not collective.
int choice_resting_workers(const Sweeper *sweeper);

// After such a verdict, between epochs. Waits for the GPU, and clears *moves if that is not usable.
MUST_USE Status choice_confirm(Sweeper *sweeper, bool *moves);
// Once the sweep has been taken down, or has failed to fit: makes the other device the run's.
void choice_switch(Runner *runner);
// Keeps the sweep where it is, since the other device cannot take it.
void choice_settle(Sweeper *sweeper, const char *why);

// What `auto` did and why, as in "stayed on the CPU, since ..."; NULL if the device was named.
const char *choice_reason(Arena *arena, const Runner *runner);

// <output>.checkpoint: where a run stands at the end of an epoch, in a form that any device and any
// number of ranks can take up. It is written under another name, synced and renamed. Its sections
// (checkpoint_file.h) hold:
//
//   common   the output's layout, the logs of the saved results, finished stages, regions left, carries
//   a part   what one rank had gathered
#pragma once

#include "pipeline/plan/plan.h"
#include "pipeline/run/checkpoint_file.h"
#include "pipeline/run/control.h"
#include "pipeline/run/ranks.h"
#include "pipeline/write/output.h"

typedef struct {
    Output *output;
    const char *path; // NULL for a run that keeps none
    CheckpointHeader header;
    bool exists;  // a good one is on the disk
    bool resumes; // from the one that was there at the start
    // While that is being read.
    Section *sections;
    FileStream in; // of the common section
} Checkpoint;

// Stands for the stages and the inputs, with each file's size and time.
uint64_t checkpoint_fingerprint(Arena *arena, const Config *config, const Inputs *inputs);

// Every rank calls all of these.

// Sets `resumes` and the header, if the file at `path` is whole and has the header's fingerprint. One that
// merely cannot be read now, for want of descriptors say, is a failure, and stays.
MUST_USE Status checkpoint_find(Checkpoint *checkpoint);
// Claims the target and opens the output's files: the checkpoint's, or else new ones.
MUST_USE Status checkpoint_open_output(Checkpoint *checkpoint, const Graph *graph, int threads,
                                       const JobControl *control);

// What a sweep under way adds: what all ranks know alike, and each one's own part.
typedef struct {
    Mover move_common, move_part;
    void *context;
    bool is_combined; // the first rank has all the others' parts in its own
} Underway;

MUST_USE Status checkpoint_restore_stages(Checkpoint *checkpoint, Plan *plan, Budget *budget);
MUST_USE Status checkpoint_restore_sweep(Checkpoint *checkpoint, const Underway *underway);

// With header.sweep and done_bytes set. If only the checkpoint cannot be written, the one before
// stays: that gives STATUS_OK, *is_saved false, and the reason as the failure text.
MUST_USE Status checkpoint_save(Checkpoint *checkpoint, Plan *plan, const Underway *underway, bool *is_saved);

// Only the first rank removes it.
void checkpoint_remove(Checkpoint *checkpoint);
void checkpoint_close(Checkpoint *checkpoint);

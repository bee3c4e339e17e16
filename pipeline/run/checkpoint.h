// <output>.checkpoint: where a run stands at the end of an epoch, in a form that any device and any
// number of ranks can take up. It is written under another name, synced and renamed, and ends with
// a checksum. It serves the version of ppipe that wrote it.
//
//   header | the output's layout | finished stages | regions left, carries | a part per rank | checksum
#pragma once

#include "pipeline/plan/plan.h"
#include "pipeline/run/ranks.h"
#include "pipeline/write/output.h"

typedef struct {
    char magic[16];
    uint64_t fingerprint;
    int64_t planned_bytes; // the `memory` that shaped the plan, which a resumed run must keep
    int64_t sweep;         // that was under way
    int64_t done_bytes;    // for the progress display
    int64_t n_parts;
} CheckpointHeader;

typedef struct {
    const char *path; // NULL for a run that keeps none
    CheckpointHeader header;
    bool is_quiet;
    bool exists;   // a good one is on the disk
    bool resumes;  // from the one that was there at the start
    FileStream in; // while that is being read
} Checkpoint;

// Stands for the stages and the inputs, with each file's size and time.
uint64_t checkpoint_fingerprint(Arena *arena, const Config *config, const Inputs *inputs);

// Every rank calls all of these.

// Sets `resumes` and the header, if the file at `path` is whole and has the header's fingerprint.
MUST_USE Status checkpoint_find(Checkpoint *checkpoint);
// Claims the target and opens the output's files: the checkpoint's, or else new ones.
MUST_USE Status checkpoint_open_output(Checkpoint *checkpoint, Output *output, const Graph *graph);

// What a sweep under way adds: what all ranks know alike, and each one's own part.
typedef struct {
    Mover move_common, move_part;
    void *context;
} Underway;

MUST_USE Status checkpoint_restore_stages(Checkpoint *checkpoint, Plan *plan, Budget *budget);
MUST_USE Status checkpoint_restore_sweep(Checkpoint *checkpoint, const Underway *underway);

// With header.sweep and done_bytes set. If only the checkpoint cannot be written, the one before
// stays: that gives STATUS_OK, *is_saved false, and the reason as the failure text.
MUST_USE Status checkpoint_save(Checkpoint *checkpoint, Output *output, Plan *plan, const Underway *underway,
                                bool *is_saved);

// Only the first rank removes it.
void checkpoint_remove(Checkpoint *checkpoint);
void checkpoint_close(Checkpoint *checkpoint);

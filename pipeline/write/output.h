// The result file's life. It is built under a temporary name beside the target (workspace.h), synced and
// renamed, so the target is always a whole file. Failures are STATUS_OUTPUT.
//
// Saved results bypass libhdf5 while the workers run. Those of known size have a contiguous dataset
// set aside, and are written at its offset. The others go to a spool, and are copied in at the end.
#pragma once

#include "pipeline/config/config.h"
#include "pipeline/read/inputs.h"
#include "pipeline/write/workspace.h"
#include "stages/graph.h"

typedef struct Sink Sink;
struct Sink {
    Result *result;
    const char *target; // for messages
    bool is_spool;
    int fd;
    int64_t offset;      // of the dataset in the result file
    int64_t spool_bytes; // at the last checkpoint
};

typedef struct {
    Arena *arena;
    const char *target, *folder, *checkpoint_path;
    Notes *notes;
    bool force;
    Workspace workspace;
    int fd;
    VECTOR(Sink *) sinks;
    // The file's bytes outside the saved results, as first made. A run that is killed while it
    // adds the other results leaves them half-changed, so a resumed run puts them back.
    char *skeleton;
    int64_t skeleton_bytes, file_bytes;
    bool is_resumed;
} Output;

// Refuses what may not be overwritten. Touches nothing.
MUST_USE Status output_check(Arena *arena, const char *path, bool force, const Config *config,
                             const Inputs *inputs, Output *output);

// Gives each saved result its sink. Touches nothing.
void output_add_sinks(Output *output, const Graph *graph);

// The first rank claims the target. Then it creates the files, or takes over those of a checkpoint.
MUST_USE Status output_claim(Output *output);
MUST_USE Status output_create(Output *output, const Graph *graph);
// After output_move has read a checkpoint's. False if they are not all there.
bool output_take_over(Output *output);
// The other ranks open them, once output_move has told them where.
MUST_USE Status output_join(Output *output);

// The files' names and layout.
MUST_USE Status output_move(Output *output, Stream *stream);

// Thread-safe.
MUST_USE Status sink_write(const Sink *sink, const void *data, int64_t size_bytes, int64_t offset_bytes);
// Puts what this rank has saved on the disk.
MUST_USE Status output_sync(const Output *output);

// The first rank writes /results; every rank copies its share of the spools and syncs; the first commits.
MUST_USE Status output_write_results(Output *output, Graph *graph, const Inputs *inputs);
// With `frees`, the disk need not hold them twice, but a checkpoint can no longer use them.
MUST_USE Status output_copy_spools(const Output *output, int share, int n_shares, bool frees);
// `describe` adds the rest of the file, this late so that its timings cover nearly everything.
MUST_USE Status output_commit(Output *output, bool (*describe)(hid_t file, void *context), void *context);

// Removes the unfinished files, unless a checkpoint needs them.
void output_close(Output *output, bool has_checkpoint);

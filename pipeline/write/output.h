// The result file's life. It is built under a temporary name beside the target (workspace.h), synced and
// renamed, so the target is always a whole file. Failures are STATUS_OUTPUT.
//
// All ranks write saved results (sink.h) into the same files. On NFS a rank sees another's bytes only if that
// one has synced, and it has opened the file since. So between two steps that different ranks take, the
// caller puts output_sync, a barrier and output_reopen.
#pragma once

#include "pipeline/write/overwrite.h"
#include "pipeline/write/sink.h"
#include "pipeline/write/workspace.h"

typedef struct {
    Arena *arena;
    const char *target, *folder;
    const char *named_folder; // as the user wrote it
    OverwriteRules rules;
    Notes *notes;
    Workspace workspace;
    int fd;
    VECTOR(Sink *) sinks;
    // The file's bytes outside the saved results, as first made. A run that is killed while it
    // adds the other results leaves them half-changed, so a resumed run puts them back.
    char *skeleton;
    int64_t skeleton_bytes, file_bytes;
    bool is_resumed;
    bool is_scratch; // its folder is this run's alone, and it need not be synced
} Output;

// Refuses what may not be overwritten. Fills in the paths of `rules`. Touches nothing.
MUST_USE Status output_check(Arena *arena, const char *path, bool keeps_checkpoints, OverwriteRules rules,
                             Output *output);

// Gives a sink to each result that streams or has a format. Touches nothing.
void output_add_sinks(Output *output, const Graph *graph, Writers writers);

// The first rank claims the target. Then it creates the files, or takes over those of a checkpoint.
MUST_USE Status output_claim(Output *output);
MUST_USE Status output_create(Output *output, const Graph *graph);
// After output_move has read a checkpoint's layout. Clears *is_whole if a file is missing or too short.
MUST_USE Status output_take_over(Output *output, bool *is_whole);
// Opens the files afresh. Other ranks than the first need output_move to have told them where.
MUST_USE Status output_reopen(Output *output);

// The files' names and layout.
MUST_USE Status output_move(Output *output, Stream *stream);

// Puts what this rank has written on the disk.
MUST_USE Status output_sync(const Output *output);

// The first rank writes /results, with all compressed chunks; every rank copies its share of the other spools
// and syncs; the first commits.
MUST_USE Status output_write_results(Output *output, Graph *graph, const Inputs *inputs);
// With `frees`, the disk need not hold them twice, but a checkpoint can no longer use them.
MUST_USE Status output_copy_spools(const Output *output, int share, int n_shares, bool frees);
// `describe` adds the rest of the file, this late so that its timings cover nearly everything.
MUST_USE Status output_commit(Output *output, bool (*describe)(hid_t file, void *context), void *context);

// For a file of another kind, after output_claim: it is empty at first, at `path` and open as `fd`. The
// caller fills it, and then has it synced and renamed.
MUST_USE Status output_create_empty(Output *output, const char **path);
MUST_USE Status output_replace(Output *output);

// Removes the unfinished files, unless a checkpoint needs them.
void output_close(Output *output, bool has_checkpoint);

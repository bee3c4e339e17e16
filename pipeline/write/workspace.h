// The hidden folder beside the target, ".<name>.ppipe", which holds a run's unfinished files.
//
// A lock keeps a second run out. Cluster file systems may lack locks, or keep them per node, so
// nothing relies on it: each run names its files with a token of its own, and takes over an earlier
// run's by renaming them. If that run is still alive, it fails when it next looks for one.
#pragma once

#include "base/arena.h"
#include "base/status.h"

typedef struct {
    uint64_t token; // of this run
    uint64_t id;    // of the files' contents, which a resumed run keeps
} WorkspaceNames;

typedef struct {
    Arena *arena;
    const char *folder;
    WorkspaceNames names;
    bool is_open;
    int lock_fd;
} Workspace;

// Touches nothing. Ranks other than the first only do this, and are then told the names.
void workspace_name(Arena *arena, const char *target, Workspace *workspace);
// Creates the folder and any above it, and takes the lock. Returns 0 or an errno; EBUSY for the lock.
MUST_USE int workspace_open(Workspace *workspace);

// Takes over the files with that id. Removes all others, and all if `id` is 0.
void workspace_take_over(Workspace *workspace, uint64_t id);
const char *workspace_path(const Workspace *workspace, const char *name);

void workspace_close(Workspace *workspace, bool keeps_files);

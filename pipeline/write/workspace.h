// The hidden folder beside the target, ".<name>.ppipe", which holds a run's unfinished files.
//
// An fcntl lock keeps a second run out, and where locks fail to, a lease (lease.h) does. Each run names its
// files with a token of its own, and removes only its own and those of dead runs. It takes over a
// checkpoint's files by renaming them: if their run was only stalled, it fails when it next looks for one.
#pragma once

#include "base/status.h"
#include "pipeline/write/lease.h"

typedef struct {
    uint64_t token; // of this run
    uint64_t id;    // of the files' contents, which a resumed run keeps
} WorkspaceNames;

typedef struct {
    Arena *arena;
    const char *folder;
    WorkspaceNames names;
    bool is_open, is_private;
    int lock_fd;
    Lease lease;
} Workspace;

// Touches nothing. Ranks other than the first only do this, and are then told the names.
void workspace_name(Arena *arena, const char *target, Workspace *workspace);
// Creates the folder and any above it, and claims it. Returns 0 or an errno; EBUSY if another run has it.
MUST_USE int workspace_open(Workspace *workspace);
// Instead: works in a folder that no other run knows of, which needs no lock or lease.
void workspace_use_private(Workspace *workspace, const char *folder);

// Takes over the files with that id, or none if it is 0, and removes the others. Those of a silent run stay,
// and set *has_spared. Returns 0 or an errno.
MUST_USE int workspace_take_over(Workspace *workspace, uint64_t id, bool *has_spared);
const char *workspace_path(const Workspace *workspace, const char *name);

void workspace_close(Workspace *workspace, bool keeps_files);

// The one place that decides which files a run may replace or remove at its output's two paths.
//
//   an input or the config              never
//   an earlier result, or a checkpoint  always, at the path that is meant for it
//   any other regular file              is replaced only with --force, and is never removed
//
// Failures are STATUS_OUTPUT.
#pragma once

#include "pipeline/config/config.h"
#include "pipeline/read/checkpoint_signature.h"
#include "pipeline/read/inputs.h"

typedef enum { OUTPUT_RESULT, OUTPUT_CHECKPOINT, N_OUTPUT_FILES } OutputFile;

typedef struct {
    const char *paths[N_OUTPUT_FILES]; // the checkpoint's is NULL for a run that keeps none
    const char *workspace_folder;
    const Config *config; // these two are NULL for an export,
    const Inputs *inputs;
    const char *const *sources; // whose inputs are listed here, up to a NULL
    bool force;
} OverwriteRules;

// Fails unless the path is free, or what is there now may be replaced. Touches nothing.
MUST_USE Status overwrite_check(const OverwriteRules *rules, OutputFile file);
// Checks again, since something may have appeared meanwhile, and renames `from` to that path.
MUST_USE Status overwrite_replace(const OverwriteRules *rules, OutputFile file, const char *from);

// Sets *is_checkpoint if ppipe wrote what is at the checkpoint's path. Fails if that cannot be read.
MUST_USE Status overwrite_find_checkpoint(const OverwriteRules *rules, bool *is_checkpoint);
// Leaves anything but a checkpoint alone.
void overwrite_remove_checkpoint(const OverwriteRules *rules);

// Sets the failure's text to "PATH: cannot write the result: REASON".
MUST_USE Status cannot_write(const char *path, const char *reason);

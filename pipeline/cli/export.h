// The two formats of `ppipe export`. Each reads the arrays a slab at a time.
#pragma once

#include "base/notes.h"
#include "pipeline/cli/arrays.h"

typedef struct {
    Arena *arena;
    VECTOR(StageArrays) stages; // each has values
    const char *target;         // for messages
    const char *path;           // of the empty file to fill
    const char *command, *config;
    Notes *notes;
    const JobControl *control;
} Export;

static inline Status export_check_stop(const Export *export) {
    return control_request(export->control)
               ? FAIL(STATUS_INTERRUPTED, "interrupted; %s was not written", export->target)
               : STATUS_OK;
}

// Keeps the stages that fit one table. Fails with STATUS_INPUT if one that was named does not, or none does.
MUST_USE Status csv_choose(Export *export, bool are_named);
MUST_USE Status csv_write(const Export *export);

MUST_USE Status netcdf_write(const Export *export);

// Opens a config's inputs and describes them. No bulk data is read.
#pragma once

#include "base/input_opener.h"
#include "pipeline/config/config.h"
#include "pipeline/read/input.h"

typedef struct {
    InputOpener opener; // first, so that one converts to the other
    Arena arena;        // the catalog's
    Catalog catalog;
    int count;
    const InputInfo **infos; // in the config's order
    VECTOR(Input *) all;     // the arrays: also members of tables, and those from the opener
    int64_t reserved_bytes;  // of `memory`, for the descriptions, the chunk indexes and libhdf5's caches
} Inputs;

// `arrays` and `output` may be NULL. Fails with STATUS_INPUT, or with STATUS_RESOURCE if reading needs more
// than `memory_bytes`. `inputs` must not move afterwards. inputs_close releases it, also after a failure.
MUST_USE Status inputs_open(const Config *config, const MemoryArray *arrays, const char *output,
                            int64_t memory_bytes, Notes *notes, Inputs *inputs);
// Call it when the opener has opened all that the job needs. Sets `reserved_bytes`.
void inputs_start(Inputs *inputs);
// Fails with STATUS_INPUT if a file has changed since it was first opened. Call it when all has been read.
MUST_USE Status inputs_check_unchanged(const Inputs *inputs);
void inputs_close(Inputs *inputs);

// Opens a config's inputs and describes them. Each file is opened once, and no bulk data is read.
#pragma once

#include "pipeline/config/config.h"
#include "pipeline/read/source.h"

typedef struct {
    const char *path;
    int64_t size_bytes, modified_ns, first_row;
} InputFile;

typedef struct {
    const Value *paths; // absolute, as `file` stands in the resolved config
    int n_files;
    InputFile *files;
    const char *dataset;
    const char *first_path; // of the files that have the dataset
    bool is_stacked;
} InputOrigin;

typedef struct {
    Catalog catalog;
    int count;
    InputInfo *infos; // in the config's order
    InputOrigin *origins;
} Inputs;

// `output` may be NULL. Fails with STATUS_INPUT. inputs_close releases it, also after a failure.
MUST_USE Status inputs_open(Arena *arena, const Config *config, const char *output, Notes *notes,
                            Inputs *inputs);
void inputs_close(Inputs *inputs);

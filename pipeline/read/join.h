// Describes one source: the same dataset of several files, joined along axis 0.
#pragma once

#include "pipeline/read/elements.h"
#include "pipeline/read/grid.h"
#include "pipeline/read/virtual.h"

typedef struct {
    const char *path;
    int64_t size_bytes, modified_ns, first_row;
    const Store *store; // NULL if the file lacks the dataset
} InputFile;

typedef struct {
    const Value *paths; // absolute, as `file` stands in the resolved config
    int n_files;
    InputFile *files;
    const char *dataset;
    bool is_stacked;
    Grid grid;
} InputOrigin;

// The inputs that read the same dataset of the same files in the same way.
typedef struct {
    Source *source;
    InputOrigin origin; // join_files needs its paths, dataset and is_stacked
    const char *attribute;
    bool skips_absent, is_raw;
    VECTOR(Elements) members;
    VECTOR(const char *) fields; // of each member, or NULL

    Shape file_shape; // of the first
    VECTOR(VirtualMap *) maps;
} Joiner;

// Opens each file once, and completes the source, the origin and the members' InputInfo. Member k may use the
// source id `spare_id` + k. Fails with STATUS_INPUT, or STATUS_RESOURCE.
MUST_USE Status join_files(Joiner *joiner, int spare_id);

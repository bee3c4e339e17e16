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
    VECTOR(VirtualMap *) maps; // that virtual_check must see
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
    bool is_scale;
    int64_t scale_length; // what the file at hand must give
} Joiner;

// Opens each file once, and completes the source, the origin and the members' elements. Fails with
// STATUS_INPUT, or STATUS_RESOURCE.
MUST_USE Status join_files(Joiner *joiner);
// The same for the dimension scale of an axis of an earlier join, whose source has `shape`. The joiner needs
// only its source and one member.
MUST_USE Status join_scales(Joiner *joiner, const InputOrigin *of, const Shape *shape, int axis);

// How many rows of a joined array of `n_rows` come from a file.
static inline int64_t origin_rows(const InputOrigin *origin, int file, int64_t n_rows) {
    return (file + 1 < origin->n_files ? origin->files[file + 1].first_row : n_rows) -
           origin->files[file].first_row;
}

// Opens a file's dataset again, as it was when it was joined, with `length` positions along its own `axis`.
// The caller closes the dataset and the variable, also after a failure.
MUST_USE Status origin_reopen(Catalog *catalog, Arena *scratch, const InputOrigin *origin,
                              const InputFile *file, int axis, int64_t length, hid_t *dataset,
                              Variable *variable);

// Where a joined array comes from: its files and datasets, in order, and what they say of its axes.
#pragma once

#include "base/value.h"
#include "pipeline/read/grid.h"
#include "pipeline/read/memory_array.h"
#include "pipeline/read/virtual.h"

// One file, or one match of `dataset` in it.
typedef struct {
    const char *path, *dataset;
    int path_number;
    int64_t size_bytes, modified_ns, first_row;
    const Store *store; // NULL if the file lacks the dataset
} InputFile;

typedef struct {
    const Value *paths;       // absolute, as `file` stands in the resolved config
    const MemoryArray *array; // if it is one; there are no paths then, and one file that stands for it
    VECTOR(InputFile) files;
    bool is_series; // `dataset` is a glob or a list
    bool is_stacked;
    Grid grid;
    VECTOR(VirtualMap *) maps; // that virtual_check must see
} InputOrigin;

// Appends a file whose identity is recorded.
InputFile *origin_add_file(Catalog *catalog, InputOrigin *origin, int path_number, const char *dataset,
                           int64_t first_row);
void origin_note_repeats(const Catalog *catalog, const InputOrigin *origin);

// How many rows of a joined array of `n_rows` come from a file.
int64_t origin_rows(const InputOrigin *origin, const InputFile *file, int64_t n_rows);
// How many of the paths are read. An attribute may leave some out.
int origin_n_paths(const InputOrigin *origin);

// The matches of a series, as `dataset` stands in the resolved config: a list, or one for each file if the
// files differ in them.
const Value *origin_matches(Arena *arena, const InputOrigin *origin);

// Opens a file's dataset again, as it was when it was joined, with `length` positions along its own `axis`.
// The caller closes the dataset and the variable, also after a failure.
MUST_USE Status origin_reopen(Catalog *catalog, Arena *scratch, const InputOrigin *origin,
                              const InputFile *file, int axis, int64_t length, hid_t *dataset,
                              Variable *variable);

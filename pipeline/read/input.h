// One input as the reader sees it: where it comes from, and which part of the joined array it takes.
#pragma once

#include "pipeline/read/join.h"

typedef struct Input Input;
struct Input {
    InputInfo info; // first, so that one converts to the other
    const Value *options;
    const InputOrigin *origin;
    bool is_member; // of a table, whose keys need not all fit it
    bool is_listed; // for inputs.c

    // Of a derived input: the one that it describes, and the axis of that one's source.
    Input *parent;
    int parent_axis;

    // Made on demand. The arrays go by the axes of the source.
    Input *coordinates[MAX_RANK], *source_numbers;
    const struct Coordinate *labels[MAX_RANK];
};

static inline Input *input_of(const InputInfo *info) {
    return (Input *)info;
}

static inline Catalog *input_catalog(const Input *input) {
    return ((const Source *)input->info.source)->catalog;
}

// For an axis of the source. NULL if the files' datasets do not have that axis.
const GridAxis *input_grid_axis(const Input *input, int axis);

// Gives a joined input its shape, view and axis names, by its `slice` and `dims`, within a window of its
// source. Fails with STATUS_INPUT.
MUST_USE Status input_cut(Input *input, const Box *window);

// The records of its source that an input takes.
Selection input_selection(const InputInfo *info);

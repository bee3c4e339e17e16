// Describes one source: datasets of one file or several, joined along axis 0.
#pragma once

#include "pipeline/read/elements.h"
#include "pipeline/read/origin.h"

// The inputs that read the same dataset of the same files in the same way.
typedef struct {
    Source *source;
    InputOrigin origin; // join_files needs its paths and is_stacked
    const Value *dataset;
    const char *link; // in the group that `dataset` names, if that is a table; or NULL
    const char *attribute;
    bool skips_absent, is_raw;
    VECTOR(Elements) members;
    VECTOR(const char *) fields; // of each member, or NULL

    const char *failure; // for inputs.c: that of join_files
    Shape file_shape;    // of the first
    bool is_scale;
    int64_t scale_length; // what the file at hand must give
} Joiner;

// Opens each file once, and completes the source, the origin and the members' elements. Fails with
// STATUS_INPUT, or STATUS_RESOURCE.
MUST_USE Status join_files(Joiner *joiner);
// The same for the dimension scale of an axis of an earlier join, whose source has `shape`. The joiner needs
// only its source and one member.
MUST_USE Status join_scales(Joiner *joiner, const InputOrigin *of, const Shape *shape, int axis);
// The same for an array in memory, which `label` names in messages. Its mask and coordinates are left out.
MUST_USE Status join_memory(Joiner *joiner, const MemoryArray *array, const char *label);

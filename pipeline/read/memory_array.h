// An array in the memory of the program that runs a job. It stays there, unchanged, until the job has ended.
#pragma once

#include "base/shape.h"
#include "base/types.h"

typedef struct MemoryArray MemoryArray;
struct MemoryArray {
    const char *name;   // of its input
    const char *member; // if that is a table; or NULL
    ElemType type;
    Shape shape;
    int64_t stride[MAX_RANK]; // in bytes, of any sign
    const char *data;         // the first element, which need not be aligned
    int64_t mask_stride[MAX_RANK];
    // Each of these may be NULL.
    const char *mask; // a byte for each element, nonzero if that is missing
    const char *units, *calendar;
    const char *axis_names[MAX_RANK];
    const MemoryArray *coordinates[MAX_RANK];
    const MemoryArray *next; // in a list
};

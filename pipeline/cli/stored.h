// Reads a result file's config back, and its numbers in parts.
#pragma once

#include "base/value.h"
#include "pipeline/library/result_file.h"

// The tree of its resolved config, unchecked; or NULL.
const Value *stored_config(Arena *arena, hid_t file);
// The value of a key in any map of such a tree, with letter case as it is; or NULL.
const Value *stored_config_get(const Value *map, const char *key);

// Reads numbers a slab at a time, in C order. Zero-initialise it but for `stored`, and free `buffer` after.
typedef struct {
    const Stored *stored;
    int64_t most; // elements in a slab; 0 for the usual
    Box box;
    int64_t first, count; // flat
    void *buffer;
    bool has_failed;
} Slabs;

bool slabs_next(Slabs *slabs);
// After `has_failed`, and before any other call of libhdf5. Fails with STATUS_INPUT.
MUST_USE Status stored_unreadable(const Stored *stored, const char *path);
// The elements at `count` flat positions, as float64; NaN for its _FillValue. False on failure.
bool stored_sample(const Stored *stored, const int64_t *positions, int64_t count, double *values);
// One element, exactly; missing on failure.
Scalar stored_element(const Stored *stored, int64_t position);
// The dataset of the group that its @axes gives as the scale of an axis of `array`, if that fits; or NULL.
const char *stored_scale_name(Arena *arena, hid_t group, const Stored *array, int axis);

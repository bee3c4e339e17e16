// Reads a result file back. Other programs may have changed it, so nothing about it is assumed.
#pragma once

#include "base/value.h"
#include "pipeline/h5/h5.h"

// Fails with STATUS_INPUT unless it is a result in a format that this version knows.
MUST_USE Status stored_open(const char *path, hid_t *file);

// The tree of its resolved config, unchecked; or NULL.
const Value *stored_config(Arena *arena, hid_t file);
// The value of a key in any map of such a tree, with letter case as it is; or NULL.
const Value *stored_config_get(const Value *map, const char *key);

typedef VECTOR(const char *) Names;
// Of a group's own members, in the order in which they were made; or of an object's attributes.
Names stored_members(Arena *arena, hid_t group);
Names stored_attributes(Arena *arena, hid_t object);

// A dataset or an attribute.
typedef struct {
    hid_t id;
    bool is_numeric, is_text, is_scale;
    ElemType type;
    Shape shape;
    int lacked_filter; // one that its elements need, and neither this build nor a plugin has; or 0
} Stored;

// `id` is negative if there is none.
Stored stored_dataset(hid_t group, const char *name);
Stored stored_attribute(hid_t object, const char *name);
// Declares one that is closed when its scope ends.
#define SCOPED_STORED __attribute__((cleanup(stored_close)))
void stored_close(const Stored *stored);

// A number alone; missing if it is anything else.
Scalar stored_number(hid_t group, const char *name);
Scalar stored_count(hid_t object, const char *attribute);
// NULL on failure.
const char **stored_texts(Arena *arena, const Stored *stored);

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

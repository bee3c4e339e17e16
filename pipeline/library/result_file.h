// Opens a result file, and finds what it holds. Other programs may have changed it, so nothing about it is
// assumed.
#pragma once

#include "base/scalar.h"
#include "pipeline/h5/h5.h"

// Fails with STATUS_INPUT unless it is a result in a format that this version knows.
MUST_USE Status stored_open(const char *path, hid_t *file);
// The same for one that is open.
MUST_USE Status stored_check(const char *path, hid_t file);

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
// Numbers in their own type, in C order. Of an attribute, the box must be the whole. False on failure.
bool stored_read_box(const Stored *stored, const Box *box, void *data);

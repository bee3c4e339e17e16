// Finds objects in an open file, and says what is there when they are not.
#pragma once

#include "pipeline/read/identity.h"

// Opens a dataset, or with `any_kind` also a group. Fails with STATUS_INPUT. A caller that can do
// without the object passes `is_absent`, which then says whether there is simply no such link.
MUST_USE Status locate_object(Catalog *catalog, hid_t file, const char *path, const char *name, bool any_kind,
                              hid_t *object, bool *is_absent);
MUST_USE Status locate_attribute(hid_t object, const char *label, const char *name, hid_t *attribute);

// Calls visit(context, "/group/name", dataset) for the datasets of a file, until it returns false. For a link
// that cannot be followed, `dataset` is negative and failure_text() says why.
void each_dataset(Catalog *catalog, hid_t file, bool (*visit)(void *context, const char *name, hid_t dataset),
                  void *context);

typedef VECTOR(const char *) LinkNames;
// In natural order. False if the group cannot be read.
bool list_links(Arena *arena, hid_t group, LinkNames *names);

// Where a soft or an external link leads; *target_file is empty for a soft one. False for other links.
bool link_target(hid_t file, const char *name, hid_t access, Phrase *target, Phrase *target_file);

// The file that holds an object, which differs from the one opened if a link led out of it.
const char *file_of_object(Arena *arena, hid_t object);

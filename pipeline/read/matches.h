// From an input's `dataset` to the paths that it names in one file.
#pragma once

#include "base/value.h"
#include "pipeline/read/locate.h"

typedef struct {
    LinkNames names; // absolute; a glob that matches nothing stands for itself
    bool is_series;  // they come from a list, or from a glob that matches
} Matches;

// For the file number `path_number` of `paths`, which is open. A link that dangles is a match, also on the
// way to one. Fails with STATUS_INPUT.
MUST_USE Status matches_find(Catalog *catalog, hid_t file, const Value *dataset, const Value *paths,
                             int path_number, Matches *matches);

// With one leading slash, and none at the end.
const char *dataset_absolute(Arena *arena, const char *name);

// A source as the reader sees it: parts of one joined array, each backed by a store.
#pragma once

#include "base/input_info.h"
#include "pipeline/read/part.h"
#include "pipeline/read/times.h"

typedef struct {
    SourceInfo info; // first, so that one converts to the other
    Catalog *catalog;
    Parts parts;              // by their start on axis 0, a background before what covers it
    const JoinedTimes *times; // applied to the records as they are read; or NULL
    bool was_decoded_on[2];   // the CPU, the GPU
} Source;

static inline Source *source_new(Catalog *catalog) {
    Source source = {.info = {.id = catalog->n_sources++}, .catalog = catalog};
    return arena_copy(catalog->arena, &source, sizeof source);
}

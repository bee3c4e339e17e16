// A source as the reader sees it: boxes of one joined array, each backed by a store.
#pragma once

#include "base/input_info.h"
#include "pipeline/read/store.h"

typedef struct {
    Store *store;
    Box box;                  // in the joined array
    int store_axis[MAX_RANK]; // for each axis of that; -1 where the box has one position
    int64_t store_origin[MAX_RANK];
    bool is_background; // fills what the other parts of a virtual dataset leave out
    int64_t reach;      // on axis 0: the furthest end of this part and those before it
} Part;

typedef VECTOR(Part) Parts;

typedef struct {
    SourceInfo info; // first, so that one converts to the other
    Catalog *catalog;
    Parts parts;            // by their start on axis 0, a background before what covers it
    bool was_decoded_on[2]; // the CPU, the GPU
} Source;

// The whole of a store, as the whole of a dataset.
Part part_of_store(Store *store);

// Appends the parts of a virtual dataset, whose own store is `whole`: those of its sources if the
// mappings are plain blocks, and otherwise `whole` through H5Dread. Either way, an absent source fails.
MUST_USE Status virtual_describe(Catalog *catalog, hid_t dataset, const char *why_library, Store *whole,
                                 Parts *parts);

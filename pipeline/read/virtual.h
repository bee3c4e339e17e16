// Virtual datasets. H5Dread reads a source that it cannot open as fill, without a word, and its time grows
// with the square of the frames that are interleaved. So each source is opened here, and read as a store of
// its own wherever the mappings are regular.
#pragma once

#include "pipeline/read/part.h"

// Where a virtual dataset has sources. Those that cannot be read have a STORE_ABSENT.
typedef struct VirtualMap {
    Part whole;
    Parts mapped;
} VirtualMap;

// Completes `whole`, the dataset's own store, with its shape. Appends the parts of its sources, or else
// `whole` through H5Dread. *map is NULL if every cell has a source that can be read; otherwise the caller
// must use virtual_check.
MUST_USE Status virtual_describe(Catalog *catalog, hid_t dataset, const char *why_converted, Store *whole,
                                 Parts *parts, VirtualMap **map);

// Fails with STATUS_INPUT if the selection needs an absent source, and notes cells that have none.
MUST_USE Status virtual_check(const VirtualMap *map, const Selection *selection, Notes *notes);

// NumPy basic indexing as text: "100:200, :, 3".
#pragma once

#include "base/shape.h"
#include "base/status.h"

typedef struct {
    enum { SLICE_RANGE, SLICE_INDEX, SLICE_NEW_AXIS, SLICE_REST } kind; // the last is "..."
    int64_t start, stop, step;
} SliceItem;

typedef struct {
    int count;
    SliceItem items[2 * MAX_RANK];
} Slice;

// Fails with STATUS_CONFIG.
MUST_USE Status slice_parse(const char *text, Slice *slice);

// Gives the shape of whole[slice], and the view that indexes `whole` from it. Fails with STATUS_INPUT.
MUST_USE Status slice_apply(const Slice *slice, const Shape *whole, Shape *shape, View *view);

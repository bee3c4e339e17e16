// NumPy basic indexing as text: "100:200, :, 3".
#pragma once

#include "base/shape.h"
#include "base/status.h"

typedef struct {
    enum { SLICE_RANGE, SLICE_INDEX, SLICE_NEW_AXIS, SLICE_REST } kind; // the last is "..."
    int64_t start, stop, step;
} SliceItem;

// ":", which takes a whole axis.
#define SLICE_ALL ((SliceItem){SLICE_RANGE, 0, INT64_MAX, 1})

typedef struct {
    int count;
    SliceItem items[2 * MAX_RANK];
} Slice;

// A position or an end of a range, which counts from the end if it is negative, as one from 0 to `extent`.
int64_t slice_position(int64_t position, int64_t extent);
// How many positions a SLICE_RANGE takes.
int64_t slice_count(SliceItem range, int64_t extent);

// Fails with STATUS_CONFIG.
MUST_USE Status slice_parse(const char *text, Slice *slice);

// Gives a range or an index for each of `rank` axes, with no "...". False if there are too many items.
bool slice_spell_out(const SliceItem *items, int count, int rank, Slice *full);

// Gives the shape of whole[slice], and the view that indexes `whole` from it. Fails with STATUS_INPUT.
MUST_USE Status slice_apply(const Slice *slice, const Shape *whole, Shape *shape, View *view);

// The regular hyperslabs of virtual mappings, and how a pair of them becomes parts.
#pragma once

#include "pipeline/read/part.h"

// `length` positions, in runs of `block` that start `stride` apart.
typedef struct {
    int64_t start, stride, block, length;
} SlabAxis;

typedef struct {
    int rank;
    int unlimited; // the axis that goes on for ever, whose length is 0 until the caller sets it; or -1
    SlabAxis axis[MAX_RANK];
} Hyperslab;

// `shape` is that of the dataset. False if the selection is irregular, or has another rank.
bool hyperslab_of(hid_t space, const Shape *shape, Hyperslab *slab);
// The box around any finite selection, or else all of `shape`.
Hyperslab hyperslab_around(hid_t space, const Shape *shape);
bool selection_is_unlimited(hid_t space);

int64_t hyperslab_count(const Hyperslab *slab);
bool hyperslab_is_inside(const Hyperslab *slab, const Shape *shape);
// One past the last position; 0 if there is none.
int64_t slab_axis_end(const SlabAxis *axis);
// How many separate runs it has.
static inline int64_t slab_axis_blocks(const SlabAxis *axis) {
    return axis->stride > axis->block ? ceil_div(axis->length, axis->block) : 1;
}
// How many positions an axis that went on for ever would have below `extent`.
int64_t slab_axis_length_below(const SlabAxis *axis, int64_t extent);

// Appends parts that put the elements `from` of `store` at `to`. With `from` NULL they only mark the places.
// False, with nothing appended, if the two differ in shape or would take too many parts.
bool hyperslab_split(Arena *arena, const Hyperslab *to, const Hyperslab *from, Store *store, Parts *parts);

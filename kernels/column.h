// How kernels see a tile: dense columns, cut into lanes.
//
// Every array that a kernel is given starts on a 256-byte boundary unless its description says
// otherwise, and every mask holds only 0 and 1.
#pragma once

#include "base/scalar.h"
#include "base/shape.h"

BEGIN_C

// An element is present if `valid` (when there is one) says so and it is not NaN.
typedef struct {
    ElemType type;
    const void *data;
    const uint8_t *valid;
} Column;

// Maps a position, counted in C order over `extent`, to an index into something larger.
typedef struct {
    int rank;
    int64_t base;
    int64_t extent[MAX_RANK], stride[MAX_RANK];
} IndexMap;

RULE int64_t index_at(const IndexMap *map, int64_t position) {
    int64_t index = map->base;
    for (int a = map->rank - 1; a > 0; a--) {
        int64_t rest = position / map->extent[a];
        index += (position - rest * map->extent[a]) * map->stride[a];
        position = rest;
    }
    return map->rank ? index + position * map->stride[0] : index;
}

// Adds a faster-running axis, merging it with the one before where the two are dense.
RULE void index_map_append(IndexMap *map, int64_t extent, int64_t stride) {
    if (extent == 1)
        return;
    if (map->rank && map->stride[map->rank - 1] == extent * stride)
        extent *= map->extent[--map->rank];
    map->extent[map->rank] = extent;
    map->stride[map->rank++] = stride;
}

// A tile as an (outer, length, inner) array: outer x inner lanes of `length` elements.
typedef struct {
    int64_t outer, length, inner;
    IndexMap kept;  // from outer position * inner + inner position to the lane's number in the array
    IndexMap along; // from a position in the tile's part of a lane to one in the whole lane
} Lanes;

RULE int64_t lanes_elements(const Lanes *lanes) {
    return lanes->outer * lanes->length * lanes->inner;
}

// Where a position of a lane is in the tile.
RULE int64_t element_of_lane(const Lanes *lanes, int64_t lane, int64_t position) {
    return (lane / lanes->inner * lanes->length + position) * lanes->inner + lane % lanes->inner;
}

// Views `box` of the array `whole` as lanes along `axis_count` axes from `axis_first`.
void lanes_of_box(const Box *box, const Shape *whole, int axis_first, int axis_count, Lanes *lanes);
// One lane of `count` elements.
void lanes_flat(int64_t count, Lanes *lanes);

END_C

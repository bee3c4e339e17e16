// Cuts a shape into numbered tiles.
//
// First come blocks, which end where stored chunks do, so that no chunk is needed twice. A block
// that is too large to be a tile is cut again, into slabs; its chunks then wait in the reader's cache.
#pragma once

#include "base/input_info.h"

// How an axis runs through the chunks of a source. Without a source, any cut is as good as another.
typedef struct {
    const SourceInfo *source;
    int axis; // of the source
    int64_t start, step;
} Grain;

typedef struct {
    Shape domain;
    Grain grain[MAX_RANK];
    // Tiles should hold this many positions of that axis, if they can, before they grow along later ones.
    int deep_axis;
    int64_t depth;
    Shape block, tile; // the largest of each
} Tiling;

// With domain and grain set. Tiles get about `wanted` elements, or up to `most` if that keeps chunks
// whole. With `slabs`, each is a run of the C order, and they follow one another.
void tiling_choose(Tiling *tiling, int64_t wanted, int64_t most, bool slabs);

// Roughly how many tiles, or blocks, there are.
int64_t tiling_estimate(const Tiling *tiling, const Shape *part);

// Zero-initialise it to start.
typedef struct {
    bool has_started, is_done;
    bool starts_block; // the tile is its block's first
    Box block, tile;
} TileCursor;

// Moves cursor->tile to the next one within `region`; false when there are no more.
bool tiling_next(const Tiling *tiling, const Box *region, TileCursor *cursor);

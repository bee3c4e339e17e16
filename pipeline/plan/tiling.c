#include "pipeline/plan/tiling.h"

// Multiplies the extents of `part`, last axis first, until it has about `wanted` elements.
static void grow(Shape *part, const Shape *whole, int64_t wanted) {
    for (int a = part->rank - 1; a >= 0; a--) {
        int64_t times = max64(1, wanted / shape_count(part));
        part->extent[a] = min64(max64(whole->extent[a], 1), size_mul(part->extent[a], times));
        if (part->extent[a] < whole->extent[a])
            return;
    }
}

void tiling_choose(Tiling *tiling, int64_t wanted, int64_t most, bool slabs) {
    const Shape *domain = &tiling->domain;
    bool whole = false;
    tiling->block.rank = tiling->tile.rank = domain->rank;
    for (int a = 0; a < domain->rank; a++) {
        const Grain *grain = &tiling->grain[a];
        int64_t chunk = grain->source ? ceil_div(grain->source->chunk[grain->axis], grain->step) : 1;
        tiling->block.extent[a] = max64(1, whole ? domain->extent[a] : min64(chunk, domain->extent[a]));
        tiling->tile.extent[a] = 1;
        whole |= slabs && tiling->block.extent[a] > 1;
    }
    if (tiling->depth > 1 && !slabs) {
        int64_t *extent = &tiling->block.extent[tiling->deep_axis];
        *extent *= clamp64(most / shape_count(&tiling->block), 1, ceil_div(tiling->depth, *extent));
        *extent = clamp64(domain->extent[tiling->deep_axis], 1, *extent);
    }
    if (shape_count(&tiling->block) <= max64(most, 1)) {
        grow(&tiling->block, domain, wanted);
        tiling->tile = tiling->block;
    } else {
        grow(&tiling->tile, &tiling->block, wanted);
    }
}

int64_t tiling_estimate(const Tiling *tiling, const Shape *part) {
    int64_t count = 1;
    for (int a = 0; a < tiling->domain.rank; a++)
        count *= ceil_div(tiling->domain.extent[a], part->extent[a]);
    return count;
}

// Moves the end of a block back to the start of the chunk that it falls in.
static int64_t aligned_end(const Grain *grain, int64_t begin, int64_t end) {
    int64_t at = grain->start + end * grain->step;
    if (at < 0) // a load that lags has not begun
        return end;
    int64_t chunk_start = source_chunk_start(grain->source, grain->axis, at);
    int64_t aligned = chunk_start > grain->start ? ceil_div(chunk_start - grain->start, grain->step) : 0;
    return aligned > begin ? aligned : end;
}

// Steps `part` to its next place within `whole`, or with `restart` to its first. False after the last.
static bool step(Box *part, const Box *whole, const Shape *largest, const Grain *grain, bool restart) {
    int rank = part->shape.rank = largest->rank, moved = rank - 1;
    while (!restart && moved >= 0 &&
           part->origin[moved] + part->shape.extent[moved] ==
               whole->origin[moved] + whole->shape.extent[moved])
        moved--;
    if (!restart && moved < 0)
        return false;
    for (int a = restart ? 0 : moved; a < rank; a++) {
        int64_t begin = !restart && a == moved ? part->origin[a] + part->shape.extent[a] : whole->origin[a];
        int64_t left = whole->origin[a] + whole->shape.extent[a] - begin,
                extent = min64(left, largest->extent[a]);
        if (extent < left && grain && grain[a].source)
            extent = aligned_end(&grain[a], begin, begin + extent) - begin;
        part->origin[a] = begin;
        part->shape.extent[a] = extent;
    }
    return true;
}

bool tiling_next(const Tiling *tiling, const Box *region, TileCursor *cursor) {
    bool first = !cursor->has_started;
    cursor->has_started = true;
    cursor->is_done |= first && shape_count(&region->shape) == 0;
    cursor->starts_block =
        !cursor->is_done && (first || !step(&cursor->tile, &cursor->block, &tiling->tile, NULL, false));
    if (cursor->starts_block) {
        cursor->is_done = !step(&cursor->block, region, &tiling->block, tiling->grain, first);
        step(&cursor->tile, &cursor->block, &tiling->tile, NULL, true);
    }
    return !cursor->is_done;
}

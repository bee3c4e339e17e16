#include "stages/aggregate/arrangement.h"

// Below this, a lane is too short for vectors to run along it.
enum { LONG_ROW = 32 };

// An axis of the tile, or one of the two that a blocked axis splits into.
typedef struct {
    bool is_reduced;
    int64_t extent, stride; // in the tile
    int64_t step;           // in the whole lane if it is reduced, and else in the entries
    int64_t start_step, result_step;
} Dimension;

typedef struct {
    int count;
    Dimension items[2 * MAX_RANK];
} Dimensions;

static bool has_whole_blocks(const Stage *stage) {
    return stage->cuts.whole_lanes && stage->groups.has_blocks;
}

bool arrangement_may_gather(const Stage *stage) {
    return has_whole_blocks(stage) || !stage_axes_are_adjacent(stage);
}

// The axes along which the tile ends in a short block.
static uint32_t ragged_axes(const Work *work) {
    const Stage *stage = work->task->stage;
    uint32_t ragged = 0;
    for (int a = 0; has_whole_blocks(stage) && a < stage->shape.rank; a++)
        ragged |= (uint32_t)(work->box.shape.extent[a] % stage->groups.block[a] != 0) << a;
    return ragged;
}

int arrangement_count(const Work *work) {
    return 1 << __builtin_popcount(ragged_axes(work));
}

static void add(Dimensions *dimensions, Dimension dimension) {
    if (dimension.extent != 1)
        dimensions->items[dimensions->count++] = dimension;
}

// Bit k of `part` chooses the short block on the kth ragged axis. False if the part is empty.
static bool list_dimensions(const Work *work, int part, Dimensions *dimensions, Arrangement *arrangement) {
    const Stage *stage = work->task->stage;
    const Box *box = &work->box;
    bool in_blocks = has_whole_blocks(stage);
    uint32_t ragged = ragged_axes(work);
    int64_t stride[MAX_RANK], entry_stride[MAX_RANK], lane_stride[MAX_RANK], result_stride[MAX_RANK];
    shape_strides(&box->shape, 1, stride);
    shape_strides(&stage->groups.shape, work->task->entry_width, entry_stride);
    for (int64_t a = box->shape.rank - 1, along = 1, results = 1; a >= 0; a--) {
        lane_stride[a] = along, result_stride[a] = results;
        along *= stage_reduces(stage, (int)a) ? stage->shape.extent[a] : 1;
        results *= in_blocks ? ceil_div(box->shape.extent[a], stage->groups.block[a]) : 1;
    }
    for (int a = 0; a < box->shape.rank; a++) {
        int64_t origin = box->origin[a], extent = box->shape.extent[a];
        if (!stage_reduces(stage, a) || !in_blocks) {
            bool is_reduced = stage_reduces(stage, a);
            int64_t step = is_reduced ? lane_stride[a] : entry_stride[stage_result_axis(stage, a)];
            (is_reduced ? &arrangement->lanes.along : &arrangement->lanes.kept)->base += origin * step;
            add(dimensions, (Dimension){is_reduced, extent, stride[a], step, 0, result_stride[a]});
            continue;
        }
        int64_t block = stage->groups.block[a], full = extent / block;
        bool is_short = ragged >> a & part & 1;
        part >>= (int)(ragged >> a & 1);
        int64_t first = is_short ? full : 0;
        if (!is_short && full == 0)
            return false;
        arrangement->gather.base += first * block * stride[a];
        arrangement->lanes.kept.base += (origin / block + first) * entry_stride[a];
        arrangement->starts.base += (origin + first * block) * lane_stride[a];
        arrangement->results.base += first * result_stride[a];
        add(dimensions, (Dimension){false, is_short ? 1 : full, block * stride[a], entry_stride[a],
                                    block * lane_stride[a], result_stride[a]});
        add(dimensions, (Dimension){true, is_short ? extent % block : block, stride[a], lane_stride[a]});
    }
    return true;
}

// Appends those of the dimensions [first, end) that are reduced, or that are not, and returns their elements.
static int64_t append(const Dimensions *dimensions, int first, int end, bool reduced,
                      Arrangement *arrangement) {
    int64_t count = 1;
    for (const Dimension *each = dimensions->items + first; each < dimensions->items + end; each++) {
        if (each->is_reduced != reduced)
            continue;
        count *= each->extent;
        index_map_append(&arrangement->gather, each->extent, each->stride);
        index_map_append(reduced ? &arrangement->lanes.along : &arrangement->lanes.kept, each->extent,
                         each->step);
        if (reduced)
            continue;
        index_map_append(&arrangement->starts, each->extent, each->start_step);
        index_map_append(&arrangement->results, each->extent, each->result_step);
    }
    return count;
}

bool arrangement_of(const Work *work, int part, Arrangement *arrangement) {
    Lanes *lanes = &arrangement->lanes;
    IndexMap *maps[] = {&lanes->kept, &lanes->along, &arrangement->gather, &arrangement->starts,
                        &arrangement->results};
    Dimensions dimensions;
    for (int k = 0; k < COUNT_OF(maps); k++)
        maps[k]->base = maps[k]->rank = 0;
    dimensions.count = 0;
    if (!list_dimensions(work, part, &dimensions, arrangement))
        return false;

    // The kept dimensions before `split` become the outer ones. If the reduced ones are adjacent, nothing
    // moves.
    int count = dimensions.count, split = 0, runs = 0;
    for (int k = count - 1; k >= 0; k--)
        if (dimensions.items[k].is_reduced) {
            runs += k == count - 1 || !dimensions.items[k + 1].is_reduced;
            split = k;
        }
    if (runs > 1)
        split = dimensions.items[count - 1].is_reduced && dimensions.items[count - 1].extent >= LONG_ROW
                    ? count
                    : 0;
    lanes->outer = append(&dimensions, 0, split, false, arrangement);
    lanes->length = append(&dimensions, 0, count, true, arrangement);
    lanes->inner = append(&dimensions, split, count, false, arrangement);
    arrangement->is_gathered = runs > 1 || lanes_elements(lanes) < work->count;
    if (!has_whole_blocks(work->task->stage))
        arrangement->starts.rank = 0;
    return true;
}

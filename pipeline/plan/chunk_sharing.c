#include "pipeline/plan/chunk_sharing.h"

// What sharing may keep for later blocks, however much memory there is.
static const int64_t MOST_LAG_BYTES = 256 * MIB;
// What a cache and the allocator take for a chunk, besides its data.
static const int64_t ENTRY_BYTES = 384;

// The loads of one cache. They differ only in where they start, and in their counts on fixed axes.
typedef struct {
    const Load *first;
    int count;
    // On each axis of the source: the lowest and highest start, and the last position that any load takes.
    int64_t low[MAX_RANK], high[MAX_RANK], last[MAX_RANK];
    int64_t lag_bytes, waiting_bytes; // of chunks that wait for later blocks; and of all that wait
} Slices;

static Slices slices_of(const Load *load, const Shape *domain) {
    Slices slices = {.first = load, .count = 1};
    Selection all;
    load_selection(load, &(Box){.shape = *domain}, &all);
    for (int a = 0; a < all.shape.rank; a++) {
        slices.low[a] = load_start(&load->axis[a]);
        slices.high[a] = slices.low[a] + load->axis[a].halo * all.step[a];
        slices.count = load->axis[a].halo ? 2 : slices.count; // a halo is as good as another slice
        slices.last[a] = all.start[a] + max64(0, all.shape.extent[a] - 1) * all.step[a];
    }
    return slices;
}

// False unless the two move in step, and come within a chunk of each other.
static bool join(Slices *into, const Slices *other) {
    const SourceInfo *source = into->first->source;
    for (int a = 0; a < source->shape.rank; a++) {
        AxisMap own = into->first->axis[a].map, others = other->first->axis[a].map;
        if (own.from != others.from || (own.from != FIXED_AXIS && own.step != others.step) ||
            max64(into->low[a], other->low[a]) - min64(into->last[a], other->last[a]) >= source->chunk[a])
            return false;
        into->low[a] = min64(into->low[a], other->low[a]);
        into->high[a] = max64(into->high[a], other->high[a]);
        into->last[a] = max64(into->last[a], other->last[a]);
    }
    into->count += other->count;
    return true;
}

// Whether blocks end where chunks do, for the load that is furthest along an axis of the source.
static bool is_aligned(const Slices *slices, const Tiling *tiling, int axis) {
    AxisMap map = slices->first->axis[axis].map;
    const Grain *grain = &tiling->grain[map.from];
    int64_t chunk = slices->first->source->chunk[axis], start = slices->high[axis];
    if (!grain->source)
        return start % chunk == 0 && tiling->block.extent[map.from] * map.step % chunk == 0;
    return chunk == 1 || (grain->step == map.step && grain->source->chunk[grain->axis] % chunk == 0 &&
                          (grain->start - start) % chunk == 0);
}

// Numbers of chunks along one axis of a source.
typedef struct {
    int64_t all, in_block;
    int64_t lag; // that one block leaves for later ones
} ChunkCounts;

static ChunkCounts count_chunks(const Slices *slices, const Tiling *tiling, int axis) {
    AxisMap map = slices->first->axis[axis].map;
    int64_t chunk = slices->first->source->chunk[axis],
            all = max64(slices->last[axis] / chunk - max64(slices->low[axis], 0) / chunk + 1, 1);
    if (map.from == FIXED_AXIS)
        return (ChunkCounts){all, all};
    int64_t block = tiling->block.extent[map.from], whole = tiling->domain.extent[map.from];
    all = min64(all, size_mul(whole, slices->count)); // a long step passes over chunks
    if (block >= whole)
        return (ChunkCounts){all, all};
    int64_t straddling = !is_aligned(slices, tiling, axis);
    return (ChunkCounts){all, min64(ceil_div(block * map.step, chunk) + straddling, block * slices->count),
                         ceil_div(slices->high[axis] - slices->low[axis], chunk) + straddling};
}

static bool tiles_cut_chunks(const Load *load, const Tiling *tiling) {
    bool cuts = load_repeating_axis(load, &tiling->tile, &tiling->block) < tiling->block.rank;
    for (int a = 0; a < load->source->shape.rank; a++) {
        int64_t from = load->axis[a].map.from;
        cuts |= from != FIXED_AXIS && tiling->tile.extent[from] < tiling->block.extent[from] &&
                tiling->tile.extent[from] % load->source->chunk[a];
    }
    return cuts;
}

// From the first axis on which a block leaves chunks for later ones, a band of them waits across all the
// later axes. So do the chunks of the blocks under way, and those that are decoded ahead. Along an axis that
// a load is broadcast over, a block leaves all its chunks.
static void size_waiting(Slices *slices, const Tiling *tiling, int workers) {
    const SourceInfo *source = slices->first->source;
    int64_t all = 1, in_block = 1, band = 0, each_bytes = size_add(source->chunk_bytes, ENTRY_BYTES);
    int repeating = load_repeating_axis(slices->first, &tiling->block, &tiling->domain);
    for (int a = 0; a < source->shape.rank; a++) {
        ChunkCounts counts = count_chunks(slices, tiling, a);
        band = !band && slices->first->axis[a].map.from > repeating ? in_block : band;
        band = band ? size_mul(band, counts.all) : size_mul(in_block, counts.lag);
        in_block = size_mul(in_block, counts.in_block);
        all = size_mul(all, counts.all);
    }
    band = !band && repeating < tiling->domain.rank ? in_block : band;
    int64_t blocks = shape_equal(&tiling->block, &tiling->tile) ? (slices->count > 1 ? workers : 0)
                     : slices->count > 1                        ? 1
                                                                : tiles_cut_chunks(slices->first, tiling);
    int64_t waiting = size_add(band, size_mul(blocks, in_block));
    slices->lag_bytes = size_mul(min64(band, all), each_bytes);
    slices->waiting_bytes =
        waiting ? size_mul(min64(size_add(waiting, 2 * (int64_t)workers), all), each_bytes) : 0;
}

static bool uses_cache(const Load *load, const Shape *domain) {
    return load->source->chunk_bytes && !load->decodes_on_gpu && shape_count(domain);
}

ChunkSharing chunk_sharing_choose(const Program *program, const Tiling *tiling, int workers,
                                  int64_t spare_bytes) {
    ChunkSharing sharing = {0};
    Arena arena = {0};
    Load *const *loads = program->loads.items;
    Slices *caches = NEW_ARRAY(&arena, Slices, program->loads.count); // empty for a load without its own
    for (int k = 0; k < program->loads.count; k++) {
        loads[k]->cache = k;
        if (!uses_cache(loads[k], &program->domain))
            continue;
        caches[k] = slices_of(loads[k], &program->domain);
        size_waiting(&caches[k], tiling, workers);
        sharing.waiting_bytes = size_add(sharing.waiting_bytes, caches[k].waiting_bytes);
    }
    for (int k = 0; k < program->loads.count; k++)
        for (int earlier = k - 1; earlier >= 0 && caches[k].count; earlier--) {
            if (!caches[earlier].count || loads[earlier]->source != loads[k]->source ||
                loads[earlier]->picked || loads[k]->picked)
                continue;
            Slices both = caches[earlier];
            if (!join(&both, &caches[k]))
                continue;
            size_waiting(&both, tiling, workers);
            int64_t apart_bytes = size_add(caches[earlier].waiting_bytes, caches[k].waiting_bytes),
                    total_bytes = size_add(sharing.waiting_bytes - apart_bytes, both.waiting_bytes);
            if (both.waiting_bytes > apart_bytes &&
                (total_bytes > spare_bytes || both.lag_bytes > max64(MOST_LAG_BYTES, apart_bytes)))
                continue;
            caches[earlier] = both;
            caches[k].count = 0;
            loads[k]->cache = earlier;
            sharing.waiting_bytes = total_bytes;
            sharing.lag_records = max64(sharing.lag_records, both.lag_bytes / loads[k]->source->record_bytes);
        }
    arena_free(&arena);
    return sharing;
}

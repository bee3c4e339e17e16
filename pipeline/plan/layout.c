#include "pipeline/plan/layout.h"

#include "pipeline/plan/chunk_sharing.h"
#include "stages/graph/format.h"

// A CPU tile stays in its core's cache from the read to the last stage. Tiles that take tickets are
// larger, so that passing on a ticket stays cheap.
static const int64_t CPU_TILE_BYTES = 256 * KIB, CPU_ORDERED_TILE_BYTES = MIB;
// Slots of this size keep the link fullest; a GPU tile gathers several, to spread the cost of launches.
static const int64_t SLOT_BYTES = 4 * MIB, GPU_TILE_BYTES = 16 * MIB, BYTES_PER_LAUNCH = 3 * MIB;
// How far a tile may grow to keep a chunk whole, and what all tiles together may then take on the host.
static const int64_t WHOLE_CHUNK_BYTES = 32 * MIB, WHOLE_CHUNK_TOTAL_BYTES = 512 * MIB;
static const int64_t SMALL_TILE_BYTES = 64 * KIB, LEAST_TILE_BYTES = 4 * KIB;
// Neighbouring tiles both read a halo, so a tile is this many times as large.
static const int64_t HALOS_IN_TILE = 32;

// A strip's widest register stays in the cache beside its tile.
static const int64_t STRIP_ELEMENTS = 16 * KIB;
// Whole lanes that lie side by side are read in runs of this many, and computed in strips of that many.
static const int64_t LANES_IN_RUN = 1024, LANES_IN_STRIP = 64;
// Where every frame meets the same large state or map, a CPU tile takes this many frames, so that each part
// of that is fetched once for them all. Frames that go to different groups share less. A period's part
// stays in the cache from one tile to the next.
static const int64_t DEPTH = 16, GROUPED_DEPTH = 64, PERIOD_DEPTH = 8, DEEP_TILE_BYTES = MIB;

// A rank reads this much in a row, if it need not wait for others. Larger blocks than the second are assigned
// by the tile.
static const int64_t RANGE_BYTES = 32 * MIB, ASSIGNED_BLOCK_BYTES = GIB;
// Two ranks decode the chunks that slices share across the edge of a range, so a range is this many times
// as long as that, within a limit.
static const int64_t LAGS_IN_RANGE = 16, LONGEST_RANGE_BYTES = 512 * MIB;

typedef struct {
    const Program *program;
    const Resources *resources;
    const Load *costliest;        // the chunked load that tiles follow, if there is one
    double bytes_per_position;    // of input, on the cut axes
    double elements_per_position; // in the widest frame
    bool slabs, takes_tickets;
    bool has_columns; // a task does much for each lane of each tile
    int64_t carry_bytes, halo_bytes, launches;
    int64_t neighbours; // the most whole lanes that lie side by side, and that tiles may cut apart
} Sizer;

static void choose_depth(const Program *program, Tiling *tiling) {
    EACH (step, program->residents) {
        bool follows_frames = (*step)->kind == STEP_TAKE || (*step)->frame->cut[0] != 0;
        for (int a = 0; a < (*step)->view->rank; a++)
            follows_frames |= (*step)->view->axis[a].from == 0;
        if (!follows_frames && program->cut_rank > 1 && result_bytes((*step)->result) > CPU_TILE_BYTES / 2)
            tiling->depth = DEPTH;
    }
    EACH (planned, program->tasks) {
        const Task *task = &(*planned)->task;
        int first = task->stage->axis_first, count = task->stage->axis_count;
        if (first == 0 && count > 0 && count < program->cut_rank && !task->stage->cuts.whole_lanes &&
            !task->stage->cuts.whole_axes &&
            max64(state_bytes(&task->layout), task->host_bytes) > CPU_TILE_BYTES / 2) {
            const Groups *groups = &task->stage->groups;
            tiling->deep_axis = count - 1;
            tiling->depth = groups->has_periods ? PERIOD_DEPTH : groups->ids ? GROUPED_DEPTH : DEPTH;
        }
    }
}

// Groups within each frame are summed best from a long run of one frame.
static bool groups_within_frames(const Program *program) {
    EACH (planned, program->tasks)
        if ((*planned)->task.stage->groups.count && (*planned)->task.stage->axis_first > 0)
            return true;
    return false;
}

// What the halos add to a tile that holds all of the later axes.
static int64_t halo_bytes(const Load *load, const Shape *domain) {
    int64_t most = 0;
    for (const LoadAxis *axis = load->axis; axis < load->axis + load->source->shape.rank; axis++) {
        Shape halo = *domain;
        for (int a = 0; axis->halo && a <= axis->map.from; a++)
            halo.extent[a] = a < axis->map.from;
        most = max64(most, axis->halo ? load_bytes(load, &halo) : 0);
    }
    return most;
}

static Sizer size_up(const Program *program, const Resources *resources, Tiling *tiling) {
    Sizer sizer = {.program = program, .resources = resources, .launches = program->steps.count};
    const Shape *domain = &program->domain;
    double positions = (double)max64(1, shape_count(domain));
    EACH (load, program->loads) {
        int64_t size_bytes = load_bytes(*load, domain);
        sizer.bytes_per_position += (double)size_bytes / positions;
        sizer.halo_bytes = max64(sizer.halo_bytes, halo_bytes(*load, domain));
        if ((*load)->source->chunk_bytes &&
            (!sizer.costliest || size_bytes > load_bytes(sizer.costliest, domain)))
            sizer.costliest = *load;
    }
    EACH (planned, program->tasks) {
        const Task *task = &(*planned)->task;
        double own = (double)shape_count(&task->stage->shape) / positions;
        sizer.bytes_per_position = fmax(sizer.bytes_per_position, program->loads.count ? own : 8 * own);
        sizer.slabs |= task->stage->cuts.needs_slabs;
        sizer.elements_per_position = fmax(sizer.elements_per_position, own);
        sizer.launches += task->more_launches;
        sizer.has_columns |= task->scratch_per_column > 0;
        if (task->stage->cuts.whole_axes && program->cut_rank > __builtin_ctz(task->stage->cuts.whole_axes))
            sizer.neighbours =
                max64(sizer.neighbours, stage_neighbouring_lanes(task->stage, task->stage->cuts.whole_axes));
        sizer.takes_tickets |= task_takes_tickets(task);
        sizer.carry_bytes = size_add(sizer.carry_bytes, task_carry_bytes(task));
        // A chunk that two ranks share crosses between them too.
        sizer.carry_bytes = size_add(sizer.carry_bytes, format_shared_chunk_bytes(task->stage));
    }
    sizer.bytes_per_position = fmax(sizer.bytes_per_position, 1);
    *tiling = (Tiling){.domain = *domain};
    if (resources->on_host && !sizer.slabs && !sizer.takes_tickets)
        choose_depth(program, tiling);
    if (sizer.has_columns && !sizer.slabs && program->cut_rank > 1)
        tiling->depth = DEPTH;
    for (int a = 0; sizer.costliest && a < sizer.costliest->source->shape.rank; a++) {
        const LoadAxis *axis = &sizer.costliest->axis[a];
        if (axis->map.from != FIXED_AXIS)
            tiling->grain[axis->map.from] =
                (Grain){sizer.costliest->source, a, load_start(axis) + axis->halo * axis->map.step,
                        axis->map.step * axis->scale};
    }
    return sizer;
}

void layout_slots(const SourceInfo *source, const Selection *selection, Tiling *parts) {
    parts->domain = selection->shape;
    parts->depth = 0;
    for (int a = 0; a < selection->shape.rank; a++)
        parts->grain[a] =
            (Grain){source->chunk_bytes ? source : NULL, a, selection->start[a], selection->step[a]};
    tiling_choose(parts, SLOT_BYTES / source->record_bytes, INT64_MAX, true);
}

static int64_t slot_bytes(const Program *program, const Layout *layout) {
    // A slot also carries what is saved, and small fetches.
    int64_t largest = 4 * KIB;
    EACH (step, program->steps)
        if ((*step)->kind >= STEP_TASK)
            largest = max64(largest, min64(SLOT_BYTES, frame_count((*step)->frame, &layout->tiling.tile)));
    EACH (load, program->loads) {
        Selection selection;
        Tiling parts;
        load_largest(*load, &layout->tiling.tile, &selection);
        layout_slots((*load)->source, &selection, &parts);
        // A smaller tile may be cut otherwise, but not into parts above both of these.
        int64_t part_bytes =
            (*load)->decodes_on_gpu ? 0 : size_mul(shape_count(&parts.tile), (*load)->source->record_bytes);
        largest =
            max64(largest, max64(part_bytes, min64(SLOT_BYTES, load_bytes(*load, &layout->tiling.tile))));
    }
    return round_up(largest, 4 * KIB);
}

// For casting and compressing. A mask that goes with what is saved leaves the GPU whole.
static int64_t writer_bytes(const Sizer *sizer, const Layout *layout) {
    int64_t total = 0, mask_bytes = 0;
    EACH (planned, sizer->program->tasks) {
        const Task *task = &(*planned)->task;
        if (!task->is_replay)
            total += format_threads_bytes(task->stage, layout->workers) +
                     (sizer->resources->ranks > 1 ? format_ranks_bytes(task->graph, task->stage) : 0);
    }
    EACH (step, sizer->program->steps)
        if ((*step)->kind == STEP_SAVE && (*step)->in[1] && !sizer->resources->on_host)
            mask_bytes = max64(mask_bytes, frame_count((*step)->frame, &layout->tiling.tile));
    return size_add(total, size_mul(mask_bytes, layout->workers));
}

// What a reader holds to pick rows from: a piece of a strided read, or one row of a tile.
static int64_t picking_bytes(const Program *program, const Shape *tile) {
    int64_t most = 0;
    EACH (load, program->loads) {
        Selection row;
        if (!(*load)->picked)
            continue;
        load_largest(*load, tile, &row);
        row.shape.extent[(*load)->picked->axis] = 1;
        most = max64(most, max64(READ_AHEAD_BYTES, shape_count(&row.shape) * (*load)->source->record_bytes));
    }
    return most;
}

// Fills in the layout for one choice, and returns what it needs on the GPU.
static int64_t try_layout(const Sizer *sizer, int workers, int64_t wanted_bytes, int64_t most_bytes,
                          Layout *layout) {
    const Program *program = sizer->program;
    bool on_host = sizer->resources->on_host;
    tiling_choose(&layout->tiling, (int64_t)((double)wanted_bytes / sizer->bytes_per_position),
                  (int64_t)((double)most_bytes / sizer->bytes_per_position), sizer->slabs);
    layout->workers = (int)clamp64(tiling_estimate(&layout->tiling, &layout->tiling.tile), 1, workers);
    bool is_flat = groups_within_frames(program);
    layout->strips = (Tiling){layout->tiling.tile, .deep_axis = layout->tiling.deep_axis,
                              .depth = is_flat ? 0 : layout->tiling.depth};
    tiling_choose(&layout->strips,
                  program->runs_in_strips ? max64(min64(sizer->neighbours, LANES_IN_STRIP),
                                                  (int64_t)((double)(STRIP_ELEMENTS << is_flat) /
                                                            fmax(sizer->elements_per_position, 1)))
                                          : INT64_MAX,
                  INT64_MAX, sizer->slabs);
    // The frames of a tile take turns, so that they find each part of a map in the cache.
    if (is_flat && layout->tiling.depth && layout->tiling.deep_axis == 0)
        layout->strips.block.extent[0] = layout->tiling.tile.extent[0];
    layout->worker_bytes =
        program_place(program, &layout->tiling.tile, &layout->strips.tile, &layout->scratch_offset);
    layout->gpu_decoding = gpu_decoding_room(program, &layout->tiling.tile, layout->worker_bytes);
    if (layout->gpu_decoding.staging_bytes)
        layout->worker_bytes =
            size_add(layout->gpu_decoding.offset_bytes,
                     layout->gpu_decoding.staging_bytes + layout->gpu_decoding.spare_bytes);
    layout->slot_bytes = on_host ? 0 : slot_bytes(program, layout);

    // A reader holds a chunk as stored, and two steps of decoding it; or a piece of a strided read.
    int64_t reader_bytes = 0, state_total = 0, host_bytes = sizer->resources->held_bytes;
    EACH (load, program->loads)
        reader_bytes =
            max64(reader_bytes, max64(size_mul(3, (*load)->source->chunk_bytes),
                                      min64(READ_AHEAD_BYTES, load_bytes(*load, &program->domain))));
    reader_bytes += picking_bytes(program, &layout->tiling.tile);
    EACH (planned, program->tasks) {
        const Task *task = &(*planned)->task;
        state_total = size_add(state_total, size_mul(size_add(state_bytes(&task->layout), 512),
                                                     state_copies(&task->layout, layout->workers, on_host)));
        state_total = size_add(state_total, task_carry_bytes(task));
        host_bytes = size_add(host_bytes, task->host_bytes);
        // Such a stage fetches whole tiles.
        if (!on_host && task->stage->columns & COLUMN_FILLED)
            reader_bytes += frame_count((*planned)->frame, &layout->tiling.tile) *
                            type_size(task->stage->operands[0]->type);
    }
    layout->reader_bytes = size_add(size_mul(reader_bytes, layout->workers), writer_bytes(sizer, layout));
    int64_t all_workers = size_mul(layout->worker_bytes, layout->workers);
    host_bytes = size_add(
        host_bytes,
        on_host ? all_workers : size_mul(layout->slot_bytes, SLOTS_PER_WORKER * (int64_t)layout->workers));
    layout->host_bytes =
        size_add(size_add(host_bytes, state_total),
                 size_add(layout->reader_bytes, 512 * (int64_t)layout->workers +
                                                    8 * (int64_t)program->n_counters * layout->workers));
    return on_host ? 0 : size_add(all_workers, state_total);
}

static int64_t least_tile_bytes(const Sizer *sizer) {
    const Resources *resources = sizer->resources;
    // The carry goes to the next rank after each tile range, and should be small beside it.
    int64_t least_bytes =
        resources->ranks > 1 ? min64(sizer->carry_bytes / resources->threads, 8 * MIB) * 8 : 0;
    least_bytes = max64(least_bytes, min64(size_mul(sizer->halo_bytes, HALOS_IN_TILE), SLOT_BYTES));
    return max64(least_bytes,
                 (int64_t)fmin(sizer->bytes_per_position * (double)min64(sizer->neighbours, LANES_IN_RUN),
                               (double)WHOLE_CHUNK_BYTES));
}

static int64_t default_tile_bytes(const Sizer *sizer, const Tiling *tiling) {
    const Resources *resources = sizer->resources;
    int64_t least_bytes = least_tile_bytes(sizer);
    if (resources->on_host)
        return max64(least_bytes, sizer->takes_tickets ? CPU_ORDERED_TILE_BYTES
                                  : tiling->depth      ? DEEP_TILE_BYTES
                                                       : CPU_TILE_BYTES);
    // Enough tiles that the workers finish together, and each large enough that the link hides its launches.
    double total_bytes = sizer->bytes_per_position * (double)shape_count(&sizer->program->domain);
    int64_t most_bytes = clamp64(sizer->launches * BYTES_PER_LAUNCH, GPU_TILE_BYTES, 4 * GPU_TILE_BYTES);
    int64_t even_bytes =
        (int64_t)fmin(total_bytes / 4 / resources->threads / resources->ranks, (double)most_bytes);
    least_bytes = max64(least_bytes, gpu_decoding_tile_bytes(sizer->program, resources));
    return max64(least_bytes, max64(1, even_bytes / SLOT_BYTES) * SLOT_BYTES);
}

// Tiles that take tickets wait for the rank before, so a tile range is only what the workers can hold at
// once.
static void choose_tile_range(const Sizer *sizer, int64_t lag_records, Layout *layout) {
    const Tiling *tiling = &layout->tiling;
    int ranks = sizer->resources->ranks;
    layout->assigns_blocks = ranks > 1 && sizer->bytes_per_position * (double)shape_count(&tiling->block) <=
                                              (double)ASSIGNED_BLOCK_BYTES;
    const Shape *assigned = layout->assigns_blocks ? &tiling->block : &tiling->tile;
    int64_t unit = max64(1, shape_count(assigned));
    int64_t unit_bytes = (int64_t)(sizer->bytes_per_position * (double)unit);
    int64_t fair = tiling_estimate(tiling, assigned) / ranks / 8;
    double lag_bytes = ranks > 1 ? sizer->bytes_per_position * (double)lag_records : 0;
    int64_t long_bytes =
        max64(RANGE_BYTES, (int64_t)fmin(lag_bytes * (double)LAGS_IN_RANGE, (double)LONGEST_RANGE_BYTES));
    layout->range_units =
        max64(1, min64(fair, sizer->takes_tickets ? layout->workers * shape_count(&tiling->tile) / unit
                                                  : long_bytes / unit_bytes));
    layout->range_bytes = layout->range_units * unit_bytes;
}

// Starts from what is fastest, and gives way until it fits.
static Status fit(const Sizer *sizer, Layout *layout) {
    const Resources *resources = sizer->resources;
    int64_t wanted = resources->batch_bytes ? min64(resources->batch_bytes, GIB)
                                            : default_tile_bytes(sizer, &layout->tiling);
    int64_t most = sizer->costliest && sizer->costliest->decodes_on_gpu ? GIB
                   : resources->batch_bytes                             ? wanted
                                                                        : WHOLE_CHUNK_BYTES;
    // Many registers would not stay in the cache beside a usual tile. Filling them takes so long that tickets
    // stay cheap in a small one, unless they pass between ranks.
    bool may_be_small = sizer->takes_tickets ? wanted == CPU_ORDERED_TILE_BYTES && resources->ranks == 1
                                             : wanted == CPU_TILE_BYTES;
    if (resources->on_host && !resources->batch_bytes && may_be_small) {
        try_layout(sizer, resources->threads, wanted, most, layout);
        if (layout->worker_bytes > 4 * wanted)
            wanted = sizer->takes_tickets ? max64(CPU_TILE_BYTES, least_tile_bytes(sizer)) : wanted / 2;
    }
    // Leave a skyline some room, while there are easy ways to.
    int64_t comfortable = resources->held_bytes + (resources->host_bytes - resources->held_bytes) / 2;
    for (int workers = resources->threads;;) {
        int64_t device_bytes = try_layout(sizer, workers, wanted, most, layout);
        int64_t tiles_bytes =
            size_mul(layout->workers,
                     resources->on_host ? layout->worker_bytes : SLOTS_PER_WORKER * layout->slot_bytes);
        bool is_roomy = layout->host_bytes <= comfortable && device_bytes <= resources->device_bytes / 2;
        bool fits = layout->host_bytes <= resources->host_bytes && device_bytes <= resources->device_bytes;
        if (most > wanted && (!is_roomy || tiles_bytes > WHOLE_CHUNK_TOTAL_BYTES))
            most = max64(wanted, most / 2);
        else if (!is_roomy && wanted > (fits || layout->workers > 1 ? SMALL_TILE_BYTES : LEAST_TILE_BYTES))
            most = wanted /= 2;
        else if (fits)
            return STATUS_OK;
        else if (layout->workers > 1)
            workers = layout->workers / 2;
        else if (layout->host_bytes > resources->host_bytes)
            return FAIL(STATUS_RESOURCE,
                        "the job needs %s of memory (%s of it for results), and `memory` is %s",
                        bytes_text(layout->host_bytes).text, bytes_text(resources->held_bytes).text,
                        bytes_text(resources->host_bytes).text);
        else
            return FAIL(STATUS_RESOURCE, "the job needs %s on the GPU, which has %s free; try --device cpu",
                        bytes_text(device_bytes).text, bytes_text(resources->device_bytes).text);
    }
}

static bool cuts_across_chunks(const Sizer *sizer, const Load *load, const Tiling *tiling) {
    if (load == sizer->costliest)
        return !shape_equal(&tiling->block, &tiling->tile);
    bool cuts = false;
    for (int a = 0; a < load->source->shape.rank; a++) {
        int64_t from = load->axis[a].map.from;
        cuts |= from != FIXED_AXIS && tiling->tile.extent[from] < tiling->domain.extent[from] &&
                tiling->tile.extent[from] % load->source->chunk[a];
    }
    return cuts;
}

// The GPU has no cache of chunks, so each must belong to one tile. Gives whether anything changed.
static bool decode_less_on_gpu(const Sizer *sizer, const Layout *layout, bool fits) {
    bool changed = false;
    EACH (each, sizer->program->loads) {
        Load *load = *each;
        if (!load->decodes_on_gpu || (fits && !cuts_across_chunks(sizer, load, &layout->tiling)))
            continue;
        load->decodes_on_gpu = false;
        load->why_not =
            fits ? "the stages cut across its chunks" : "there is not enough memory for it on the GPU";
        changed = true;
    }
    return changed;
}

Status layout_choose(const Program *program, const Resources *resources, Layout *layout) {
    Sizer sizer = size_up(program, resources, &layout->tiling);
    Status status;
    gpu_decoding_choose(program, resources);
    do
        status = fit(&sizer, layout);
    while (decode_less_on_gpu(&sizer, layout, status == STATUS_OK));
    TRY(status);
    int64_t spare = (resources->host_bytes - layout->host_bytes) / 4 * 3;
    ChunkSharing sharing = chunk_sharing_choose(program, &layout->tiling, layout->workers, spare);
    choose_tile_range(&sizer, sharing.lag_records, layout);
    layout->cache_bytes = spare;
    layout->may_spill = sharing.waiting_bytes > spare;
    layout->host_bytes += min64(sharing.waiting_bytes, spare);
    return STATUS_OK;
}

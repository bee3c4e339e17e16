#include "pipeline/plan/scheduler.h"

static void advance(Scheduler *scheduler) {
    Regions *regions = &scheduler->regions;
    while (regions->count && !tiling_next(scheduler->tiling, regions->items, &scheduler->cursor)) {
        regions->items++;
        regions->count--;
        scheduler->cursor = (TileCursor){0};
    }
    scheduler->unit += !scheduler->by_blocks || scheduler->cursor.starts_block;
}

void scheduler_open(Scheduler *scheduler, const Layout *layout, Regions regions, int rank, int n_ranks) {
    *scheduler = (Scheduler){.tiling = &layout->tiling,
                             .regions = regions,
                             .rank = rank,
                             .n_ranks = n_ranks,
                             .by_blocks = layout->assigns_blocks,
                             .range_units = layout->range_units};
    EACH (region, regions)
        scheduler->all_positions += shape_count(&region->shape);
    advance(scheduler);
}

void scheduler_begin_epoch(Scheduler *scheduler, int64_t rounds) {
    scheduler->unit = 0;
    scheduler->end = size_mul(rounds, scheduler->range_units * scheduler->n_ranks);
    scheduler->holds_carry = true;
    scheduler->last_owner = 0;
}

// With several ranks the cursor's unit has to be done: it may be half assigned, or its owner may have been
// promised the carry. A single rank does at least one, so that every epoch gets somewhere.
int64_t scheduler_earliest_end(const Scheduler *scheduler) {
    return scheduler->n_ranks > 1 ? scheduler->unit + 1 : max64(scheduler->unit, 1);
}

void scheduler_end_epoch(Scheduler *scheduler, int64_t end) {
    scheduler->end = min64(scheduler->end, end);
}

// Of the next tile; -1 if the epoch has none.
static int next_owner(const Scheduler *scheduler) {
    return scheduler_is_done(scheduler) || scheduler->unit >= scheduler->end
               ? -1
               : (int)(scheduler->unit / scheduler->range_units % scheduler->n_ranks);
}

// Only the axes in use, since a Box is large, and tiles are assigned under a lock.
static void copy_box(Box *to, const Box *from) {
    to->shape.rank = from->shape.rank;
    for (int a = 0; a < from->shape.rank; a++) {
        to->origin[a] = from->origin[a];
        to->shape.extent[a] = from->shape.extent[a];
    }
}

bool scheduler_next(Scheduler *scheduler, bool (*wants)(const void *context, const Box *block),
                    const void *context, Assignment *assignment) {
    for (int owner; (owner = next_owner(scheduler)) >= 0; advance(scheduler)) {
        assignment->follows_other = !scheduler->holds_carry;
        scheduler->holds_carry = owner == scheduler->rank;
        scheduler->last_owner = owner;
        if (owner != scheduler->rank)
            continue;
        int64_t positions = shape_count(&scheduler->cursor.tile.shape);
        scheduler->claimed_positions += positions;
        if (wants && !wants(context, &scheduler->cursor.block)) {
            scheduler->skipped_positions += positions;
            continue;
        }
        copy_box(&assignment->tile, &scheduler->cursor.tile);
        copy_box(&assignment->block, &scheduler->cursor.block);
        assignment->number = scheduler->n_assigned++;
        advance(scheduler);
        assignment->precedes_other = next_owner(scheduler) >= 0 && next_owner(scheduler) != scheduler->rank;
        return true;
    }
    return false;
}

// Adds what comes after `part` in the C order of a grid over `whole`.
static void add_rest(Arena *arena, Regions *regions, Box part, const Box *whole) {
    for (int a = part.shape.rank - 1; a >= 0; a--) {
        part.origin[a] += part.shape.extent[a];
        part.shape.extent[a] = whole->origin[a] + whole->shape.extent[a] - part.origin[a];
        if (part.shape.extent[a] > 0)
            PUSH(arena, *regions, part);
        part.origin[a] = whole->origin[a];
        part.shape.extent[a] = whole->shape.extent[a];
    }
}

Regions scheduler_remainder(Arena *arena, const Scheduler *scheduler) {
    const TileCursor *cursor = &scheduler->cursor;
    Regions left = {0};
    if (scheduler_is_done(scheduler))
        return left;
    PUSH(arena, left, cursor->starts_block ? cursor->block : cursor->tile);
    if (!cursor->starts_block)
        add_rest(arena, &left, cursor->tile, &cursor->block);
    add_rest(arena, &left, cursor->block, scheduler->regions.items);
    for (int k = 1; k < scheduler->regions.count; k++)
        PUSH(arena, left, scheduler->regions.items[k]);
    return left;
}

// Assigns a sweep's tiles to the ranks. Every rank walks through all of them, and keeps its own.
//
// The ranks get tile ranges, each of consecutive units, round robin. A unit is a block, so that no two ranks
// decode the same chunk; or a tile, where blocks are too large to stop between. The walk goes in
// epochs, and what is left after an epoch is a few boxes, which any other tiling can take up.
#pragma once

#include "pipeline/plan/layout.h"

typedef VECTOR(Box) Regions;

typedef struct {
    const Tiling *tiling;
    Regions regions;   // the cursor is in the first
    TileCursor cursor; // at the next tile to assign
    int rank, n_ranks;
    bool by_blocks;
    int64_t range_units;
    int64_t unit, end;  // the cursor's unit, and the first beyond the epoch
    int64_t n_assigned; // to this rank
    bool holds_carry;   // the last tile was this rank's, or the epoch has just begun
    int last_owner;     // of that tile
    // Of the regions; of this rank's tiles so far; and of those among them that were not wanted.
    int64_t all_positions, claimed_positions, skipped_positions;
} Scheduler;

typedef struct {
    Box tile, block;
    int64_t number;                     // among this rank's tiles
    bool follows_other, precedes_other; // within the epoch, a neighbour in the order is another rank's
} Assignment;

void scheduler_open(Scheduler *scheduler, const Layout *layout, Regions regions, int rank, int n_ranks);

// A round gives each rank one tile range.
void scheduler_begin_epoch(Scheduler *scheduler, int64_t rounds);
// The soonest that this rank can end the epoch.
int64_t scheduler_earliest_end(const Scheduler *scheduler);
// All ranks must give the same `end`, which none may find too soon.
void scheduler_end_epoch(Scheduler *scheduler, int64_t end);

// False at the end of the epoch. Blocks that `wants` refuses are passed over; it may be NULL.
bool scheduler_next(Scheduler *scheduler, bool (*wants)(const void *context, const Box *block),
                    const void *context, Assignment *assignment);

static inline bool scheduler_is_done(const Scheduler *scheduler) {
    return scheduler->regions.count == 0;
}

// In the order in which they must be done.
Regions scheduler_remainder(Arena *arena, const Scheduler *scheduler);

// Deals a sweep's tiles to the ranks. Every rank walks through all of them, and keeps its own.
//
// The ranks take turns to get a hand of consecutive units. A unit is a block, so that no two ranks
// decode the same chunk; or a tile, where blocks are too large to stop between. The walk goes in
// legs, and what is left after a leg is a few boxes, which any other tiling can take up.
#pragma once

#include "pipeline/plan/layout.h"

typedef VECTOR(Box) Regions;

typedef struct {
    const Tiling *tiling;
    Regions regions;   // the cursor is in the first
    TileCursor cursor; // at the next tile to deal
    int rank, n_ranks;
    bool by_blocks;
    int64_t hand;
    int64_t unit, end; // the cursor's unit, and the first beyond the leg
    int64_t n_dealt;   // to this rank
    bool holds_carry;  // the last tile was this rank's, or the leg has just begun
    int last_owner;    // of that tile
} Dealer;

typedef struct {
    Box tile;
    int64_t number;                     // among this rank's tiles
    bool follows_other, precedes_other; // within the leg, a neighbour in the order is another rank's
} Deal;

void dealer_open(Dealer *dealer, const Layout *layout, Regions regions, int rank, int n_ranks);

// A round gives each rank one hand.
void dealer_begin_leg(Dealer *dealer, int64_t rounds);
// For a single rank: deals no more in this leg, unless it has dealt nothing yet.
void dealer_end_leg(Dealer *dealer);

// False at the end of the leg. Blocks that `wants` refuses are passed over; it may be NULL.
bool dealer_next(Dealer *dealer, bool (*wants)(const void *context, const Box *block), const void *context,
                 Deal *deal);

static inline bool dealer_is_done(const Dealer *dealer) {
    return dealer->regions.count == 0;
}

// In the order in which they must be done.
Regions dealer_remainder(Arena *arena, const Dealer *dealer);

#include "pipeline/plan/dealer.h"

static void advance(Dealer *dealer) {
    Regions *regions = &dealer->regions;
    while (regions->count && !tiling_next(dealer->tiling, regions->items, &dealer->cursor)) {
        regions->items++;
        regions->count--;
        dealer->cursor = (TileCursor){0};
    }
    dealer->unit += !dealer->by_blocks || dealer->cursor.starts_block;
}

void dealer_open(Dealer *dealer, const Layout *layout, Regions regions, int rank, int n_ranks) {
    *dealer = (Dealer){.tiling = &layout->tiling,
                       .regions = regions,
                       .rank = rank,
                       .n_ranks = n_ranks,
                       .by_blocks = layout->deals_blocks,
                       .hand = layout->hand};
    advance(dealer);
}

void dealer_begin_leg(Dealer *dealer, int64_t rounds) {
    dealer->unit = 0;
    dealer->end = size_mul(rounds, dealer->hand * dealer->n_ranks);
    dealer->holds_carry = true;
    dealer->last_owner = 0;
}

void dealer_end_leg(Dealer *dealer) {
    dealer->end = max64(dealer->unit, 1);
}

// Of the next tile; -1 if the leg has none.
static int next_owner(const Dealer *dealer) {
    return dealer_is_done(dealer) || dealer->unit >= dealer->end
               ? -1
               : (int)(dealer->unit / dealer->hand % dealer->n_ranks);
}

bool dealer_next(Dealer *dealer, bool (*wants)(const void *context, const Box *block), const void *context,
                 Deal *deal) {
    for (int owner; (owner = next_owner(dealer)) >= 0; advance(dealer)) {
        deal->follows_other = !dealer->holds_carry;
        dealer->holds_carry = owner == dealer->rank;
        dealer->last_owner = owner;
        if (owner != dealer->rank || (wants && !wants(context, &dealer->cursor.block)))
            continue;
        const Box *tile = &dealer->cursor.tile;
        deal->tile.shape.rank = tile->shape.rank;
        for (int a = 0; a < tile->shape.rank; a++) { // a Box is large, and this is done under a lock
            deal->tile.origin[a] = tile->origin[a];
            deal->tile.shape.extent[a] = tile->shape.extent[a];
        }
        deal->number = dealer->n_dealt++;
        advance(dealer);
        deal->precedes_other = next_owner(dealer) >= 0 && next_owner(dealer) != dealer->rank;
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

Regions dealer_remainder(Arena *arena, const Dealer *dealer) {
    const TileCursor *cursor = &dealer->cursor;
    Regions left = {0};
    if (dealer_is_done(dealer))
        return left;
    PUSH(arena, left, cursor->starts_block ? cursor->block : cursor->tile);
    if (!cursor->starts_block)
        add_rest(arena, &left, cursor->tile, &cursor->block);
    add_rest(arena, &left, cursor->block, dealer->regions.items);
    for (int k = 1; k < dealer->regions.count; k++)
        PUSH(arena, left, dealer->regions.items[k]);
    return left;
}

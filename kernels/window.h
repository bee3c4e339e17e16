// Running sums, and windows that move along lanes. Their cost does not depend on the window's length.
//
// A tile either holds whole lanes, or its part of each lane follows the part that the carry has seen. Only
// lanes of one outer position are ever under way, so a carry has `width` lanes, numbered by lanes.kept.
#pragma once

#include "kernels/column.h"
#include "kernels/error_flag.h"

// Where a tile is in its lanes.
typedef struct {
    Lanes lanes; // along.base is the position of its first row
    int64_t width;
    bool ends_lanes;
} LanePart;

RULE bool starts_lanes(const LanePart *part) {
    return part->lanes.along.base == 0;
}

// Writes an (outer, length, inner) array. From row `first` on it has those of an (outer, from_length, inner)
// array, as many as fit; the rest is `fill`.
typedef struct {
    ElemType type;
    int64_t outer, length, inner, first, from_length;
    const void *from; // or NULL, for `constant` everywhere
    Scalar constant, fill;
    void *out;
} PadArgs;

// A ring keeps the latest rows of the lanes, each at its position modulo `rows`. This gives the first rows of
// `delayed`, which lags `delay` behind `in`, from the ring; and then puts the tile's last rows there.
typedef struct {
    LanePart part;
    int element_bytes;
    int64_t delay, rows;
    const void *in;
    void *delayed, *ring;
} HistoryArgs;

// What a running sum gives: see kernels/digits.h for how.
enum { RUNNING_COUNT, RUNNING_SUM, RUNNING_MEAN, RUNNING_VARIANCE, RUNNING_DEVIATION };

// It keeps these numbers for each lane. The first three count elements.
enum { NUMBER_PRESENT, NUMBER_PLUS_INFINITY, NUMBER_MINUS_INFINITY, NUMBER_SUM, NUMBER_SQUARES, N_NUMBERS };

// Their digits are numbered through.
typedef struct {
    int first[N_NUMBERS + 1]; // of each number, and the end
    int exponent;             // of the sum's lowest bit; that of the squares is twice this
} DigitPlan;

// The CPU works on this many elements at a time, and the GPU gives a thread at least that many.
enum { RUNNING_BLOCK = 512, RUNNING_SEGMENT = 32 };

// Each position gets the result of all of `in` up to it, less all of `leaving`. As for a scan, it takes three
// calls with the same arguments:
//   running_summarize  finds what the tile adds to each lane;
//   running_advance    exchanges that for what the lane starts from, and updates the carry. Tiles take this
//                      step one at a time, in order; one of whole lanes leaves it out;
//   running_apply      writes the outputs.
typedef struct {
    LanePart part;
    Column in, leaving; // leaving.data may be NULL
    int64_t window;     // by how much `leaving` lags behind `in`
    int variant;
    int64_t min_count, ddof;
    DigitPlan digits;
    // Scratch. For each digit: whether the tile changes it, and right after those whether the carry had it;
    // an item for each inner position; and RUNNING_BLOCK items, and one more for each RUNNING_SEGMENT
    // elements.
    uint8_t *changed, *held;
    int64_t *totals, *partial;
    // For each digit: whether any lane has used it, and an item for each lane.
    uint8_t *carry_has;
    int32_t *carry;
    // Each output is optional. Values are int64 for a count and for a sum of integers, which alone have a
    // mask.
    void *values;
    uint8_t *valid;
    Check check;           // fails if a sum of integers does not fit
    int64_t first_checked; // the rows of the tile before this are of no use
} RunningArgs;

// The maximum of a window, after van Herk. Lanes are cut into blocks of the window's length, so that a window
// is the end of one block and the start of the next. Elements are flipped as in kernels/extreme.h.
//   block_maxima    gives each element the best since its block began, and the best until it ends, as far as
//                   the tile goes;
//   block_advance   completes the latter in the ring, for a block that began in earlier tiles and ends in
//   this
//                   one; and exchanges the former with the carry. Tiles take this step as running_advance;
//   window_extreme  writes the outputs.
typedef struct {
    LanePart part;
    Column in;
    bool flip;
    int64_t window;
    void *forward, *backward;
    void *before;         // for each inner position, the best of the tile's first block before the tile
    void *carry, *ring;   // of `forward`; and of `backward`, with `window` rows
    const void *delayed;  // `backward`, at the start of each window
    const uint8_t *valid; // where enough elements are present
    void *values;
} BlockMaxArgs;

// How many rows of the tile belong to a block that began before it.
RULE int64_t rows_of_old_block(const BlockMaxArgs *args) {
    int64_t phase = args->part.lanes.along.base % args->window;
    return phase ? min64(args->window - phase, args->part.lanes.length) : 0;
}

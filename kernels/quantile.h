// Quantiles. Elements become order-preserving keys (key_of), among which the wanted ranks are selected.
//
// Where a tile holds whole lanes, one kernel does it all. Otherwise each pass counts the keys around and
// within a few brackets for each entry, until few enough lie in one to be kept (stages/aggregate/brackets.h).
#pragma once

#include "kernels/aggregate.h"
#include "kernels/skyline.h"

// In the order of the option's choices.
typedef enum { METHOD_LINEAR, METHOD_LOWER, METHOD_HIGHER, METHOD_NEAREST, METHOD_MIDPOINT } QuantileMethod;

typedef struct {
    double q;
    int64_t place; // on the result's last axis
} Level;

typedef struct {
    QuantileMethod method;
    int64_t count;
    const Level *levels; // by ascending q
} Quantiles;

// A quantile lies the fraction `t` of the way between two ranks, which count from 0.
typedef struct {
    int64_t lower, upper;
    double t;
} Neighbours;

// Among `count` elements, of which there is at least one.
RULE Neighbours neighbours_of(QuantileMethod method, double q, int64_t count) {
    double h = (double)(count - 1) * q;
    Neighbours pair;
    pair.lower = min64((int64_t)h, count - 1);
    pair.t = h - (double)pair.lower;
    pair.upper = min64(pair.lower + (pair.t > 0), count - 1);
    bool rounds_up = method == METHOD_HIGHER ||
                     (method == METHOD_NEAREST && (pair.t > 0.5 || (pair.t == 0.5 && pair.lower % 2)));
    if (method == METHOD_MIDPOINT)
        pair.t = 0.5;
    else if (method != METHOD_LINEAR)
        pair.lower = pair.upper = rounds_up ? pair.upper : pair.lower;
    return pair;
}

// From the keys of the two neighbours. Between the two infinities it is missing.
RULE double quantile_between(ElemType type, uint64_t lower, uint64_t upper, double t) {
    double a = scalar_to_real(value_of_key(type, lower)), b = scalar_to_real(value_of_key(type, upper));
    if (a == b)
        return a;
    if (a == -INFINITY || b == INFINITY)
        return a == -b ? NAN : a == -INFINITY ? a : b;
    return (t < 0.5 ? a + (b - a) * t : b - (b - a) * (1 - t)) + 0.0;
}

RULE uint64_t highest_key(ElemType type) {
    return UINT64_MAX >> (64 - 8 * type_size(type));
}

// The quantiles of whole lanes, and of each group within them. The outputs are dense, by lane and then group.
typedef struct {
    Column in;
    Grouping grouping; // without ids, n_groups is 1
    Quantiles quantiles;
    double *values;
    int64_t *counts; // may be NULL
    char *scratch;   // of lane_quantiles_scratch bytes
} LaneQuantilesArgs;

enum {
    MOST_BISECTED_LEVELS = 8,  // more are found by partitioning
    LANES_BYTES = 64,          // of the keys of the lanes that the CPU takes side by side,
    LONGEST_ABREAST = 1 << 14, // if they are no longer than this
};

RULE int64_t lane_keys_bytes(ElemType type, int64_t length, int64_t n_levels) {
    int size = n_levels > MOST_BISECTED_LEVELS ? 8 : type_size(type);
    return round_up(length * (length <= LONGEST_ABREAST ? LANES_BYTES : size), 256);
}

// The keys, the ranks and the keys at them; and with ids, where each group starts among the sorted positions.
RULE int64_t lane_quantiles_scratch(ElemType type, int64_t length, int64_t n_levels, bool has_ids,
                                    int64_t n_groups) {
    return lane_keys_bytes(type, length, n_levels) + 32 * n_levels +
           (has_ids ? 8 * (n_groups + 2) + 4 * length : 0);
}

// Keys in any order, each with a tag. Those beyond the capacity are counted, but lost.
typedef struct {
    int64_t capacity;
    int64_t *count;
    uint64_t *keys;
    int32_t *tags;
} KeyLog;

// Logs one present element out of about every `stride`, or with a stride of 1 all, tagged with its entry.
typedef struct {
    Column in;
    Grouping grouping;
    int64_t stride;
    uint64_t seed;
    KeyLog log;
} SampleArgs;

// Picks an element from a stretch of `stride`, and gives its entry, or NO_GROUP if it is not to be logged.
RULE int64_t sample_stretch(const SampleArgs *args, int64_t stretch, uint64_t *key) {
    int64_t i = stretch * args->stride;
    if (args->stride > 1)
        i += (int64_t)((scramble(scramble(args->seed + (uint64_t)i + 1)) >> 8) % (uint64_t)args->stride);
    if (i >= lanes_elements(&args->grouping.lanes) || (args->in.valid && !args->in.valid[i]))
        return NO_GROUP;
    Scalar x = scalar_load(args->in.type, args->in.data, i);
    *key = key_of(args->in.type, x);
    return scalar_is_missing(x) ? NO_GROUP : entry_of_element(&args->grouping, i);
}

// A bracket's counters: of the keys between it and the entry's bracket before, of those on each of its ends,
// and of those strictly inside, by bin. The ends are apart so that heavy ties there take no room.
enum { BIN_BELOW, BIN_LOW, BIN_HIGH, BIN_INSIDE };

typedef struct {
    uint64_t low, high;
    uint32_t first_bin;
    uint8_t shift; // a bin inside spans 2^shift keys
    bool keeps;    // logs the keys inside, tagged with its own number, and has one bin for them
} Bracket;

// For a key that is not above the bracket.
RULE int64_t bin_in_bracket(const Bracket *bracket, uint64_t key) {
    int64_t first = bracket->first_bin;
    if (key <= bracket->low || key == bracket->high)
        return first + (key < bracket->low ? BIN_BELOW : key == bracket->low ? BIN_LOW : BIN_HIGH);
    return first + BIN_INSIDE + (bracket->keeps ? 0 : (int64_t)((key - bracket->low - 1) >> bracket->shift));
}

// Counts the keys of the present elements.
typedef struct {
    Column in;
    Grouping grouping;
    int64_t *counts;
    bool shared; // other threads may be updating the counts
    // Without brackets, each entry has a bin for each value of a key's leading `bits`.
    int bits;
    const Bracket *brackets;       // by entry, then ascending and disjoint
    const int32_t *first_brackets; // of each entry, and after the last
    // Threads always share these. For each bracket that does not keep: the complement of the least key
    // inside, and the greatest.
    uint64_t *extremes;
    KeyLog log;
} CountKeysArgs;

RULE int64_t bin_of_leading_bits(ElemType type, int bits, int64_t entry, uint64_t key) {
    return bits ? entry << bits | (int64_t)(key >> (8 * type_size(type) - bits)) : entry;
}

// The number of the entry's first bracket that the key is not above, or -1.
RULE int32_t bracket_of_key(const CountKeysArgs *args, int64_t entry, uint64_t key) {
    int32_t first = args->first_brackets[entry], count = args->first_brackets[entry + 1] - first;
    if (!count || key > args->brackets[first + count - 1].high)
        return -1;
    while (count > 1) {
        int32_t half = count / 2;
        first += args->brackets[first + half - 1].high < key ? half : 0;
        count -= half;
    }
    return first;
}

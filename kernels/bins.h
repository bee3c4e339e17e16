// Which bin an element falls in. The float64 edges are turned into thresholds of the element's own
// type, so that every comparison is exact, and arithmetic only ever guesses.
#pragma once

#include "kernels/aggregate.h"

BEGIN_C

typedef enum {
    BINS_LINEAR,        // a guess that is right unless within `margin` of a whole number
    BINS_CELLS_LINEAR,  // a table of evenly spaced cells narrows a search
    BINS_CELLS_BY_BITS, // the same, with cells from the leading bits of a positive double
} BinMethod;

// An element's place is 0 below the first edge, i + 1 in bin i, and bins + 1 above the last edge.
typedef struct {
    ElemType type;
    int32_t bins;
    const void *thresholds; // the least element that reaches each lower edge,
    int32_t n_thresholds;   // for the edges that any element can reach
    bool can_overflow;
    Scalar overflow; // the least element above the last edge
    BinMethod method;
    double origin, scale, margin;
    const int32_t *cells; // how many thresholds lie in earlier cells; n_cells + 1 entries
    int32_t n_cells;
    int shift;
} BinRule;

// The linear guess, as a place and a fraction. Narrow types guess in float and the others in double.
RULE bool guesses_in_float(ElemType type) {
    return type == TYPE_F32 || type_size(type) <= 2;
}

RULE float guess_float(float x, float origin, float scale, float highest) {
    float position = (x - origin) * scale;
    position = position > 0.5F ? position : 0.5F;
    return position < highest ? position : highest;
}

RULE double guess_double(double x, double origin, double scale, double highest) {
    double position = (x - origin) * scale;
    position = position > 0.5 ? position : 0.5;
    return position < highest ? position : highest;
}

RULE int32_t bin_cell(const BinRule *rule, double x) {
    if (rule->method == BINS_CELLS_LINEAR)
        return (int32_t)guess_double(x, rule->origin, rule->scale, rule->n_cells - 0.5);
    int64_t above = x > rule->origin ? scalar_real(x).i - scalar_real(rule->origin).i : 0;
    return (int32_t)min64(above >> rule->shift, rule->n_cells - 1);
}

// For values of one type.
RULE bool reaches(ElemType type, Scalar x, Scalar threshold) {
    return type_is_float(type) ? x.f >= threshold.f
           : type == TYPE_U64  ? x.u >= threshold.u
                               : x.i >= threshold.i;
}

// The exact place of a present element. `type` is the rule's; a constant there makes this fast.
RULE int32_t bin_place(const BinRule *rule, ElemType type, Scalar x) {
    int32_t low, high;
    if (rule->method == BINS_LINEAR) {
        double highest = rule->n_thresholds + 0.5;
        int32_t guess = guesses_in_float(type)
                            ? (int32_t)guess_float((float)scalar_to_real(x), (float)rule->origin,
                                                   (float)rule->scale, (float)highest)
                            : (int32_t)guess_double(scalar_to_real(x), rule->origin, rule->scale, highest);
        low = guess - (guess > 0);
        high = guess + (guess < rule->n_thresholds);
    } else {
        int32_t cell = bin_cell(rule, scalar_to_real(x));
        low = rule->cells[cell];
        high = rule->cells[cell + 1];
    }
    while (low < high) {
        int32_t middle = (low + high) / 2;
        bool reached = reaches(type, x, scalar_load(type, rule->thresholds, middle));
        low = reached ? middle + 1 : low;
        high = reached ? high : middle;
    }
    return low + (rule->can_overflow && reaches(type, x, rule->overflow));
}

// Fills in a rule for `bins` + 1 increasing edges. `thresholds` has room for `bins` elements, and
// `cells` for bin_cell_count(bins) + 1.
void bin_rule_make(ElemType type, const double *edges, int32_t bins, void *thresholds, int32_t *cells,
                   BinRule *rule);
RULE int32_t bin_cell_count(int32_t bins) {
    return (int32_t)min64(4 * (int64_t)bins, 1 << 20);
}

// Gives each element an id from its place, NO_GROUP where it is not present. With `alone`, the id is the
// place. Otherwise the axes of a grid take turns, and the ids number its cells in C order; `outside` is the
// id of all that misses a bin on some axis.
typedef struct {
    int64_t count;
    Column in;
    BinRule rule;
    bool alone, is_first;
    int32_t outside;
    int32_t *ids;
} BinArgs;

// `place` is NO_GROUP for an element that is not present, and `id` is 0 on the first axis.
RULE int32_t id_with_place(const BinArgs *args, int32_t id, int32_t place) {
    bool is_inside = (id != args->outside) & (place >= 1) & (place <= args->rule.bins);
    int32_t cell = (int32_t)((uint32_t)id * (uint32_t)args->rule.bins + (uint32_t)place - 1);
    bool is_absent = (id == NO_GROUP) | (place == NO_GROUP);
    return is_absent ? NO_GROUP : args->alone ? place : is_inside ? cell : args->outside;
}

// The commonest count by ids, in one step: adds the present elements to the counts of their own places.
typedef struct {
    int64_t count;
    Column in;
    BinRule rule;
    int64_t *counts;
    bool shared; // other threads may be updating the same state
} CountBinsArgs;

END_C

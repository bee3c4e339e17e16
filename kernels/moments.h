// Aggregates of several exact sums at once. A kernel turns each element into an addend for each sum, and the
// sum's own kernel adds those up.
#pragma once

#include <float.h>

#include "kernels/variance.h"

// The variants, with their sums; and what they finalize into `value` and `second`.
enum {
    MOMENTS_VARIANCE, // of x, and of x^2 in two parts; the variance and the mean
    MOMENTS_DEVIATION,
    MOMENTS_WEIGHTED_SUM, // of x w and of w; the first, or the quotient, and the second
    MOMENTS_WEIGHTED_MEAN,
    MOMENTS_SQUARES, // of x and of its rounded square; both
};

// Each sum has SUM_PLANES planes, and the first has the count. Beside wide integers, MOMENTS_FAR is one more:
// for squares that are too large or too small for two doubles.
enum { MOST_SUMS = 3, MOMENTS_FAR = MOST_SUMS * SUM_PLANES };

RULE Planes planes_of_sum(const Planes *state, int k) {
    Planes own = {{0}};
    for (int plane = 0; plane < SUM_PLANES; plane++)
        own.plane[plane] = state->plane[k * SUM_PLANES + plane];
    return own;
}

RULE bool moments_are_weighted(int variant) {
    return variant == MOMENTS_WEIGHTED_SUM || variant == MOMENTS_WEIGHTED_MEAN;
}

// Of sum k's addends, for elements of `type`; TYPE_COUNT if there is no such sum.
RULE ElemType addend_type(int variant, ElemType type, int k) {
    if (variant > MOMENTS_DEVIATION)
        return k == 2 ? TYPE_COUNT : k == 0 && variant == MOMENTS_SQUARES ? type : TYPE_F64;
    if (k == 0 || (k == 2 && type_size(type) < 8))
        return k == 0 ? type : TYPE_COUNT;
    return type_is_float(type) ? TYPE_F64 : type_size(type) <= 2 ? TYPE_U32 : TYPE_U64;
}

// Writes the addends that are not the elements themselves. What no addend can hold goes straight to the
// state.
typedef struct {
    SumArgs sum; // with all planes
    Column weights;
    int variant;
    void *out[MOST_SUMS];
} AddendsArgs;

RULE bool square_is_far(double x) {
    return (fabs(x) >= 0x1p480) | ((fabs(x) < 0x1p-440) & (x != 0));
}

// x^2 less what it rounds to (Dekker), for an x whose square is not far.
RULE double square_error(double x) {
    double scaled = x * 134217729.0, high = scaled - (scaled - x), low = x - high;
    return ((high * high - x * x) + 2 * (high * low)) + low * low;
}

// Gives false if the element needs add_exception as well.
RULE bool find_addends(int variant, ElemType type, Scalar x, double weight, Scalar *addends) {
    double real = scalar_to_real(x);
    addends[0] = x;
    addends[2] = scalar_real(0);
    if (moments_are_weighted(variant)) {
        double product = real * weight;
        addends[0] = scalar_real(product == product ? product : INFINITY);
        addends[1] = scalar_real(weight);
        return product == product;
    }
    if (variant == MOMENTS_SQUARES || type_is_float(type)) {
        bool is_far = variant != MOMENTS_SQUARES && square_is_far(real);
        addends[1] = scalar_real(is_far ? 0 : real * real);
        addends[2] = scalar_real(is_far ? 0 : square_error(real));
        return !is_far;
    }
    uint128 square = (uint128)magnitude_of(scalar_to_wide(x)) * magnitude_of(scalar_to_wide(x));
    addends[1] = scalar_uint((uint64_t)square);
    addends[2] = scalar_uint((uint64_t)(square >> 64));
    return true;
}

// A product that is NaN counts as both infinities. A far square is only bounded, unless there are wide
// integers.
RULE void add_exception(const Planes *state, int64_t entry, int variant, double x, bool atomically) {
    Planes sum = planes_of_sum(state, !moments_are_weighted(variant));
    sum.plane[SUM_WIDE] = NULL;
    sum_spill(&sum, entry,
              moments_are_weighted(variant) ? -INFINITY
              : fabs(x) < 1                 ? 0x1p-879
                                            : DBL_MAX,
              atomically);
    if (!state->plane[MOMENTS_FAR] || isinf(x))
        return;
    uint64_t *far = (uint64_t *)state->plane[MOMENTS_FAR] + entry * SQUARE_WORDS;
    uint128 square = (uint128)mantissa_of(x) * mantissa_of(x);
    words_add_at(far, SQUARE_WORDS, 2 * position_of(x), (uint64_t)square, false, atomically);
    words_add_at(far, SQUARE_WORDS, 2 * position_of(x) + 64, (uint64_t)(square >> 64), false, atomically);
}

RULE double weight_at(const Column *weights, int64_t i) {
    return weights->data ? scalar_to_real(scalar_load(weights->type, weights->data, i)) : 1;
}

RULE Pair pair_of_sum(const Planes *sum, int64_t entry, bool is_real) {
    if (is_real)
        return pair_of(((const double *)sum->plane[SUM_HIGH])[entry],
                       ((const double *)sum->plane[SUM_LOW])[entry]);
    int128 whole = sum_of_integers(sum, entry);
    Pair upper = pair_of((double)(int64_t)(whole >> 96) * 0x1p96, (double)(uint32_t)(whole >> 64) * 0x1p64);
    return whole == (int64_t)whole
               ? pair_of((double)(int64_t)(whole >> 32) * 0x1p32, (double)(uint32_t)whole)
               : pair_plus(upper, pair_of((double)(uint32_t)(whole >> 32) * 0x1p32, (double)(uint32_t)whole));
}

RULE double exact_variance(const Planes *state, const Planes *sums, int64_t entry, ElemType type,
                           int64_t count, int64_t freedom, bool takes_root) {
    uint64_t s1[WIDE_WORDS] = {0}, squares[WIDE_WORDS] = {0}, s2[SQUARE_WORDS] = {0};
    bool is_real = type_is_float(type);
    for (int k = 0; k < MOST_SUMS && sums[k].plane[SUM_LOW]; k++) {
        if (is_real) {
            sum_into_wide(&sums[k], entry, k ? squares : s1);
            continue;
        }
        int128 whole = sum_of_integers(&sums[k], entry);
        uint128 magnitude = (uint128)(k == 0 && whole < 0 ? -whole : whole);
        words_add(k ? squares : s1, WIDE_WORDS, k == 2, (uint64_t)magnitude, false, false);
        words_add(k ? squares : s1, WIDE_WORDS, 1 + (k == 2), (uint64_t)(magnitude >> 64), false, false);
    }
    for (int w = 0; state->plane[MOMENTS_FAR] && w < SQUARE_WORDS; w++)
        s2[w] = ((const uint64_t *)state->plane[MOMENTS_FAR])[entry * SQUARE_WORDS + w];
    for (int w = 0; w < WIDE_WORDS; w++)
        words_add_at(s2, SQUARE_WORDS, 64 * w - (is_real ? WIDE_EXPONENT : 0), squares[w], false, false);
    return variance_from_words(s1, s2, is_real ? WIDE_EXPONENT : 0, count, freedom, takes_root);
}

// A number, or one of the two NaNs of a sum.
RULE double variance_of(const FinalizeArgs *args, const Planes *state, int64_t entry, int64_t count) {
    const Planes sums[MOST_SUMS] = {planes_of_sum(state, 0), planes_of_sum(state, 1),
                                    planes_of_sum(state, 2)};
    bool is_real = type_is_float(args->in_type), takes_root = args->variant == MOMENTS_DEVIATION;
    uint32_t spilled[MOST_SUMS] = {0};
    for (int k = 0; k < MOST_SUMS; k++)
        spilled[k] = sums[k].plane[SUM_SPILLED] ? ((const uint32_t *)sums[k].plane[SUM_SPILLED])[entry] : 0;
    if (count <= args->parameter || spilled[0] > BOUND_BITS)
        return scalar_uint(MISSING_SUM).f;
    if (count == 1)
        return 0;
    Pair squares = pair_of_sum(&sums[1], entry, is_real);
    if (sums[2].plane[SUM_LOW]) {
        Pair more = pair_of_sum(&sums[2], entry, is_real), scale = {is_real ? 1 : 0x1p64, 0};
        squares = pair_plus(squares, pair_times(more, scale));
    }
    if (squares.high == 0 && !spilled[1]) // only zeros, which are too common to go the long way
        return 0;
    double result = variance_from_pairs(pair_of_sum(&sums[0], entry, is_real), spilled_bound(spilled[0]),
                                        squares, spilled_bound(spilled[1]) + spilled_bound(spilled[2]),
                                        (double)count, (double)(count - args->parameter), takes_root);
    if (result == result)
        return result;
    if ((spilled[0] || spilled[1] || spilled[2]) && !sums[0].plane[SUM_WIDE])
        return scalar_uint(UNRESOLVED_SUM).f;
    return exact_variance(state, sums, entry, args->in_type, count, count - args->parameter, takes_root);
}

// Writes the results of one entry at `k`. If either is unresolved, `value` says so.
RULE void write_moments(const FinalizeArgs *args, const Planes *state, int64_t entry, int64_t k) {
    const Planes first = planes_of_sum(state, 0), other = planes_of_sum(state, 1);
    int64_t count = first.plane[SUM_COUNT] ? ((const int64_t *)first.plane[SUM_COUNT])[entry] : 0;
    double sum = sum_rounded(&first, entry, addend_type(args->variant, args->in_type, 0)), value, second;
    if (args->variant <= MOMENTS_DEVIATION) {
        value = variance_of(args, state, entry, count);
        second = sum_value(SUM_MEAN, sum, count);
    } else {
        second = sum_value(SUM_TOTAL, sum_rounded(&other, entry, TYPE_F64), 0);
        double mean = second != 0 ? sum / second : NAN;
        value = args->variant != MOMENTS_WEIGHTED_MEAN || sum != sum ? sum
                : mean == mean                                       ? mean
                                                                     : scalar_uint(MISSING_SUM).f;
        value = sum_value(SUM_TOTAL, value, 0);
    }
    ((double *)args->value)[k] = is_unresolved(second) ? second : value;
    if (args->second)
        args->second[k] = second;
    if (args->companion)
        args->companion[k] = count;
}

// Sums the elements of lane `k` again, in a state of one entry that has wide integers.
RULE void redo_moments(const FinalizeArgs *args, int64_t k) {
    struct {
        double high, low;
        uint64_t wide[WIDE_WORDS];
        uint32_t spilled;
    } sums[MOST_SUMS] = {{0}};
    uint64_t far[SQUARE_WORDS] = {0}, count = 0;
    Planes state = {{0}};
    for (int s = 0; s < MOST_SUMS; s++) {
        void **own = state.plane + s * (int64_t)SUM_PLANES;
        own[SUM_HIGH] = &sums[s].high, own[SUM_LOW] = &sums[s].low;
        own[SUM_SPILLED] = &sums[s].spilled, own[SUM_WIDE] = sums[s].wide;
    }
    state.plane[SUM_COUNT] = &count;
    state.plane[MOMENTS_FAR] = moments_are_weighted(args->variant) ? NULL : far;
    for (int64_t l = 0; l < args->lanes.length; l++) {
        int64_t i = element_of_lane(&args->lanes, k, l);
        Scalar x = scalar_load(args->in_type, args->in.data, i), addends[MOST_SUMS];
        if (scalar_is_missing(x) || (args->in.valid && !args->in.valid[i]))
            continue;
        if (!find_addends(args->variant, args->in_type, x, weight_at(&args->weights, i), addends))
            add_exception(&state, 0, args->variant, scalar_to_real(x), false);
        for (int s = 0; s < MOST_SUMS; s++) {
            const Planes own = planes_of_sum(&state, s);
            sum_add_element(&own, 0, addends[s], false);
        }
    }
    write_moments(args, &state, 0, k);
}

RULE void moments_finalize_entry(const FinalizeArgs *args, int64_t k) {
    write_moments(args, &args->state, finalized_entry(args, k), k);
    if (args->in.data && is_unresolved(((const double *)args->value)[k]))
        redo_moments(args, k);
}

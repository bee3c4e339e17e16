// Sums that cannot depend on order, at about the cost of plain ones.
//
// A sum of integers is one or two 64-bit words. A sum of floats is a pair of doubles: an addend goes into the
// high one, and the error of that addition into the low one. Both errors are found exactly (Knuth's TwoSum).
// The second is nearly always zero, and then high + low is the true sum.
//
// What the pair cannot hold is *spilled*. Every entry keeps a bound on that, which mostly shows that it
// cannot change the rounded sum. A small state also has a *wide* integer for each entry, which holds it
// exactly. An entry that has neither proof is finalized as UNRESOLVED_SUM, and summed again in a state that
// is small.
#pragma once

#include <string.h>

#include "kernels/aggregate.h"
#include "kernels/chain.h"

// The planes. SUM_HIGH is NULL for integers whose sums all fit int64. SUM_COUNT and SUM_WIDE are optional.
enum { SUM_HIGH, SUM_LOW, SUM_COUNT, SUM_SPILLED, SUM_WIDE, SUM_PLANES };
// FinalizeArgs.variant
enum { SUM_TOTAL, SUM_MEAN };

enum {
    WIDE_WORDS = 34,       // two's complement, with room for 2^63 of the largest double
    WIDE_EXPONENT = -1074, // of its lowest bit
    // An item of SUM_SPILLED is a uint32: the leading bits of the bound, and which infinities were added.
    BOUND_SHIFT = 33,
    BOUND_BITS = (1 << 30) - 1,
};
#define SPILLED_PLUS_INFINITY 0x80000000U
#define SPILLED_MINUS_INFINITY 0x40000000U

// The bits of two NaNs.
#define MISSING_SUM 0x7FF8000000000000U
#define UNRESOLVED_SUM 0x7FF8000000000001U

// Adds the present elements to their entries.
typedef struct {
    Column in;
    Grouping grouping;
    Planes state;
    bool shared;            // other threads may be updating the same state
    const int32_t *renamed; // or NULL: for each entry of the grouping, the one to use instead, or NO_GROUP
    Chain chain;            // if it has rows, `in` is its result, which nobody has written or will read
} SumArgs;

// Only a GPU adds `atomically`: CPU threads lock what they share. Both return what was there.
RULE uint64_t add_to_word(uint64_t *word, uint64_t x, bool atomically) {
#ifdef __CUDA_ARCH__
    if (atomically)
        return atomicAdd((unsigned long long *)word, (unsigned long long)x);
#endif
    (void)atomically;
    return (*word += x) - x;
}

RULE double add_to_real(double *real, double x, bool atomically) {
#ifdef __CUDA_ARCH__
    if (atomically)
        return atomicAdd(real, x);
#endif
    (void)atomically;
    double before = *real;
    *real = before + x;
    return before;
}

// a + b, less what it rounds to.
RULE double addition_error(double a, double b) {
    double sum = a + b, b_part = sum - a;
    return (a - (sum - b_part)) + (b - b_part);
}

// Huge addends are spilled whole, so that no pair overflows.
RULE bool is_tame_addend(double x) {
    return fabs(x) < 0x1p960;
}

// Adds `x`, which is not NaN, and returns what must be spilled.
RULE double pair_add(double *high, double *low, double x, bool atomically) {
    bool is_tame = is_tame_addend(x);
    double tame = is_tame ? x : 0, error = addition_error(add_to_real(high, tame, atomically), tame);
    double rest = atomically && error == 0 ? 0 : addition_error(add_to_real(low, error, atomically), error);
    return is_tame ? rest : x;
}

// Adds or subtracts `x` at word `k` of `count`, and carries.
RULE void words_add(uint64_t *words, int count, int k, uint64_t x, bool subtracts, bool atomically) {
    for (; x && k < count; k++) {
        uint64_t before = add_to_word(words + k, subtracts ? 0 - x : x, atomically);
        x = subtracts ? before < x : before + x < x;
    }
}

// The same at any bit.
RULE void words_add_at(uint64_t *words, int count, int bit, uint64_t x, bool subtracts, bool atomically) {
    int shift = bit % 64;
    words_add(words, count, bit / 64, x << shift, subtracts, atomically);
    words_add(words, count, bit / 64 + 1, shift ? x >> (64 - shift) : 0, subtracts, atomically);
}

// The magnitude of a finite `x` is its mantissa times 2^(its position + WIDE_EXPONENT).
RULE int position_of(double x) {
    int exponent = (int)(scalar_real(x).u >> 52 & 2047);
    return exponent ? exponent - 1 : 0;
}

RULE uint64_t mantissa_of(double x) {
    return scalar_real(fabs(x)).u - ((uint64_t)position_of(x) << 52);
}

RULE void wide_add(uint64_t *words, double x, bool atomically) {
    words_add_at(words, WIDE_WORDS, position_of(x), mantissa_of(x), x < 0, atomically);
}

// Leaves the magnitude of a two's complement integer, and says whether it was negative.
RULE bool words_drop_sign(uint64_t *words, int count) {
    bool is_negative = words[count - 1] >> 63, carry = true;
    for (int k = 0; is_negative && k < count; k++) {
        words[k] = ~words[k] + carry;
        carry = carry && words[k] == 0;
    }
    return is_negative;
}

// Rounds a two's complement integer, times 2^exponent, to nearest even. Overwrites `words`.
RULE double words_to_real(uint64_t *words, int count, int exponent) {
    bool is_negative = words_drop_sign(words, count);
    int top = count - 1, shift = 0;
    while (top > 0 && words[top] == 0)
        top--;
    while (top > 0 && words[top] << shift >> 63 == 0)
        shift++;
    // Beyond the leading 64 bits, the rest can stand as one sticky bit. A subnormal sum is exact.
    uint64_t leading = words[top] << shift | (shift ? words[top - 1] >> (64 - shift) : 0);
    for (int k = 0; k < top; k++)
        leading |= words[k] << (k == top - 1 ? shift : 0) != 0;
    double magnitude = ldexp((double)leading, exponent + 64 * top - shift);
    return is_negative ? -magnitude : magnitude;
}

RULE double spilled_bound(uint32_t spilled) {
    return scalar_uint((uint64_t)(spilled & BOUND_BITS) << BOUND_SHIFT).f;
}

// An item of SUM_SPILLED with its bound raised by `more`, and rounded up.
RULE uint32_t spilled_with_bound(uint32_t spilled, double more) {
    double bound = spilled_bound(spilled) + more;
    return (spilled & ~(uint32_t)BOUND_BITS) |
           ((uint32_t)(scalar_real(bound).u >> BOUND_SHIFT) + !isinf(bound));
}

// An item of SUM_SPILLED with `x` as well.
RULE uint32_t spilled_with(uint32_t spilled, double x) {
    return isinf(x) ? spilled | (x > 0 ? SPILLED_PLUS_INFINITY : SPILLED_MINUS_INFINITY)
                    : spilled_with_bound(spilled, fabs(x));
}

RULE void sum_spill(const Planes *state, int64_t entry, double x, bool atomically) {
    uint32_t *spilled = (uint32_t *)state->plane[SUM_SPILLED] + entry;
    if (state->plane[SUM_WIDE] && !isinf(x))
        wide_add((uint64_t *)state->plane[SUM_WIDE] + entry * WIDE_WORDS, x, atomically);
#ifdef __CUDA_ARCH__
    if (atomically) {
        // Beside a wide integer, an infinite bound saves the threads from contending for a tight one.
        bool is_loose = state->plane[SUM_WIDE] && !isinf(x);
        for (uint32_t seen = 0;;) {
            uint32_t wanted = is_loose ? spilled_with_bound(seen, INFINITY) : spilled_with(seen, x),
                     found = wanted == seen ? seen : atomicCAS(spilled, seen, wanted);
            if (found == seen)
                break;
            seen = found;
        }
        return;
    }
#endif
    *spilled = spilled_with(*spilled, x);
}

RULE void sum_add_real(const Planes *state, int64_t entry, double x, bool atomically) {
    double rest = pair_add((double *)state->plane[SUM_HIGH] + entry, (double *)state->plane[SUM_LOW] + entry,
                           x, atomically);
    if (rest != 0)
        sum_spill(state, entry, rest, atomically);
}

RULE void sum_add_integer(const Planes *state, int64_t entry, int128 x, bool atomically) {
    uint64_t low = (uint64_t)x,
             before = add_to_word((uint64_t *)state->plane[SUM_LOW] + entry, low, atomically);
    uint64_t high = (uint64_t)(x >> 64) + (before + low < low);
    if (state->plane[SUM_HIGH] && high)
        add_to_word((uint64_t *)state->plane[SUM_HIGH] + entry, high, atomically);
}

RULE void sum_add_count(const Planes *state, int64_t entry, int64_t count, bool atomically) {
    if (state->plane[SUM_COUNT])
        add_to_word((uint64_t *)state->plane[SUM_COUNT] + entry, (uint64_t)count, atomically);
}

// Where the element at `i` goes, or NO_GROUP.
RULE int64_t sum_entry(const SumArgs *args, int64_t i) {
    int64_t entry = entry_of_element(&args->grouping, i);
    return args->renamed && entry != NO_GROUP ? args->renamed[entry] : entry;
}

// Adds one present element.
RULE void sum_add_element(const Planes *state, int64_t entry, Scalar x, bool atomically) {
    if (x.kind == SCALAR_REAL)
        sum_add_real(state, entry, x.f, atomically);
    else
        sum_add_integer(state, entry, scalar_to_wide(x), atomically);
    sum_add_count(state, entry, 1, atomically);
}

RULE bool is_unresolved(double sum) {
    return scalar_real(sum).u == UNRESOLVED_SUM;
}

// Adds a sum of floats to `words`: its pair, and its wide integer if it has one.
RULE void sum_into_wide(const Planes *state, int64_t entry, uint64_t *words) {
    for (int w = 0; state->plane[SUM_WIDE] && w < WIDE_WORDS; w++)
        words_add(words, WIDE_WORDS, w, ((const uint64_t *)state->plane[SUM_WIDE])[entry * WIDE_WORDS + w],
                  false, false);
    wide_add(words, ((const double *)state->plane[SUM_HIGH])[entry], false);
    wide_add(words, ((const double *)state->plane[SUM_LOW])[entry], false);
}

RULE int128 sum_of_integers(const Planes *state, int64_t entry) {
    int64_t low = ((const int64_t *)state->plane[SUM_LOW])[entry];
    return !state->plane[SUM_HIGH]
               ? low
               : (int128)((uint128)((const uint64_t *)state->plane[SUM_HIGH])[entry] << 64 | (uint64_t)low);
}

// The true sum of elements of `type`, rounded once; or one of the two NaNs.
RULE double sum_rounded(const Planes *state, int64_t entry, ElemType type) {
    if (!type_is_float(type)) {
        int128 whole = sum_of_integers(state, entry);
        uint64_t halves[2] = {(uint64_t)whole, (uint64_t)(whole >> 64)};
        return whole == (int64_t)whole ? (double)(int64_t)whole : words_to_real(halves, 2, 0);
    }
    double high = ((const double *)state->plane[SUM_HIGH])[entry],
           low = ((const double *)state->plane[SUM_LOW])[entry], sum = high + low;
    uint32_t spilled = ((const uint32_t *)state->plane[SUM_SPILLED])[entry];
    if (spilled > BOUND_BITS)
        return !(spilled & SPILLED_MINUS_INFINITY)  ? INFINITY
               : !(spilled & SPILLED_PLUS_INFINITY) ? -INFINITY
                                                    : scalar_uint(MISSING_SUM).f;
    double doubt = (fabs(addition_error(high, low)) + spilled_bound(spilled)) * (1 + 0x1p-50);
    if (!spilled || (sum + doubt == sum && sum - doubt == sum))
        return sum;
    if (!state->plane[SUM_WIDE])
        return scalar_uint(UNRESOLVED_SUM).f;
    uint64_t words[WIDE_WORDS] = {0};
    sum_into_wide(state, entry, words);
    return words_to_real(words, WIDE_WORDS, WIDE_EXPONENT);
}

// Sums the finite elements of lane `k` again, in a wide integer.
RULE double redo_sum(const FinalizeArgs *args, int64_t k) {
    uint64_t words[WIDE_WORDS] = {0};
    for (int64_t l = 0; l < args->lanes.length; l++) {
        int64_t i = element_of_lane(&args->lanes, k, l);
        double x = scalar_load(args->in_type, args->in.data, i).f;
        if (x == x && (!args->in.valid || args->in.valid[i]))
            wide_add(words, x, false);
    }
    return words_to_real(words, WIDE_WORDS, WIDE_EXPONENT);
}

// The value that is written for a float64 sum of `count` elements.
RULE double sum_value(int variant, double sum, int64_t count) {
    double value = (variant == SUM_MEAN ? sum / (double)count : sum) + 0.0;
    return sum != sum ? sum : value != value ? scalar_uint(MISSING_SUM).f : value;
}

RULE void sum_finalize_entry(const FinalizeArgs *args, int64_t k) {
    const Planes *state = &args->state;
    int64_t entry = finalized_entry(args, k),
            count = state->plane[SUM_COUNT] ? ((const int64_t *)state->plane[SUM_COUNT])[entry] : 0;
    if (args->companion)
        args->companion[k] = count;
    if (args->type == TYPE_F64) {
        double sum = sum_rounded(state, entry, args->in_type);
        ((double *)args->value)[k] =
            sum_value(args->variant, args->in.data && is_unresolved(sum) ? redo_sum(args, k) : sum, count);
        return;
    }
    int128 whole = sum_of_integers(state, entry);
    ((int64_t *)args->value)[k] = (int64_t)whole;
    if (whole != (int64_t)whole)
        check_fail(args->check, args->in.data ? index_at(&args->lanes.kept, k) : entry);
}

// Exact sums from which elements can be taken away again, and that can be rounded at every position.
//
// A number is a row of signed digits, each worth 2^32 of the one before, over the whole range of its type.
// While a tile is summed a digit has 64 bits, so it needs no carries, and each digit is a running sum of its
// own. Only those that the data touches are worked on: two or three, as a rule. Between tiles they are
// brought back to 32 bits.
//
// To round a number, its digits are added to a pair of doubles, highest first. If what the pair cannot hold
// could change the result, wide integers decide.
#pragma once

#include "kernels/variance.h"
#include "kernels/window.h"

enum {
    DIGIT_BITS = 32,
    COUNT_DIGITS = 2,
    MOST_SUM_DIGITS = NUMBER_SUM * COUNT_DIGITS + 2 * WIDE_WORDS,
    MOST_DIGITS = MOST_SUM_DIGITS + 2 * SQUARE_WORDS,
};

// Each number has room for 2^63 elements.
RULE DigitPlan digit_plan(int variant, ElemType type) {
    int bits = type == TYPE_F64   ? 2098
               : type == TYPE_F32 ? 277
                                  : 8 * type_size(type),
        of_infinities = variant != RUNNING_COUNT && type_is_float(type) ? COUNT_DIGITS : 0;
    int counts[N_NUMBERS] = {COUNT_DIGITS, of_infinities, of_infinities,
                             variant >= RUNNING_SUM ? (int)ceil_div(bits + 64, DIGIT_BITS) : 0,
                             variant >= RUNNING_VARIANCE ? (int)ceil_div(2 * bits + 64, DIGIT_BITS) : 0};
    DigitPlan plan = {{0}, type == TYPE_F64 ? WIDE_EXPONENT : type == TYPE_F32 ? -149 : 0};
    for (int number = 0; number < N_NUMBERS; number++)
        plan.first[number + 1] = plan.first[number] + counts[number];
    return plan;
}

// A total needs no count, unless that decides where it is missing.
RULE bool counts_present(const RunningArgs *args) {
    return args->variant != RUNNING_SUM || args->min_count > 0;
}

RULE bool gives_integers(const RunningArgs *args) {
    return args->variant == RUNNING_COUNT || (args->variant == RUNNING_SUM && !type_is_float(args->in.type));
}

// An addend: the magnitude, moved up by `position` bits within its number.
typedef struct {
    uint64_t magnitude;
    int64_t position;
    int64_t sign; // -1 or 0
} Term;

// From the bits of a finite float that has so many of fraction and of exponent.
RULE Term term_of_real(uint64_t bits, int fraction_bits, int exponent_bits) {
    int64_t exponent = (int64_t)(bits >> fraction_bits) & ((1 << exponent_bits) - 1),
            position = exponent - (exponent != 0);
    uint64_t unsigned_bits = bits & (((uint64_t)1 << (fraction_bits + exponent_bits)) - 1);
    Term term = {unsigned_bits - ((uint64_t)position << fraction_bits), position,
                 -(int64_t)(bits >> (fraction_bits + exponent_bits))};
    return term;
}

RULE Term term_of_integer(int64_t x, bool is_signed) {
    int64_t sign = is_signed && x < 0 ? -1 : 0;
    Term term = {((uint64_t)x ^ (uint64_t)sign) - (uint64_t)sign, 0, sign};
    return term;
}

// The lower or the upper 64 bits of a term's square.
RULE Term term_squared(Term x, int half) {
    uint64_t a = x.magnitude >> 32, b = x.magnitude & UINT32_MAX, low = b * b + (a * b << 33);
    Term square = {half ? a * a + (a * b >> 31) + (low < b * b) : low, 2 * x.position + 64 * (int64_t)half,
                   0};
    return square;
}

// What a term adds to a digit of its number.
RULE int64_t digit_of(Term x, int64_t digit) {
    int64_t down = DIGIT_BITS * digit - x.position;
    uint64_t moved = down < 0 ? x.magnitude << (-down & 63) : x.magnitude >> (down & 63);
    int64_t part = (uint64_t)(down + 63) < 127 ? (int64_t)(moved & UINT32_MAX) : 0;
    return (part ^ x.sign) - x.sign;
}

// Leaves 32 bits of `sum` in a digit, and returns what goes to the next.
RULE int64_t keep_digit(int64_t sum, int32_t *digit) {
    *digit = (int32_t)sum;
    return (sum - *digit) >> DIGIT_BITS;
}

// A number is high + low, give or take `doubt`.
typedef struct {
    double high, low, doubt;
} NearSum;

// What a digit of NUMBER_SUM or NUMBER_SQUARES is worth: perhaps 0 or infinity, which leave a doubt.
RULE double digit_unit(const DigitPlan *plan, int digit) {
    int squares = plan->first[NUMBER_SQUARES];
    return ldexp(1.0, digit < squares ? DIGIT_BITS * (digit - plan->first[NUMBER_SUM]) + plan->exponent
                                      : DIGIT_BITS * (digit - squares) + 2 * plan->exponent);
}

RULE bool is_short_integer(int64_t x) {
    return (uint64_t)x + ((uint64_t)1 << 51) < (uint64_t)1 << 52;
}

// Of a short integer. Unlike a cast, every instruction set can vectorise it.
RULE double real_of_short(int64_t x) {
    return scalar_uint(scalar_real(0x1.8p52).u + (uint64_t)x).f - 0x1.8p52;
}

RULE NearSum near_plus_short(NearSum sum, int64_t digit, double unit) {
    double x = digit ? real_of_short(digit) * unit : 0, error = addition_error(sum.high, x),
           lost = digit && unit == 0 ? 0x1p-1000 : fabs(addition_error(sum.low, error));
    NearSum more = {sum.high + x, sum.low + error, sum.doubt + lost};
    return more;
}

RULE NearSum near_plus(NearSum sum, int64_t digit, double unit) {
    return is_short_integer(digit) ? near_plus_short(sum, digit, unit)
                                   : near_plus_short(near_plus_short(sum, digit >> DIGIT_BITS, unit * 0x1p32),
                                                     digit & UINT32_MAX, unit);
}

// Adds a digit, the `place`-th of its number, to that number's lowest 64 bits.
RULE int64_t wrapped_plus(int64_t wrapped, int64_t digit, int place) {
    return (int64_t)((uint64_t)wrapped + (place < 2 ? (uint64_t)digit << DIGIT_BITS * place : 0));
}

RULE bool fits_int64(int64_t wrapped, double roughly) {
    return fabs((double)wrapped - roughly) < 0x1p62;
}

// This and the next give UNRESOLVED_SUM where the pairs do not decide.
RULE double near_rounded(NearSum x) {
    double sum = x.high + x.low, doubt = (fabs(addition_error(x.high, x.low)) + x.doubt) * (1 + 0x1p-40);
    double decided = sum + doubt == sum - doubt ? sum : scalar_uint(UNRESOLVED_SUM).f;
    return x.doubt == 0 ? sum : decided;
}

// Equal elements are too common to go the long way: nothing misfits if the sums are exactly those of `count`
// copies of their mean.
RULE double near_variance(NearSum sum, NearSum squares, double count, double freedom, bool takes_root) {
    Pair s1 = pair_of(sum.high, sum.low), s2 = pair_of(squares.high, squares.low);
    double mean = s1.high / count, square = mean * mean, total = square * count;
    double misfit = sum.doubt + squares.doubt + fabs(fma(mean, count, -s1.high) - s1.low) +
                    fabs(fma(mean, mean, -square)) + fabs(total - s2.high) +
                    fabs(fma(square, count, -total) - s2.low) + (square > 0x1p-500 ? 0 : fabs(mean));
    double value = variance_from_pairs(s1, sum.doubt, s2, squares.doubt, count, freedom, takes_root);
    value = value == value ? value : scalar_uint(UNRESOLVED_SUM).f;
    return (count == 1 ? 0 : misfit) == 0 ? 0 : value;
}

// The float64 that is written, or UNRESOLVED_SUM. `finite` is the sum or the variance of the finite elements,
// and the last two count the infinities.
RULE double running_value(int variant, double finite, int64_t count, int64_t least, int64_t n_plus,
                          int64_t n_minus) {
    double missing = scalar_uint(MISSING_SUM).f,
           quotient = variant == RUNNING_MEAN ? finite / real_of_short(count) : finite,
           value = finite == finite ? quotient + 0.0 : finite;
    value = n_plus ? (variant >= RUNNING_VARIANCE ? missing : INFINITY) : value;
    value = n_minus ? (variant >= RUNNING_VARIANCE || n_plus ? missing : -INFINITY) : value;
    return count < least ? missing : value;
}

// The same as `finite`, exactly. Digit k is digits[k * stride], if it is among the `n_used`.
RULE double exact_from_digits(const RunningArgs *args, const int64_t *digits, int64_t stride,
                              const uint8_t *used, int n_used, int64_t count, bool has_squares) {
    const DigitPlan *plan = &args->digits;
    uint64_t s1[WIDE_WORDS] = {0}, s2[SQUARE_WORDS] = {0};
    for (int u = 0; u < n_used; u++) {
        int k = used[u];
        Term term = term_of_integer(digits[k * stride], true);
        if (has_squares && k >= plan->first[NUMBER_SQUARES])
            words_add_at(s2, SQUARE_WORDS, DIGIT_BITS * (k - plan->first[NUMBER_SQUARES]), term.magnitude,
                         term.sign, false);
        else if (k >= plan->first[NUMBER_SUM])
            words_add_at(s1, WIDE_WORDS, DIGIT_BITS * (k - plan->first[NUMBER_SUM]), term.magnitude,
                         term.sign, false);
    }
    return has_squares ? variance_from_words(s1, s2, plan->exponent, count, count - args->ddof,
                                             args->variant == RUNNING_DEVIATION)
                       : words_to_real(s1, WIDE_WORDS, plan->exponent);
}

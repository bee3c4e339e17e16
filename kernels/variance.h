// The true variance or its true root, rounded once, from the exact sums of the elements and of their squares.
//
// With n elements it is (n S2 - S1^2) / (n (n - ddof)). Pairs of doubles nearly always decide the rounding.
// Where they cannot, as for a constant lane, integers do.
#pragma once

#include "kernels/exact_sum.h"

// A sum of squares has twice the exponents of a sum, and the numerator is n times that.
enum { SQUARE_WORDS = 67, NUMERATOR_WORDS = 69 };

// high + low, to about 104 bits.
typedef struct {
    double high, low;
} Pair;

RULE Pair pair_of(double a, double b) {
    Pair pair = {a + b, addition_error(a, b)};
    return pair;
}

RULE Pair pair_plus(Pair a, Pair b) {
    return pair_of(a.high + b.high, addition_error(a.high, b.high) + (a.low + b.low));
}

RULE Pair pair_times(Pair a, Pair b) {
    double product = a.high * b.high;
    return pair_of(product, fma(a.high, b.high, -product) + (a.high * b.low + a.low * b.high));
}

RULE Pair pair_over(Pair a, double b) {
    double quotient = a.high / b;
    return pair_of(quotient, (fma(-quotient, b, a.high) + a.low) / b);
}

RULE Pair pair_root(Pair a) {
    double root = sqrt(a.high);
    return pair_of(root, (fma(-root, root, a.high) + a.low) / (2 * root));
}

// The sums are known to within `doubt_1` and `doubt_2`. Gives NaN unless that decides the result.
RULE double variance_from_pairs(Pair s1, double doubt_1, Pair s2, double doubt_2, double count,
                                double freedom, bool takes_root) {
    Pair n = {count, 0}, minus_s1 = {-s1.high, -s1.low}, scaled = pair_times(s2, n),
         numerator = pair_plus(scaled, pair_times(s1, minus_s1));
    bool is_tame = (count < 0x1p53) & (numerator.high > 0x1p-700) & (scaled.high < 0x1p900);
    double error = 0x1p-96 * scaled.high + 2 * (n.high * doubt_2 + (2 * fabs(s1.high) + doubt_1) * doubt_1);
    Pair result = pair_over(pair_over(numerator, n.high), freedom);
    result = takes_root ? pair_root(result) : result;
    double doubt = (fabs(result.low) + error / numerator.high * result.high) * (1 + 0x1p-40);
    bool is_decided = is_tame & (result.high + doubt == result.high) & (result.high - doubt == result.high);
    return is_decided ? result.high : NAN;
}

// Rounds (leading + a little, if `has_more`) times 2^exponent. `leading` has at least 60 bits.
RULE double round_bits(uint64_t leading, bool has_more, int exponent) {
    int dropped = leading >> 63 ? 11 : leading >> 62 ? 10 : leading >> 61 ? 9 : leading >> 60 ? 8 : 7;
    dropped = (int)clamp64(WIDE_EXPONENT - exponent, dropped, 66);
    uint128 all = leading | has_more, half = (uint128)1 << (dropped - 1), kept = all >> dropped,
            rest = all - (kept << dropped);
    return ldexp((double)(uint64_t)(kept + (rest > half || (rest == half && kept & 1))), exponent + dropped);
}

// Divides in place, and says whether anything is left over.
RULE bool words_divide(uint64_t *words, int count, uint64_t divisor) {
    uint128 rest = 0;
    for (int k = count - 1; k >= 0; k--) {
        rest = rest << 64 | words[k];
        words[k] = (uint64_t)(rest / divisor);
        rest -= (uint128)words[k] * divisor;
    }
    return rest != 0;
}

RULE void words_add_product(uint64_t *words, int k, uint64_t a, uint64_t b, bool subtracts) {
    uint128 product = (uint128)a * b;
    words_add(words, NUMERATOR_WORDS, k, (uint64_t)product, subtracts, false);
    words_add(words, NUMERATOR_WORDS, k + 1, (uint64_t)(product >> 64), subtracts, false);
}

// `s1` has WIDE_WORDS, times 2^exponent, and is overwritten. `s2` has SQUARE_WORDS, times the square of that.
RULE double variance_from_words(uint64_t *s1, const uint64_t *s2, int exponent, int64_t count,
                                int64_t freedom, bool takes_root) {
    enum { WINDOW = 6 };
    uint64_t numerator[NUMERATOR_WORDS] = {0}, window[WINDOW];
    words_drop_sign(s1, WIDE_WORDS);
    for (int k = 0; k < SQUARE_WORDS; k++)
        words_add_product(numerator, k, s2[k], (uint64_t)count, false);
    for (int j = 0; j < WIDE_WORDS; j++)
        for (int k = 0; s1[j] && k < WIDE_WORDS; k++)
            words_add_product(numerator, j + k, s1[j], s1[k], true);
    int top = NUMERATOR_WORDS - 1;
    while (top >= 0 && !numerator[top])
        top--;
    if (top < 0)
        return 0;

    // The leading words decide the quotient's, but for whether anything follows those.
    bool has_more = false;
    for (int k = 0; k < WINDOW; k++)
        window[k] = top + 1 + k >= WINDOW ? numerator[top + 1 + k - WINDOW] : 0;
    for (int k = 0; k + WINDOW <= top; k++)
        has_more |= numerator[k] != 0;
    has_more |= words_divide(window, WINDOW, (uint64_t)count);
    has_more |= words_divide(window, WINDOW, (uint64_t)freedom);
    exponent = 2 * exponent + 64 * (top + 1 - WINDOW);
    for (; window[WINDOW - 1] >> 62 == 0; exponent -= 2)
        for (int k = WINDOW - 1; k >= 0; k--)
            window[k] = window[k] << 2 | (k ? window[k - 1] >> 62 : 0);
    for (int k = 0; k < WINDOW - 2; k++)
        has_more |= window[k] != 0;
    if (!takes_root)
        return round_bits(window[WINDOW - 1], has_more || window[WINDOW - 2], exponent + 64 * (WINDOW - 1));
    uint128 square = (uint128)window[WINDOW - 1] << 64 | window[WINDOW - 2];
    uint64_t root = 0;
    for (uint64_t bit = (uint64_t)1 << 63; bit; bit >>= 1)
        root |= (uint128)(root | bit) * (root | bit) <= square ? bit : 0;
    return round_bits(root, has_more || (uint128)root * root != square, (exponent + 64 * (WINDOW - 2)) / 2);
}

// Logarithms, exponentials, powers and the hyperbolic functions.
#pragma once

#include "kernels/math/constants.h"

// A positive, finite x as 2^exponent * (1 + fraction), with 1 + fraction between the roots of 1/2 and 2.
typedef struct {
    double exponent, fraction;
} Binade;

MATH_RULE Binade binade_of(double x) {
    const uint64_t root_half = 0x3FE6A09E667F3BCD, one = 0x3FF0000000000000;
    bool is_subnormal = x < 0x1p-1022;
    uint64_t bits = real_to_bits(x * (is_subnormal ? 0x1p54 : 1)) + (one - root_half);
    double biased = real_of_bits(real_to_bits(0x1p52) | bits >> 52);
    Binade binade = {biased - (is_subnormal ? 0x1p52 + 1023 + 54 : 0x1p52 + 1023),
                     real_of_bits((bits << 12 >> 12) + root_half) - 1};
    return binade;
}

// The logarithm to a base in which those of 2 and e are as given. With s = f / (2 + f),
// ln(1 + f) = 2 atanh s = f - f^2/2 + s (f^2/2 + s^2 log_tail(s^2)), whose last term is small.
MATH_RULE double logarithm(double x, Twofold of_2, Twofold of_e) {
    Binade binade = binade_of(x);
    double f = binade.fraction, s = f / (2 + f), z = s * s, half_square = 0.5 * f * f;
    double high = leading_half(f - half_square);
    double low = f - high - half_square + s * (half_square + z * log_tail(z));
    double result = twofold_rounded(
        twofold_add_smaller(twofold_scaled(of_2, binade.exponent),
                            twofold(high * of_e.high, low * of_e.high + (high + low) * of_e.low)));
    result = x < INFINITY ? result : x;
    result = x == 0 ? -INFINITY : result;
    return x < 0 ? NAN : result;
}

MATH_RULE double math_log(double x) {
    return logarithm(x, twofold(LN_2_1, LN_2_2), twofold(1, 0));
}

MATH_RULE double math_log2(double x) {
    return logarithm(x, twofold(1, 0), twofold(LOG2_E_1, LOG2_E_2));
}

MATH_RULE double math_log10(double x) {
    return logarithm(x, twofold(LOG10_2_1, LOG10_2_2), twofold(LOG10_E_1, LOG10_E_2));
}

// The natural logarithm to about 64 bits, since a power magnifies its error up to 745 times.
MATH_RULE Twofold fine_log(double x) {
    Binade binade = binade_of(x);
    Twofold s = twofold_divide(twofold(binade.fraction, 0), twofold_of_ordered_sum(2, binade.fraction));
    Twofold z = twofold_multiply(s, s);
    Twofold factor = twofold_of_ordered_sum(TWO_THIRDS_1, TWO_THIRDS_2 + z.high * fine_log_tail(z.high));
    Twofold rest =
        twofold_add_smaller(twofold_scaled(s, 2), twofold_multiply(twofold_multiply(s, z), factor));
    return twofold_tidied(
        twofold_add_smaller(twofold_scaled(twofold(LN_2_1, LN_2_2), binade.exponent), rest));
}

// e^x = 2^exponent * (cosh r + sinh r), with |r| <= ln(2) / 2. Each is good to about 60 bits.
typedef struct {
    double exponent;
    Twofold cosh, sinh; // their low parts are not small
} Exponential;

// Beyond this, every result has overflowed or is 0.
#define MOST_EXPONENT 760

MATH_RULE Exponential exponential_of(Twofold x) {
    double high = limited(x.high, MOST_EXPONENT), low = fabs(x.high) > MOST_EXPONENT ? 0 : x.low;
    double k = nearest_integer(high * (LOG2_E_1 + LOG2_E_2));
    Twofold r = twofold_of_sum(high - k * LN_2_1, low - k * LN_2_2);
    double r1 = leading_half(r.high), z = r.high * r.high;
    Twofold cosh = twofold_of_ordered_sum(1, 0.5 * r1 * r1);
    cosh.low += 0.5 * (r.high - r1) * (r.high + r1) + r.high * r.low + z * z * cosh_tail(z);
    Exponential result = {k, cosh, twofold(r.high, r.low * cosh.high + r.high * z * sinh_tail(z))};
    return result;
}

// In two steps, so that the result may overflow or be subnormal.
MATH_RULE double times_two_to_the(double x, double k) {
    double half = nearest_integer(0.5 * k);
    return x * two_to_the(half) * two_to_the(k - half);
}

MATH_RULE double exp_of_twofold(Twofold x) {
    Exponential e = exponential_of(x);
    return times_two_to_the(twofold_rounded(twofold_add_smaller(e.cosh, e.sinh)), e.exponent);
}

MATH_RULE double math_exp(double x) {
    return exp_of_twofold(twofold(x, 0));
}

MATH_RULE bool is_whole_number(double magnitude) {
    return (magnitude < 0x1p52 ? magnitude + 0x1p52 - 0x1p52 : magnitude) == magnitude;
}

// Before its last rounding the result is within a tenth of an ulp wherever the true one is a double. It is
// therefore exact there.
MATH_RULE double math_power(double x, double y) {
    double base = fabs(x),
           result = exp_of_twofold(twofold_multiply(fine_log(base), twofold(limited(y, 0x1p64), 0)));
    double at_infinity = y > 0 ? INFINITY : 0, at_zero = y > 0 ? 0 : INFINITY;
    double if_negative = is_whole_number(fabs(y)) ? result : NAN;
    result = x < 0 ? if_negative : result;
    result = base == 0 ? at_zero : result;
    result = base == INFINITY ? at_infinity : result;
    double if_odd = is_whole_number(0.5 * fabs(y)) ? result : copysign(result, x);
    result = is_whole_number(fabs(y)) ? if_odd : result;
    result = y == 0 ? 1 : result;
    result = y == 2 ? x * x : result;
    return either_is_nan(x, y) ? NAN : result;
}

// (e^x + sign * e^-x) / 2^exponent, for x >= 0.
MATH_RULE Twofold hyperbolic_sum(Exponential e, double sign) {
    Twofold rising = twofold_add_smaller(e.cosh, e.sinh);
    Twofold falling = twofold_add_smaller(e.cosh, twofold_scaled(e.sinh, -1));
    return twofold_add_smaller(rising,
                               twofold_scaled(falling, sign * two_to_the(-2 * limited(e.exponent, 64))));
}

MATH_RULE double math_sinh(double x) {
    Exponential e = exponential_of(twofold(fabs(x), 0));
    double result = times_two_to_the(twofold_rounded(hyperbolic_sum(e, -1)), e.exponent - 1);
    return fabs(x) < NEAR_ZERO ? x : copysign(result, x);
}

MATH_RULE double math_cosh(double x) {
    Exponential e = exponential_of(twofold(fabs(x), 0));
    return times_two_to_the(twofold_rounded(hyperbolic_sum(e, 1)), e.exponent - 1);
}

MATH_RULE double math_tanh(double x) {
    Exponential e = exponential_of(twofold(fabs(x), 0));
    Twofold ratio =
        twofold_divide(twofold_tidied(hyperbolic_sum(e, -1)), twofold_tidied(hyperbolic_sum(e, 1)));
    return fabs(x) < NEAR_ZERO ? x : copysign(ratio.high, x);
}

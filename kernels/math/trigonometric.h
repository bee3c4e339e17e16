// The circular functions, their inverses, and hypot.
#pragma once

#include "kernels/math/constants.h"

// An angle as a number of quarter turns, of which only the last two bits count, and a rest within pi / 4.
typedef struct {
    uint64_t quarters;
    Twofold rest;
} Angle;

// The products below are exact only for fewer than 2^20 quarter turns.
MATH_RULE bool is_huge_angle(double x) {
    return fabs(x) > 0x1p20;
}

// Cody and Waite's reduction, for an angle that is not huge.
MATH_RULE Angle modest_angle(double x) {
    double shifted = x * (1 / (HALF_PI_1 + HALF_PI_2)) + ROUNDER, k = shifted - ROUNDER;
    Twofold first = twofold_of_sum(x - k * HALF_PI_1, k * -HALF_PI_2);
    Twofold second = twofold_of_sum(first.high, k * -HALF_PI_3);
    Angle angle = {real_to_bits(shifted),
                   twofold_of_ordered_sum(second.high, first.low + second.low - k * HALF_PI_4)};
    return angle;
}

// Payne and Hanek's reduction: the significand times the 192 bits of 2 / pi that make no whole turns.
RULE Angle huge_angle(double x) {
    uint64_t bits = real_to_bits(fabs(x)), significand = (bits << 12 >> 12) | (uint64_t)1 << 52, window[3];
    int first = (int)min64((int64_t)(bits >> 52), 2046) - 1075 + 62;
    for (int k = 0; k < 3; k++) {
        uint128 words =
            (uint128)two_over_pi_word(first / 64 + k) << 64 | two_over_pi_word(first / 64 + k + 1);
        window[k] = (uint64_t)(words << first % 64 >> 64);
    }
    uint128 last = (uint128)significand * window[2];
    uint128 turns =
        ((uint128)(significand * window[0]) << 64) + (uint128)significand * window[1] + (last >> 64);
    uint128 fraction = turns << 2 | (uint64_t)last >> 62;
    uint64_t rounds_up = (uint64_t)(fraction >> 127), quarters = (uint64_t)(turns >> 126) + rounds_up;
    fraction = rounds_up ? -fraction : fraction;

    const uint64_t piece = ((uint64_t)1 << 43) - 1;
    Twofold rest = twofold_of_sum((double)(uint64_t)(fraction >> 86) * 0x1p-42,
                                  (double)((uint64_t)(fraction >> 43) & piece) * 0x1p-85);
    rest = twofold_of_sum(rest.high, rest.low + (double)((uint64_t)fraction & piece) * 0x1p-128);
    rest = twofold_multiply(rest, twofold_of_ordered_sum(2 * QUARTER_PI_1, 2 * QUARTER_PI_2));
    double sign = fabs(x) == INFINITY ? NAN : (x < 0) != (bool)rounds_up ? -1 : 1;
    Angle angle = {x < 0 ? -quarters : quarters, twofold_scaled(twofold_tidied(rest), sign)};
    return angle;
}

RULE Angle angle_of(double x) {
    return is_huge_angle(x) ? huge_angle(x) : modest_angle(x);
}

// The sine of an angle that lies `quarters` further on. Its low part is not small.
MATH_RULE Twofold sine_after(Angle angle, uint64_t quarters) {
    double r = angle.rest.high, low = angle.rest.low, z = r * r;
    Twofold cosine = twofold_of_ordered_sum(1, -0.5 * z);
    cosine.low += z * z * cos_tail(z) - r * low;
    Twofold sine = twofold(r, low * cosine.high + r * z * sin_tail(z));
    quarters += angle.quarters;
    // Tested as doubles, since SSE2 cannot compare 64-bit integers.
    bool is_odd = real_of_bits(real_to_bits(1) | quarters << 63) < 0;
    return twofold_scaled(twofold_either(is_odd, cosine, sine),
                          real_of_bits(real_to_bits(1) | quarters >> 1 << 63));
}

// `angle` is that of x.
MATH_RULE double math_sin(double x, Angle angle) {
    double result = twofold_rounded(sine_after(angle, 0));
    return fabs(x) < NEAR_ZERO ? x : result;
}

MATH_RULE double math_cos(Angle angle) {
    return twofold_rounded(sine_after(angle, 1));
}

MATH_RULE double math_tan(double x, Angle angle) {
    Twofold ratio =
        twofold_divide(twofold_tidied(sine_after(angle, 0)), twofold_tidied(sine_after(angle, 1)));
    return fabs(x) < NEAR_ZERO ? x : ratio.high;
}

// The direction, from 0 to pi, of a point with y >= 0 and x of this magnitude and sign. The larger of the two
// is far from overflow and underflow. The point is mirrored into the first octant, and there measured from
// the axis or from the diagonal.
MATH_RULE double direction(Twofold y, Twofold x, double x_sign) {
    bool is_steep = y.high > x.high;
    Twofold rise = twofold_either(is_steep, x, y), run = twofold_either(is_steep, y, x);
    double diagonal = rise.high > 0.4142 * run.high ? 1 : 0;
    Twofold t = twofold_divide(twofold_tidied(twofold_add(rise, twofold_scaled(run, -diagonal))),
                               twofold_add_smaller(run, twofold_scaled(rise, diagonal)));
    double z = t.high * t.high;
    t.low = t.low * (1 - z) + t.high * z * atan_tail(z);
    double turn = is_steep ? -1 : 1, eighths = 2 + x_sign * (turn * diagonal - 1 - turn);
    return twofold_rounded(twofold_add_smaller(twofold_scaled(twofold(QUARTER_PI_1, QUARTER_PI_2), eighths),
                                               twofold_scaled(t, turn * x_sign)));
}

// A factor after which a magnitude can be squared, and one that is 2^-100 of it too.
MATH_RULE double safe_scale(double magnitude) {
    double if_small = magnitude < 0x1p-400 ? 0x1p700 : 1;
    return magnitude > 0x1p400 ? 0x1p-700 : if_small;
}

MATH_RULE double math_arctan2(double y, double x) {
    double rise = fabs(y), run = fabs(x), larger = rise > run ? rise : run, scale = safe_scale(larger);
    // Only a very flat direction needs the bits that scaling or the fine quotient may lose to underflow.
    double slope = rise / x, rise_if_infinite = rise == INFINITY ? 1 : 0,
           run_if_infinite = run == INFINITY ? 1 : 0;
    rise = larger == INFINITY ? rise_if_infinite : rise * scale;
    run = larger == INFINITY ? run_if_infinite : run * scale;
    double sign = copysign(1.0, x),
           result = direction(twofold(rise, 0), twofold(larger == 0 ? 1 : run, 0), sign);
    double if_flat = sign > 0 ? slope : result;
    result = copysign(fabs(slope) < NEAR_ZERO ? if_flat : result, y);
    return either_is_nan(x, y) ? NAN : result;
}

MATH_RULE double math_arctan(double x) {
    double result = direction(twofold(limited(fabs(x), 0x1p64), 0), twofold(1, 0), 1);
    return fabs(x) < NEAR_ZERO ? x : copysign(result, x);
}

// The root of 1 - x^2, which is NaN beyond 1.
MATH_RULE Twofold other_leg(double x) {
    return twofold_sqrt(twofold_multiply(twofold_of_ordered_sum(1, -x), twofold_of_ordered_sum(1, x)));
}

MATH_RULE double math_arcsin(double x) {
    double result = direction(twofold(fabs(x), 0), other_leg(x), 1);
    return fabs(x) < NEAR_ZERO ? x : copysign(result, x);
}

MATH_RULE double math_arccos(double x) {
    return direction(other_leg(x), twofold(fabs(x), 0), copysign(1.0, x));
}

// Within 1.5 ulp, and correctly rounded where the sum of squares is exact, as for positions on a grid.
MATH_RULE double math_hypot(double x, double y) {
    double scale = safe_scale(fabs(x) > fabs(y) ? fabs(x) : fabs(y)), a = x * scale, b = y * scale;
    return sqrt(a * a + b * b) * real_of_bits(2 * real_to_bits(1) - real_to_bits(scale));
}

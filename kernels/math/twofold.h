// Arithmetic on unevaluated sums of two doubles ("double-double"), good to about 100 bits away from overflow
// and underflow; and the other small steps that the math functions share. None has a branch or a call.
#pragma once

#include <math.h>
#include <string.h>

#include "base/portable.h"

// A loop is vectorised only if all that it calls is inlined.
#define MATH_RULE RULE __attribute__((always_inline))

typedef struct {
    double high, low;
} Twofold;

MATH_RULE uint64_t real_to_bits(double x) {
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

MATH_RULE double real_of_bits(uint64_t bits) {
    double x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

// Adding this to a number below 2^51 rounds it to an integer, which is left in the last bits of the sum.
#define ROUNDER 0x1.8p52

MATH_RULE double nearest_integer(double x) {
    return x + ROUNDER - ROUNDER;
}

// For a whole k from -1022 to 1023.
MATH_RULE double two_to_the(double k) {
    return real_of_bits(real_to_bits(k + (ROUNDER + 1023)) << 52);
}

// Below this, an odd function whose slope at 0 is 1 rounds to its argument.
#define NEAR_ZERO 0x1p-27

MATH_RULE bool either_is_nan(double a, double b) {
    return (a != a) | (b != b);
}

// NaN stays NaN.
MATH_RULE double limited(double x, double most) {
    return fabs(x) > most ? copysign(most, x) : x;
}

// The first 26 bits, so that a product with 27 others is exact.
MATH_RULE double leading_half(double x) {
    return real_of_bits(real_to_bits(x) & ~(uint64_t)0x7FFFFFF);
}

MATH_RULE Twofold twofold(double high, double low) {
    Twofold x = {high, low};
    return x;
}

MATH_RULE double twofold_rounded(Twofold x) {
    return x.high + x.low;
}

MATH_RULE Twofold twofold_either(bool first, Twofold a, Twofold b) {
    return twofold(first ? a.high : b.high, first ? a.low : b.low);
}

// For a factor whose product with the high part is exact, such as a power of two.
MATH_RULE Twofold twofold_scaled(Twofold x, double factor) {
    return twofold(x.high * factor, x.low * factor);
}

// For a `larger` that is 0, or has an exponent no less than the other's.
MATH_RULE Twofold twofold_of_ordered_sum(double larger, double smaller) {
    double sum = larger + smaller;
    return twofold(sum, larger - sum + smaller);
}

MATH_RULE Twofold twofold_of_sum(double a, double b) {
    double sum = a + b, from_b = sum - a;
    return twofold(sum, (a - (sum - from_b)) + (b - from_b));
}

MATH_RULE Twofold twofold_of_product(double a, double b) {
    double product = a * b, a1 = leading_half(a), a2 = a - a1, b1 = leading_half(b), b2 = b - b1;
    return twofold(product, a1 * b1 - product + a1 * b2 + a2 * b1 + a2 * b2);
}

// The results of the next two may have a low part that is not small. The others need one that is.
MATH_RULE Twofold twofold_add(Twofold a, Twofold b) {
    Twofold sum = twofold_of_sum(a.high, b.high);
    return twofold(sum.high, sum.low + (a.low + b.low));
}

MATH_RULE Twofold twofold_add_smaller(Twofold a, Twofold b) {
    Twofold sum = twofold_of_ordered_sum(a.high, b.high);
    return twofold(sum.high, sum.low + (a.low + b.low));
}

// Makes the low part small.
MATH_RULE Twofold twofold_tidied(Twofold x) {
    return twofold_of_ordered_sum(x.high, x.low);
}

MATH_RULE Twofold twofold_multiply(Twofold a, Twofold b) {
    Twofold product = twofold_of_product(a.high, b.high);
    return twofold(product.high, product.low + (a.high * b.low + a.low * b.high));
}

// Good to about 75 bits: the high part is cut short, so that what it leaves over is cheap to find.
MATH_RULE Twofold twofold_divide(Twofold a, Twofold b) {
    double inverse = 1 / b.high, quotient = leading_half(a.high * inverse), b1 = leading_half(b.high);
    double rest = a.high - quotient * b1 - quotient * (b.high - b1) + (a.low - quotient * b.low);
    return twofold_of_ordered_sum(quotient, rest * inverse);
}

MATH_RULE Twofold twofold_sqrt(Twofold x) {
    double root = sqrt(x.high);
    Twofold square = twofold_of_product(root, root);
    return twofold(root, (x.high - square.high - square.low + x.low) / (root == 0 ? 1 : 2 * root));
}

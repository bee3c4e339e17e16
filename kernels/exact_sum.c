#include "kernels/exact_sum.h"

static int64_t plane_at(const SumPlanes *sums, int plane, int64_t index) {
    return sums->plane[plane] ? sums->plane[plane][index] : 0;
}

// Writes sign * the sum as 32-bit digits, from limb `first` up. False if that is negative.
static bool to_digits(const SumPlanes *sums, int first, int last, int64_t index, int sign, uint32_t *digits) {
    int128 carry = 0;
    for (int k = first; k <= last + 2; k++) {
        carry += k <= last ? (int128)sign * plane_at(sums, k, index) : 0;
        digits[k - first] = (uint32_t)carry;
        carry >>= 32;
    }
    return carry == 0;
}

double sum_to_real(const SumPlanes *sums, int first, int last, int64_t index) {
    bool plus = plane_at(sums, PLANE_PLUS_INFINITY, index),
         minus = plane_at(sums, PLANE_MINUS_INFINITY, index);
    if (plus || minus)
        return plus && minus ? NAN : plus ? INFINITY : -INFINITY;
    if (first > last)
        return 0;
    uint32_t digits[N_LIMBS + 2] = {0};
    int sign = 1;
    while (!to_digits(sums, first, last, index, sign, digits))
        sign = -sign;
    int top = last + 2 - first;
    while (top > 0 && digits[top] == 0)
        top--;
    // Three digits hold over 64 bits, so the rest can stand as one sticky bit: the conversion then
    // rounds as the whole number would. A subnormal sum is exact, since its addends lie on that grid.
    int low = top > 2 ? top - 2 : 0;
    uint128 leading = 0;
    for (int k = top; k >= low; k--)
        leading = leading << 32 | digits[k];
    for (int k = 0; k < low; k++)
        leading |= digits[k] != 0;
    return sign * ldexp((double)leading, 32 * (first + low - UNIT_LIMB));
}

bool sum_to_integer(const SumPlanes *sums, int64_t index, int64_t *sum) {
    int128 total = 0;
    for (int k = UNIT_LIMB + 3; k >= UNIT_LIMB; k--) {
        total = total * ((int128)1 << 32) + plane_at(sums, k, index);
        if (total >> 90 != 0 && total >> 90 != -1)
            return false;
    }
    *sum = (int64_t)total;
    return total == *sum;
}

// Sums many floats at once, as integers.
//
// Adding 1.5 times a power of two rounds a smaller number to a multiple of that one's last bit, and leaves
// the multiple in the sum's own bits. What is rounded off goes on a finer grid in the same way. That takes a
// third of the additions of a pair, and holds all of an element that is within 2^-35 of the largest.
#pragma once

#include "kernels/cpu/cpu.h"
#include "kernels/math/twofold.h"

enum { MOST_ROWS = 64 };

typedef struct {
    double coarse, fine; // 0 until there is one
    bool uses_fine, expects_nan;
} Grid;

// Both grids have room for MOST_ROWS addends, and the coarse one for elements 8 times as large. Where that
// would overflow, it is a grid that no element fits.
ALWAYS_INLINE Grid grid_for(double largest) {
    int exponent = largest > 0x1p-900 ? (int)(real_to_bits(largest) >> 52) - 1023 + 11 : -889;
    return exponent > 940 ? (Grid){1.5, NAN} : (Grid){ldexp(1.5, exponent), ldexp(1.5, exponent - 45)};
}

// Written by scripts/math_constants.py. NAME_1 + NAME_2 + ... is the constant NAME.
#pragma once

#include "kernels/math/twofold.h"

#define LN_2_1 (0x1.62e42fefa3800p-1)
#define LN_2_2 (0x1.ef35793c76730p-45)
#define LOG10_2_1 (0x1.34413509f7800p-2)
#define LOG10_2_2 (0x1.fef311f12b358p-46)
#define LOG2_E_1 (0x1.7154764000000p+0)
#define LOG2_E_2 (0x1.2b82fe1777d10p-28)
#define LOG10_E_1 (0x1.bcb7b14000000p-2)
#define LOG10_E_2 (0x1.26e50e32a6ab7p-30)
#define TWO_THIRDS_1 (0x1.5555555555555p-1)
#define TWO_THIRDS_2 (0x1.5555555555555p-55)
#define HALF_PI_1 (0x1.921fb54400000p+0)
#define HALF_PI_2 (0x1.0b4611a600000p-34)
#define HALF_PI_3 (0x1.3198a2e000000p-69)
#define HALF_PI_4 (0x1.b839a252049c1p-104)
#define QUARTER_PI_1 (0x1.921fb54442d18p-1)
#define QUARTER_PI_2 (0x1.1a62633145c07p-55)

// (2 atanh x - 2x) / x^3, where z = x^2 and |x| <= 0.172. The fit is within 2^-51.
MATH_RULE double log_tail(double z) {
    return 0x1.5555555555558p-1 +
           z * (0x1.9999999995204p-2 +
                z * (0x1.2492492e09d4dp-2 +
                     z * (0x1.c71c62c639fdep-3 +
                          z * (0x1.7462bd8f7796ep-3 +
                               z * (0x1.39fd392179a95p-3 + z * (0x1.2b6688a387e03p-3))))));
}

// (2 atanh x - 2x - 2x^3/3) / x^5, where z = x^2 and |x| <= 0.172. The fit is within 2^-58.
MATH_RULE double fine_log_tail(double z) {
    return 0x1.999999999999ap-2 +
           z * (0x1.2492492492523p-2 +
                z * (0x1.c71c71c6ea0c3p-3 +
                     z * (0x1.745d177b19a81p-3 +
                          z * (0x1.3b13959b359a4p-3 +
                               z * (0x1.1118d38b0f57bp-3 +
                                    z * (0x1.df7a598f77bc4p-4 + z * (0x1.e047e001993cbp-4)))))));
}

// (sinh x - x) / x^3, where z = x^2 and |x| <= 0.347. The fit is within 2^-69.
MATH_RULE double sinh_tail(double z) {
    return 0x1.5555555555555p-3 +
           z * (0x1.1111111111111p-7 + z * (0x1.a01a01a01969bp-13 +
                                            z * (0x1.71de3a5aaefb9p-19 +
                                                 z * (0x1.ae642c5c1fa33p-26 + z * (0x1.61bff1c64f494p-33)))));
}

// (cosh x - 1 - x^2/2) / x^4, where z = x^2 and |x| <= 0.347. The fit is within 2^-60.
MATH_RULE double cosh_tail(double z) {
    return 0x1.5555555555555p-5 +
           z * (0x1.6c16c16c167dap-10 +
                z * (0x1.a01a01a48116fp-16 + z * (0x1.27e4e1dcf773bp-22 + z * (0x1.1f6717774d5e0p-29))));
}

// (sin x - x) / x^3, where z = x^2 and |x| <= 0.785. The fit is within 2^-66.
MATH_RULE double sin_tail(double z) {
    return -0x1.5555555555555p-3 +
           z * (0x1.1111111111110p-7 +
                z * (-0x1.a01a01a019926p-13 +
                     z * (0x1.71de3a545e700p-19 +
                          z * (-0x1.ae64540f0ba18p-26 +
                               z * (0x1.61217c1864fa1p-33 + z * (-0x1.ab161757f0c63p-41))))));
}

// (cos x - 1 + x^2/2) / x^4, where z = x^2 and |x| <= 0.785. The fit is within 2^-59.
MATH_RULE double cos_tail(double z) {
    return 0x1.5555555555555p-5 +
           z * (-0x1.6c16c16c16960p-10 +
                z * (0x1.a01a019f4d0edp-16 +
                     z * (-0x1.27e4fa15bd814p-22 +
                          z * (0x1.1eeb66b683028p-29 + z * (-0x1.907c0e63adbb6p-37)))));
}

// (atan x - x) / x^3, where z = x^2 and |x| <= 0.414. The fit is within 2^-54.
MATH_RULE double atan_tail(double z) {
    return -0x1.5555555555555p-2 +
           z * (0x1.999999999932ep-3 +
                z * (-0x1.249249243498fp-3 +
                     z * (0x1.c71c718447f81p-4 +
                          z * (-0x1.745d0b01b986ap-4 +
                               z * (0x1.3b125f7ecb403p-4 +
                                    z * (-0x1.10fa46077737ep-4 +
                                         z * (0x1.dfe2eb7b16e67p-5 +
                                              z * (-0x1.a08801ffa873ap-5 +
                                                   z * (0x1.412ff26d1091bp-5 +
                                                        z * (-0x1.39b5620720cebp-6))))))))));
}

// The binary digits of 2 / pi. The point follows word 0.
RULE uint64_t two_over_pi_word(int k) {
    static const uint64_t words[] = {
        0x0000000000000000, 0xA2F9836E4E441529, 0xFC2757D1F534DDC0, 0xDB6295993C439041, 0xFE5163ABDEBBC561,
        0xB7246E3A424DD2E0, 0x06492EEA09D1921C, 0xFE1DEB1CB129A73E, 0xE88235F52EBB4484, 0xE99C7026B45F7E41,
        0x3991D639835339F4, 0x9C845F8BBDF9283B, 0x1FF897FFDE05980F, 0xEF2F118B5A0A6D1F, 0x6D367ECF27CB09B7,
        0x4F463F669E5FEA2D, 0x7527BAC7EBE5F17B, 0x3D0739F78A5292EA, 0x6BFB5FB11F8D5D08, 0x56033046FC7B6BAB};
    return words[k];
}

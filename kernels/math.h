// The math functions. They are made of operations whose every bit IEEE 754 defines, with no fused
// multiply-add, so they give the same bits on every device. Each is within 2 ulp, and has the special values
// of C's Annex F, except that any NaN operand gives NaN.
#pragma once

#include "kernels/map.h"
#include "kernels/math/exponential.h"
#include "kernels/math/trigonometric.h"

// Each operation for which map_is_math() holds, and its value at `a` and `b`. `angle` is that of `a`.
#define EACH_MATH_FUNCTION(X, a, b, angle)                                                                   \
    X(MAP_SIN, math_sin(a, angle))                                                                           \
    X(MAP_COS, math_cos(angle))                                                                              \
    X(MAP_TAN, math_tan(a, angle))                                                                           \
    X(MAP_ARCSIN, math_arcsin(a))                                                                            \
    X(MAP_ARCCOS, math_arccos(a))                                                                            \
    X(MAP_ARCTAN, math_arctan(a))                                                                            \
    X(MAP_ARCTAN2, math_arctan2(a, b))                                                                       \
    X(MAP_HYPOT, math_hypot(a, b))                                                                           \
    X(MAP_SINH, math_sinh(a))                                                                                \
    X(MAP_COSH, math_cosh(a))                                                                                \
    X(MAP_TANH, math_tanh(a))                                                                                \
    X(MAP_LOG, math_log(a))                                                                                  \
    X(MAP_LOG2, math_log2(a))                                                                                \
    X(MAP_LOG10, math_log10(a))                                                                              \
    X(MAP_EXP, math_exp(a))                                                                                  \
    X(MAP_POWER, math_power(a, b))

RULE bool math_takes_angle(MapOp op) {
    return op == MAP_SIN || op == MAP_COS || op == MAP_TAN;
}

RULE double math_apply(MapOp op, double a, double b) {
    Angle angle = {0, {0, 0}};
    if (math_takes_angle(op))
        angle = angle_of(a);
    switch (op) {
#define CASE(op, value)                                                                                      \
    case op: return value;
        EACH_MATH_FUNCTION(CASE, a, b, angle)
#undef CASE
    default: return a;
    }
}

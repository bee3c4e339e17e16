// Sums that cannot depend on order. An addend is split on a fixed grid of 32-bit limbs, and each
// piece is added to an int64, which leaves 31 bits of room for carries to pile up.
#pragma once

#include <string.h>

#include "kernels/column.h"

BEGIN_C

enum {
    UNIT_LIMB = 34, // limb k has weight 2^(32 (k - UNIT_LIMB)), so limb 0 reaches below 2^-1074
    N_LIMBS = 68,   // up to 2^1024, and two more for carries
    PLANE_PLUS_INFINITY = N_LIMBS, // these two count the infinite addends
    PLANE_MINUS_INFINITY,
    N_SUM_PLANES,
};

// One array per limb, indexed by lane or bin. Planes that no addend reaches may be NULL.
typedef struct {
    int64_t *plane[N_SUM_PLANES];
} SumPlanes;

// piece[k] belongs in plane `first` + k. A piece that is zero may have no plane.
typedef struct {
    int first;
    int64_t piece[3];
} Addend;

// `x` must not be NaN.
RULE Addend addend_of(Scalar x) {
    Addend addend = {UNIT_LIMB, {0, 0, 0}};
    if (x.kind != SCALAR_REAL) {
        bool narrow = x.kind == SCALAR_INT && x.i >= INT32_MIN && x.i < 0;
        addend.piece[0] = narrow ? x.i : (int64_t)(x.u & UINT32_MAX);
        addend.piece[1] = narrow ? 0 : x.kind == SCALAR_INT ? x.i >> 32 : (int64_t)(x.u >> 32);
        return addend;
    }
    int exponent = (int)(x.u >> 52 & 2047);
    int64_t sign = x.i < 0 ? -1 : 1;
    if (exponent == 2047) {
        addend.first = sign > 0 ? PLANE_PLUS_INFINITY : PLANE_MINUS_INFINITY;
        addend.piece[0] = 1;
        return addend;
    }
    uint64_t mantissa = (x.u & (((uint64_t)1 << 52) - 1)) | (uint64_t)(exponent != 0) << 52;
    int position = (exponent ? exponent : 1) - 1075 + 32 * UNIT_LIMB, shift = position & 31;
    uint64_t upper = mantissa >> (32 - shift);
    addend.first = position >> 5;
    addend.piece[0] = sign * (int64_t)(mantissa << shift & UINT32_MAX);
    addend.piece[1] = sign * (int64_t)(upper & UINT32_MAX);
    addend.piece[2] = sign * (int64_t)(upper >> 32);
    return addend;
}

// The limbs that elements of a type can reach.
RULE int first_limb(ElemType type) {
    return type == TYPE_F64 ? 0 : type == TYPE_F32 ? 29 : UNIT_LIMB;
}
RULE int last_limb(ElemType type) {
    return type == TYPE_F64 ? 65 : type == TYPE_F32 ? 37 : UNIT_LIMB + type_is_wide_integer(type);
}

// Adds each lane's present elements to that lane's entry of the planes.
typedef struct {
    Column in;
    Lanes lanes;
    SumPlanes sums;
    bool shared; // other threads may be updating the same state
} SumArgs;

// Sets reached[k] to 1 for each plane that a present element adds to.
typedef struct {
    Column in;
    int64_t count;
    uint8_t *reached;
} SumSurveyArgs;

// Moves piled-up carries to the next limb, where there is one. Safe beside other updates.
typedef struct {
    int64_t count;
    SumPlanes sums;
} SumCarryArgs;

// These read host memory. The real is the true sum rounded once, to nearest even.
double sum_to_real(const SumPlanes *sums, int first, int last, int64_t index);
// False if it does not fit.
bool sum_to_integer(const SumPlanes *sums, int64_t index, int64_t *sum);

END_C

// One number of any element type, held and compared exactly.
#pragma once

#include <math.h>

#include "base/text.h"
#include "base/types.h"

BEGIN_C

typedef enum { SCALAR_INT, SCALAR_UINT, SCALAR_REAL } ScalarKind;

// A real NaN is the missing value of every type.
typedef struct {
    ScalarKind kind;
    union {
        int64_t i;
        uint64_t u;
        double f;
    };
} Scalar;

RULE Scalar scalar_uint(uint64_t u) {
    Scalar scalar;
    scalar.kind = SCALAR_UINT;
    scalar.u = u;
    return scalar;
}

RULE Scalar scalar_int(int64_t i) {
    Scalar scalar = scalar_uint((uint64_t)i);
    scalar.kind = SCALAR_INT;
    return scalar;
}

RULE Scalar scalar_real(double f) {
    Scalar scalar;
    scalar.kind = SCALAR_REAL;
    scalar.f = f;
    return scalar;
}

RULE bool scalar_is_missing(Scalar x) {
    return x.kind == SCALAR_REAL && x.f != x.f;
}

// Rounds an integer to the nearest double.
RULE double scalar_to_real(Scalar x) {
    return x.kind == SCALAR_REAL ? x.f : x.kind == SCALAR_INT ? (double)x.i : (double)x.u;
}

// For integers only.
RULE int128 scalar_to_wide(Scalar x) {
    return x.kind == SCALAR_INT ? (int128)x.i : (int128)x.u;
}

RULE Scalar scalar_load(ElemType type, const void *data, int64_t index) {
    switch (type) {
    case TYPE_I8: return scalar_int(((const int8_t *)data)[index]);
    case TYPE_I16: return scalar_int(((const int16_t *)data)[index]);
    case TYPE_I32: return scalar_int(((const int32_t *)data)[index]);
    case TYPE_I64: return scalar_int(((const int64_t *)data)[index]);
    case TYPE_U8: return scalar_int(((const uint8_t *)data)[index]);
    case TYPE_U16: return scalar_int(((const uint16_t *)data)[index]);
    case TYPE_U32: return scalar_int(((const uint32_t *)data)[index]);
    case TYPE_U64: return scalar_uint(((const uint64_t *)data)[index]);
    case TYPE_F32: return scalar_real(((const float *)data)[index]);
    default: return scalar_real(((const double *)data)[index]);
    }
}

// An integer type takes an integer `x`, and keeps its low bits.
RULE void scalar_store(ElemType type, void *data, int64_t index, Scalar x) {
    switch (type) {
    case TYPE_I8:
    case TYPE_U8: ((uint8_t *)data)[index] = (uint8_t)x.u; break;
    case TYPE_I16:
    case TYPE_U16: ((uint16_t *)data)[index] = (uint16_t)x.u; break;
    case TYPE_I32:
    case TYPE_U32: ((uint32_t *)data)[index] = (uint32_t)x.u; break;
    case TYPE_F32: ((float *)data)[index] = (float)scalar_to_real(x); break;
    case TYPE_F64: ((double *)data)[index] = scalar_to_real(x); break;
    default: ((uint64_t *)data)[index] = x.u;
    }
}

typedef enum { ORDER_LESS, ORDER_EQUAL, ORDER_GREATER, ORDER_NONE } Order;

RULE Order order_of_reals(double a, double b) {
    return a < b ? ORDER_LESS : a > b ? ORDER_GREATER : a == b ? ORDER_EQUAL : ORDER_NONE;
}

RULE Order order_of_integers(int128 a, int128 b) {
    return a < b ? ORDER_LESS : a > b ? ORDER_GREATER : ORDER_EQUAL;
}

// Exact for every pair of kinds; ORDER_NONE if either is missing.
RULE Order scalar_compare(Scalar a, Scalar b) {
    if (a.kind != SCALAR_REAL && b.kind != SCALAR_REAL)
        return order_of_integers(scalar_to_wide(a), scalar_to_wide(b));
    // Rounding is monotonic, so only a tie can hide a difference. The real is then a whole number.
    Order order = order_of_reals(scalar_to_real(a), scalar_to_real(b));
    if (order != ORDER_EQUAL || a.kind == b.kind)
        return order;
    double real = a.kind == SCALAR_REAL ? a.f : b.f;
    int128 whole = real >= 0x1p64 ? (int128)1 << 64
                   : real < 0     ? (int128)(int64_t)real
                                  : (int128)(uint64_t)real;
    return a.kind == SCALAR_REAL ? order_of_integers(whole, scalar_to_wide(b))
                                 : order_of_integers(scalar_to_wide(a), whole);
}

// The infinities, for floats.
Scalar type_lowest(ElemType type);
Scalar type_highest(ElemType type);
// What a missing element is written as: NaN, or an integer type's lowest or highest value.
Scalar type_fill_value(ElemType type, bool highest);

// The least value of `type` that is >= x (> x if `strictly`), or the greatest that is <= x (< x).
// False if there is none.
bool type_ceiling(ElemType type, Scalar x, bool strictly, Scalar *result);
bool type_floor(ElemType type, Scalar x, bool strictly, Scalar *result);

// Rounds once, also from an integer.
Scalar scalar_round_to_f32(Scalar x);

// Reads an unsigned decimal number: digits alone are an exact integer up to uint64; a fraction, an
// exponent or .inf make a real. Underscores may stand between digits. Returns the bytes read, or 0.
size_t scalar_scan(const char *text, Scalar *result);
// A whole string: the same, with an optional sign and surrounding blanks, or inf or nan.
bool scalar_parse(const char *text, Scalar *result);
Scalar scalar_negate(Scalar x);
// The shortest text that reads back as the same value of `type`.
Phrase scalar_text(Scalar x, ElemType type);

END_C

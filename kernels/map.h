// Element-wise operations. They know nothing of validity masks: the planner computes those with
// further operations (see pipeline/plan/lower.c). NaN propagates, and makes every comparison false.
#pragma once

#include "kernels/column.h"
#include "kernels/error_flag.h"

typedef enum {
    // In int64 with overflow checks, or in float64, as the result's type says.
    MAP_COPY,
    MAP_NEGATE,
    MAP_ABS,
    MAP_ADD,
    MAP_SUBTRACT,
    MAP_MULTIPLY,
    MAP_MODULO,
    MAP_FLOOR_DIVIDE,
    MAP_MINIMUM,
    MAP_MAXIMUM,
    MAP_SELECT, // a ? b : c, where `a` is a mask
    // Floats only.
    MAP_DIVIDE,
    MAP_SQRT,
    MAP_FLOOR,
    MAP_CEIL,
    MAP_ROUND,
    MAP_TRUNCATE, // to int64, with an overflow check
    // The math functions, which kernels/math.h defines.
    MAP_SIN,
    MAP_COS,
    MAP_TAN,
    MAP_ARCSIN,
    MAP_ARCCOS,
    MAP_ARCTAN,
    MAP_ARCTAN2,
    MAP_HYPOT,
    MAP_SINH,
    MAP_COSH,
    MAP_TANH,
    MAP_LOG,
    MAP_LOG2,
    MAP_LOG10,
    MAP_EXP,
    MAP_POWER,
    // Integers and masks only.
    MAP_SHIFT_LEFT, // a count outside 0 to 63 is an overflow
    MAP_SHIFT_RIGHT,
    MAP_NEST, // ids: a * c + b as int32, or -1 if `a` or `b` is
    MAP_AND,
    MAP_OR,
    MAP_XOR,
    // These give a mask.
    MAP_LESS,
    MAP_LESS_EQUAL,
    MAP_EQUAL,
    MAP_DIFFERENT,
    MAP_WITHIN,  // b <= a <= c, where b and c are constants of a's type
    MAP_OUTSIDE, // a < b or a > c, likewise
} MapOp;

typedef struct {
    ElemType type;
    const void *data; // NULL for a constant
    Scalar constant;
} Operand;

typedef struct {
    MapOp op;
    int64_t count;
    Operand in[3];
    ElemType type;
    void *out;            // may be the same array as an operand of its type
    const uint8_t *valid; // or NULL
    Check check;          // fails where an int64 result does not fit and `valid` is set
} MapArgs;

RULE Scalar operand_at(const Operand *operand, int64_t i) {
    return operand->data ? scalar_load(operand->type, operand->data, i) : operand->constant;
}

RULE bool map_is_math(MapOp op) {
    return op >= MAP_SIN && op <= MAP_POWER;
}

// The remainder takes the divisor's sign.
RULE double real_modulo(double a, double b) {
    double rest = fmod(a, b);
    return rest == 0 ? copysign(0.0, b) : (rest < 0) != (b < 0) ? rest + b : rest;
}

// As NumPy has it, so that it agrees with the remainder; but NaN for a divisor of zero.
RULE double real_floor_divide(double a, double b) {
    double rest = fmod(a, b), quotient = (a - rest) / b - (rest != 0 && (rest < 0) != (b < 0));
    double whole = floor(quotient);
    return quotient == 0 ? copysign(0.0, a / b) : whole + (quotient - whole > 0.5);
}

RULE double map_real(MapOp op, double a, double b) {
    switch (op) {
    case MAP_NEGATE: return -a;
    case MAP_ABS: return fabs(a);
    case MAP_ADD: return a + b;
    case MAP_SUBTRACT: return a - b;
    case MAP_MULTIPLY: return a * b;
    case MAP_MODULO: return real_modulo(a, b);
    case MAP_FLOOR_DIVIDE: return real_floor_divide(a, b);
    case MAP_MINIMUM: return b < a || b != b ? b : a;
    case MAP_MAXIMUM: return b > a || b != b ? b : a;
    case MAP_DIVIDE: return a / b;
    case MAP_SQRT: return sqrt(a);
    case MAP_FLOOR: return floor(a);
    case MAP_CEIL: return ceil(a);
    case MAP_ROUND: return rint(a);
    default: return a;
    }
}

RULE uint64_t magnitude_of(int128 x) {
    return (uint64_t)(x < 0 ? -x : x);
}

RULE bool truncates_to_int64(double x) {
    return (x >= -0x1p63) & (x < 0x1p63);
}

// For operands of up to 64 bits. Exact whenever the result fits int64; otherwise it does not fit either.
RULE int128 map_integer(MapOp op, int128 a, int128 b) {
    const int128 too_large = (int128)1 << 64;
    switch (op) {
    case MAP_NEGATE: return -a;
    case MAP_ABS: return a < 0 ? -a : a;
    case MAP_ADD: return a + b;
    case MAP_SUBTRACT: return a - b;
    case MAP_MULTIPLY: return magnitude_of(a) >> 32 && magnitude_of(b) >> 32 ? too_large : a * b;
    case MAP_MODULO: {
        int128 rest = b ? magnitude_of(a) % magnitude_of(b) : 0;
        rest = a < 0 ? -rest : rest;
        return rest && (rest < 0) != (b < 0) ? rest + b : rest;
    }
    case MAP_FLOOR_DIVIDE: {
        int128 quotient = b ? magnitude_of(a) / magnitude_of(b) : 0;
        return !b || (a < 0) == (b < 0) ? quotient : -quotient - (magnitude_of(a) % magnitude_of(b) != 0);
    }
    case MAP_MINIMUM: return b < a ? b : a;
    case MAP_MAXIMUM: return b > a ? b : a;
    case MAP_SHIFT_LEFT: return b < 0 || b > 63 ? too_large : (int128)((uint128)a << (int)b);
    case MAP_SHIFT_RIGHT: return b < 0 || b > 63 ? too_large : a >> (int)b;
    case MAP_AND: return a & b;
    case MAP_OR: return a | b;
    case MAP_XOR: return a ^ b;
    default: return a;
    }
}

RULE bool order_satisfies(MapOp op, Order order) {
    switch (op) {
    case MAP_LESS: return order == ORDER_LESS;
    case MAP_LESS_EQUAL: return order == ORDER_LESS || order == ORDER_EQUAL;
    case MAP_EQUAL: return order == ORDER_EQUAL;
    default: return order == ORDER_LESS || order == ORDER_GREATER;
    }
}

RULE int32_t nested_id(int64_t a, int64_t b, int64_t c) {
    return (a | b) < 0 ? -1 : (int32_t)((uint32_t)a * (uint32_t)c + (uint32_t)b);
}

// The definition of every operation but the math functions. The kernels' faster loops must agree with it.
RULE Scalar map_apply(MapOp op, ElemType type, Scalar a, Scalar b, Scalar c, bool *overflow) {
    if (op == MAP_WITHIN)
        return scalar_int(order_satisfies(MAP_LESS_EQUAL, scalar_compare(b, a)) &&
                          order_satisfies(MAP_LESS_EQUAL, scalar_compare(a, c)));
    if (op == MAP_OUTSIDE)
        return scalar_int(scalar_compare(a, b) == ORDER_LESS || scalar_compare(a, c) == ORDER_GREATER);
    if (op >= MAP_LESS)
        return scalar_int(order_satisfies(op, scalar_compare(a, b)));
    if (op == MAP_NEST)
        return scalar_int(nested_id(a.i, b.i, c.i));
    if (op == MAP_TRUNCATE) {
        *overflow = !truncates_to_int64(a.f);
        return scalar_int(*overflow ? 0 : (int64_t)a.f);
    }
    if (op == MAP_SELECT)
        a = a.u ? b : c;
    if (type_is_float(type))
        return scalar_real(map_real(op, scalar_to_real(a), scalar_to_real(b)));
    int128 result = map_integer(op, scalar_to_wide(a), scalar_to_wide(b));
    *overflow = type == TYPE_I64 && result != (int64_t)result;
    return type == TYPE_U64 ? scalar_uint((uint64_t)result) : scalar_int((int64_t)result);
}

// What an operation can be worked in, exactly. Unused operands have an integer type.
typedef enum { DOMAIN_REALS, DOMAIN_INTEGERS, DOMAIN_MIXED } MapDomain;

RULE MapDomain map_domain(MapOp op, ElemType type, ElemType a, ElemType b, ElemType c) {
    bool any_float = type_is_float(a) || type_is_float(b) || type_is_float(c);
    bool any_wide = type_is_wide_integer(a) || type_is_wide_integer(b) || type_is_wide_integer(c);
    if (op >= MAP_LESS ? any_float && !any_wide : type_is_float(type))
        return DOMAIN_REALS;
    return any_float || a == TYPE_U64 || b == TYPE_U64 || c == TYPE_U64 ? DOMAIN_MIXED : DOMAIN_INTEGERS;
}

// Whether the operation only moves bits that already have the result's type.
RULE bool map_is_move(const MapArgs *args) {
    if (args->op == MAP_COPY)
        return args->in[0].type == args->type;
    return args->op == MAP_SELECT && args->in[1].type == args->type && args->in[2].type == args->type;
}

RULE bool map_is_mask_logic(const MapArgs *args) {
    return args->op >= MAP_AND && args->op <= MAP_XOR && args->type == TYPE_U8 &&
           (args->in[0].data || args->in[1].data);
}

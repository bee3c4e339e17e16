// The ten element types.
#pragma once

#include "base/portable.h"

BEGIN_C

typedef enum {
    TYPE_I8,
    TYPE_I16,
    TYPE_I32,
    TYPE_I64,
    TYPE_U8,
    TYPE_U16,
    TYPE_U32,
    TYPE_U64,
    TYPE_F32,
    TYPE_F64,
    TYPE_COUNT
} ElemType;

// X(tag, C type), for writing a switch over the types once.
// clang-format off
#define EACH_TYPE(X)                                                                      \
    X(TYPE_I8, int8_t) X(TYPE_I16, int16_t) X(TYPE_I32, int32_t) X(TYPE_I64, int64_t)     \
    X(TYPE_U8, uint8_t) X(TYPE_U16, uint16_t) X(TYPE_U32, uint32_t) X(TYPE_U64, uint64_t) \
    X(TYPE_F32, float) X(TYPE_F64, double)
// clang-format on

RULE bool type_is_float(ElemType type) {
    return type >= TYPE_F32;
}
RULE bool type_is_signed_integer(ElemType type) {
    return type <= TYPE_I64;
}
RULE bool type_is_wide_integer(ElemType type) {
    return type == TYPE_I64 || type == TYPE_U64;
}
RULE int type_size(ElemType type) {
    return type_is_float(type) ? 4 << (type - TYPE_F32) : 1 << (type & 3);
}

// The narrowest integer type of at least `size_bytes`, up to 8.
RULE ElemType type_integer(int size_bytes, bool is_signed) {
    int log = size_bytes <= 1 ? 0 : size_bytes <= 2 ? 1 : size_bytes <= 4 ? 2 : 3;
    return (ElemType)((is_signed ? TYPE_I8 : TYPE_U8) + log);
}

// NumPy's name for it.
const char *type_name(ElemType type);

END_C

// Turns stored records into elements: picks a field, swaps bytes, marks missing values, unpacks.
#pragma once

#include <string.h>

#include "base/input_info.h"

// None of the arrays need be aligned beyond its element type, and `records` not at all.
typedef struct {
    Conversion conversion;
    int64_t count; // of elements
    int64_t record_bytes, per_record;
    const char *records;
    ElemType type;
    void *out;      // floats get NaN where missing
    uint8_t *valid; // for integers; may be NULL if the conversion has no markers or mask
} ConvertArgs;

RULE int stored_size(const Conversion *conversion) {
    return conversion->half ? 2 : type_size(conversion->stored);
}

RULE bool is_masked_at(const ConvertArgs *args, int64_t i) {
    return args->conversion.is_masked && args->records[(i + 1) * args->record_bytes - 1];
}

RULE float float_from_bits(uint32_t bits) {
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

RULE float half_to_float(HalfFormat format, uint32_t bits) {
    if (format == HALF_BRAIN)
        return float_from_bits(bits << 16);
    uint32_t exponent = bits >> 10 & 31, fraction = bits & 1023;
    float magnitude = exponent == 0
                          ? (float)fraction * 0x1p-24F
                          : float_from_bits((exponent == 31 ? 255 : exponent + 112) << 23 | fraction << 13);
    return bits >> 15 ? -magnitude : magnitude;
}

RULE double unpack(const Conversion *conversion, double x) {
    return x * conversion->scale + conversion->offset;
}

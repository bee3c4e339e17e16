#ifdef T

static void TYPED(swap_bytes)(void *block, int64_t count) {
    BITS *bits = block;
    for (int64_t i = 0; i < count; i++)
        bits[i] = sizeof(T) == 2   ? (BITS)__builtin_bswap16((uint16_t)bits[i])
                  : sizeof(T) == 4 ? (BITS)__builtin_bswap32((uint32_t)bits[i])
                  : sizeof(T) == 8 ? (BITS)__builtin_bswap64(bits[i])
                                   : bits[i];
}

static bool TYPED(has_marker)(const Conversion *conversion, const void *block, int64_t count) {
    const T *stored = block;
    BITS found = 0;
    for (int m = 0; m < conversion->n_markers; m++) {
        T marker = TYPED(from_scalar)(conversion->markers[m]);
        for (int64_t i = 0; i < count; i++)
            found |= stored[i] == marker;
    }
    return found;
}

// Converts `count` stored values, which are aligned and in this machine's byte order.
static void TYPED(finish)(const ConvertArgs *args, const void *block, int64_t first, int64_t count) {
    const Conversion *conversion = &args->conversion;
    const T *restrict stored = block;
    uint8_t own[BLOCK], *restrict valid = args->valid ? args->valid + first : own;
    memset(valid, 1, (size_t)count);
    for (int64_t i = 0; conversion->is_masked && i < count; i++)
        valid[i] = !is_masked_at(args, first + i);
    for (int m = 0; m < conversion->n_markers; m++) {
        T marker = TYPED(from_scalar)(conversion->markers[m]);
        for (int64_t i = 0; i < count; i++)
            valid[i] &= stored[i] != marker;
    }
    if (conversion->packed) {
        double *restrict out = (double *)args->out + first;
        bool as_unsigned = conversion->as_unsigned;
        for (int64_t i = 0; i < count; i++) {
            double x = unpack(conversion, as_unsigned ? (double)(BITS)stored[i] : (double)stored[i]);
            out[i] = valid[i] ? x : NAN;
        }
    } else {
        T *restrict out = (T *)args->out + first, fill = TYPED(from_scalar)(type_fill_value(TAG, false));
        for (int64_t i = 0; i < count; i++) {
            T x = stored[i];
            out[i] = !type_is_float(TAG) || valid[i] ? x : fill;
        }
    }
}

#else

#include <stdalign.h>

#include "kernels/cpu/cpu.h"

#define TEMPLATE "kernels/cpu/convert.c"
#include "kernels/cpu/each_type.h"

// Packs the stored values [first, first + count) side by side.
static void collect(const ConvertArgs *args, int64_t first, int64_t count, char *block) {
    int64_t size = stored_size(&args->conversion), per_record = args->per_record;
    const char *values = args->records + args->conversion.offset_bytes;
    if (args->record_bytes == size * per_record) {
        memcpy(block, values + first * size, (size_t)(count * size));
    } else if (per_record == 1) {
        copy_strided(&(Shape){1, {count}}, size, block, &size, values + first * args->record_bytes,
                     &args->record_bytes);
    } else {
        for (int64_t i = first, n; i < first + count; i += n) {
            n = min64(per_record - i % per_record, first + count - i);
            const int64_t *stride = &args->conversion.stride_bytes;
            copy_strided(&(Shape){1, {n}}, size, block + (i - first) * size, &size,
                         values + i / per_record * args->record_bytes + i % per_record * *stride, stride);
        }
    }
}

void CPU(convert)(const ConvertArgs *args) {
    static void (*const swap_bytes[])(void *, int64_t) = BY_TYPE(swap_bytes);
    static void (*const finish[])(const ConvertArgs *, const void *, int64_t, int64_t) = BY_TYPE(finish);
    static bool (*const has_marker[])(const Conversion *, const void *, int64_t) = BY_TYPE(has_marker);
    const Conversion *conversion = &args->conversion;
    // In place, a block with nothing missing is left as it is.
    bool only_marks = args->out == args->records && !conversion->swapped && !conversion->packed;
    alignas(64) char block[BLOCK * 8];
    float widened[BLOCK];
    for (int64_t first = 0; first < args->count; first += BLOCK) {
        int64_t count = min64(BLOCK, args->count - first);
        if (only_marks && !has_marker[conversion->stored](
                              conversion, args->records + first * stored_size(conversion), count)) {
            if (args->valid)
                memset(args->valid + first, 1, (size_t)count);
            continue;
        }
        collect(args, first, count, block);
        if (conversion->swapped)
            swap_bytes[type_integer(stored_size(conversion), false)](block, count);
        for (int64_t i = 0; conversion->half && i < count; i++) {
            uint16_t bits;
            memcpy(&bits, block + 2 * i, sizeof bits);
            widened[i] = half_to_float(conversion->half, bits);
        }
        finish[conversion->stored](args, conversion->half ? (void *)widened : block, first, count);
    }
}

#endif

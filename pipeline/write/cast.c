// Elements go through the widest type of their kind, a block at a time, so that each loop stays simple.
#include "pipeline/write/cast.h"

enum { BLOCK = 1024 };

typedef struct {
    int count;
    ElemType type; // float64, int64 or uint64
    union {
        double f[BLOCK];
        int64_t i[BLOCK];
        uint64_t u[BLOCK];
    };
    uint8_t present[BLOCK]; // the others are 0 above
} Block;

static void widen(Block *block, ElemType type, const void *from, const uint8_t *valid) {
    int count = block->count;
    uint8_t *restrict present = block->present;
    for (int k = 0; k < count; k++)
        present[k] = !valid || valid[k];
#define WIDEN(tag, T)                                                                                        \
    case tag:                                                                                                \
        for (int k = 0; k < count; k++) {                                                                    \
            T x = ((const T *)from)[k];                                                                      \
            if (type_is_float(tag))                                                                          \
                present[k] &= !isnan((double)x), block->f[k] = present[k] ? (double)x : 0;                   \
            else                                                                                             \
                block->i[k] = present[k] ? (int64_t)x : 0;                                                   \
        }                                                                                                    \
        break;
    switch (type) {
        EACH_TYPE(WIDEN) // NOLINT(bugprone-signed-char-misuse): int8 is a number
    default: break;
    }
}

// The position of the first element that `type` cannot hold, or -1. Floats are rounded for an integer type.
static int first_misfit(Block *block, ElemType type, Scalar low, Scalar high) {
    int count = block->count, k = 0;
    if (block->type == TYPE_F64 && type_is_float(type)) {
        while (k < count && (type == TYPE_F64 || !isinf((float)block->f[k]) || isinf(block->f[k])))
            k++;
    } else if (block->type == TYPE_F64) {
        for (int j = 0; j < count; j++)
            block->f[j] = rint(block->f[j]);
        while (k < count && block->f[k] >= low.f && block->f[k] <= high.f)
            k++;
    } else {
        while (k < count && block->u[k] - low.u <= high.u - low.u)
            k++;
    }
    return k < count ? k : -1;
}

// Gives how many of the present elements equal `fill`.
static int narrow(const Block *block, ElemType type, Scalar fill, void *to) {
    int count = block->count, n_like_fill = 0;
#define NARROW(tag, T)                                                                                       \
    case tag: {                                                                                              \
        T marker = type_is_float(tag) ? (T)fill.f : (T)fill.u;                                               \
        __typeof__(T) *restrict out = to;                                                                    \
        for (int k = 0; k < count; k++)                                                                      \
            out[k] = block->type == TYPE_F64   ? (T)block->f[k]                                              \
                     : block->type == TYPE_I64 ? (T)block->i[k]                                              \
                                               : (T)block->u[k];                                             \
        for (int k = 0; k < count; k++) {                                                                    \
            n_like_fill += block->present[k] & (out[k] == marker);                                           \
            out[k] = block->present[k] ? out[k] : marker;                                                    \
        }                                                                                                    \
        break;                                                                                               \
    }
    switch (type) {
        EACH_TYPE(NARROW)
    default: break;
    }
    return n_like_fill;
}

static int count_missing(const Block *block) {
    int n_present = 0;
    for (int k = 0; k < block->count; k++)
        n_present += block->present[k];
    return block->count - n_present;
}

Status cast_elements(const Result *result, const void *from, const uint8_t *valid, int64_t count, void *to,
                     FillCounts *counts) {
    const Stage *stage = result->stage;
    ElemType own = result->type, type = written_type(result);
    Scalar fill = written_fill(result), low, high;
    Block block;
    block.type = type_is_float(own) ? TYPE_F64 : own == TYPE_U64 ? TYPE_U64 : TYPE_I64;
    type_ceiling(block.type, type_lowest(type), false, &low);
    type_floor(block.type, type_highest(type), false, &high);
    for (int64_t first = 0; first < count; first += BLOCK) {
        block.count = (int)min64(BLOCK, count - first);
        widen(&block, own, (const char *)from + first * type_size(own), valid ? valid + first : NULL);
        int misfit = first_misfit(&block, type, low, high);
        if (misfit >= 0)
            return FAIL_AT(
                STATUS_INPUT, value_get(stage->options, "dtype")->at,
                "%san element of %s is %s, which does not fit %s; use a wider \"dtype\", or clip it",
                stage->owner, result->name, scalar_text(scalar_load(own, from, first + misfit), own).text,
                type_name(type));
        counts->n_like_fill += narrow(&block, type, fill, (char *)to + first * type_size(type));
        counts->n_missing += count_missing(&block);
    }
    if (counts->n_like_fill && result->format && result->format->has_fill)
        return FAIL_AT(STATUS_INPUT, value_get(stage->options, "fill")->at,
                       "%sa real element of %s is %s as %s, and would read back as missing; choose another "
                       "\"fill\"",
                       stage->owner, result->name, scalar_text(fill, type).text, type_name(type));
    return STATUS_OK;
}

#ifdef T

static void TYPED(test_range)(const MapArgs *args) {
    const T *restrict x = args->in[0].data;
    uint8_t *restrict out = args->out;
    T low = TYPED(from_scalar)(args->in[1].constant), high = TYPED(from_scalar)(args->in[2].constant);
    int64_t count = args->count;
    if (args->op == MAP_OUTSIDE)
        for (int64_t i = 0; i < count; i++)
            out[i] = (x[i] < low) | (x[i] > high);
    else if (high == TYPED(from_scalar)(type_highest(TAG)))
        for (int64_t i = 0; i < count; i++)
            out[i] = x[i] >= low;
    else
        for (int64_t i = 0; i < count; i++)
            out[i] = (x[i] >= low) & (x[i] <= high);
}

static void TYPED(move)(const MapArgs *args) {
    T *out = args->out;
    int64_t count = args->count;
    if (args->op == MAP_COPY) {
        T x = TYPED(from_scalar)(args->in[0].constant);
        for (int64_t i = 0; i < count; i++)
            out[i] = x;
        return;
    }
    const uint8_t *mask = args->in[0].data;
    const T *b = args->in[1].data, *c = args->in[2].data;
    T constant_b = TYPED(from_scalar)(args->in[1].constant),
      constant_c = TYPED(from_scalar)(args->in[2].constant);
    for (int64_t i = 0; i < count; i++) {
        T x = b ? b[i] : constant_b, y = c ? c[i] : constant_c;
        out[i] = mask[i] ? x : y;
    }
}

static void TYPED(to_reals)(const void *data, int64_t first, int64_t count, double *restrict out) {
    for (int64_t i = 0; i < count; i++)
        out[i] = (double)((const T *)data)[first + i];
}

static void TYPED(to_integers)(const void *data, int64_t first, int64_t count, int64_t *restrict out) {
    for (int64_t i = 0; i < count; i++)
        out[i] = (int64_t)((const T *)data)[first + i];
}

#else

#include "kernels/cpu/cpu.h"

#define TEMPLATE "kernels/cpu/map.c"
#include "kernels/cpu/each_type.h"

static void raise_fault(const MapArgs *args, int64_t i) {
    if (args->fault && (!args->valid || args->valid[i]))
        __atomic_store_n(args->fault, args->fault_code, __ATOMIC_RELAXED);
}

static void by_definition(const MapArgs *args, int64_t first, int64_t end) {
    for (int64_t i = first; i < end; i++) {
        bool overflow = false;
        scalar_store(args->type, args->out, i,
                     map_apply(args->op, args->type, operand_at(&args->in[0], i), operand_at(&args->in[1], i),
                               operand_at(&args->in[2], i), &overflow));
        if (overflow)
            raise_fault(args, i);
    }
}

static void mask_logic(const MapArgs *args) {
    const uint8_t *a = args->in[0].data, *b = args->in[1].data;
    uint8_t *out = args->out, constant = (uint8_t)args->in[1].constant.u;
    MapOp op = args->op;
    for (int64_t i = 0, count = args->count; i < count; i++) {
        uint8_t y = b ? b[i] : constant;
        out[i] = op == MAP_AND ? a[i] & y : op == MAP_OR ? a[i] | y : a[i] ^ y;
    }
}

// Each case is a loop with its operation known, so that it is vectorised.
#define LOOP(op, out, value)                                                                                 \
    case op:                                                                                                 \
        for (int64_t i = 0; i < count; i++)                                                                  \
            (out)[i] = (value);                                                                              \
        break;
#define REAL_LOOP(op) LOOP(op, out, map_real(op, a[i], b[i]))
#define COMPARISONS(out)                                                                                     \
    LOOP(MAP_LESS, out, a[i] < b[i])                                                                         \
    LOOP(MAP_LESS_EQUAL, out, a[i] <= b[i])                                                                  \
    LOOP(MAP_EQUAL, out, a[i] == b[i])                                                                       \
    LOOP(MAP_DIFFERENT, out, (a[i] < b[i]) | (a[i] > b[i]))

static void in_reals(const MapArgs *args) {
    static void (*const to_reals[])(const void *, int64_t, int64_t, double *) = BY_TYPE(to_reals);
    double blocks[3][BLOCK], narrowed[BLOCK];
    for (int64_t first = 0; first < args->count; first += BLOCK) {
        int64_t count = min64(BLOCK, args->count - first);
        const double *in[3];
        for (int k = 0; k < 3; k++) {
            const Operand *operand = &args->in[k];
            in[k] = operand->data && operand->type == TYPE_F64 ? (const double *)operand->data + first
                                                               : blocks[k];
            if (operand->data && operand->type != TYPE_F64)
                to_reals[operand->type](operand->data, first, count, blocks[k]);
            for (int64_t i = 0; !operand->data && first == 0 && i < count; i++)
                blocks[k][i] = scalar_to_real(operand->constant);
        }
        const double *a = in[0], *b = in[1], *c = in[2];
        double *out = args->type == TYPE_F64 ? (double *)args->out + first : narrowed;
        uint8_t *mask = (uint8_t *)args->out + first;
        switch (args->op) {
            REAL_LOOP(MAP_NEGATE)
            REAL_LOOP(MAP_ABS)
            REAL_LOOP(MAP_FLOOR)
            REAL_LOOP(MAP_ADD)
            REAL_LOOP(MAP_SUBTRACT)
            REAL_LOOP(MAP_MULTIPLY)
            REAL_LOOP(MAP_DIVIDE)
            REAL_LOOP(MAP_MINIMUM)
            REAL_LOOP(MAP_MAXIMUM)
            REAL_LOOP(MAP_SQRT)
            LOOP(MAP_SELECT, out, a[i] != 0 ? b[i] : c[i])
            COMPARISONS(mask)
        default:
            for (int64_t i = 0; i < count; i++)
                out[i] = map_real(args->op, a[i], b[i]);
        }
        for (int64_t i = 0; args->type == TYPE_F32 && i < count; i++)
            // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): no comparison gives float32
            ((float *)args->out)[first + i] = (float)out[i];
    }
}

// Whether no operand is so large that `op` might overflow.
static bool cannot_overflow(MapOp op, const int64_t *a, const int64_t *b, int64_t count) {
    if (op != MAP_NEGATE && op != MAP_ABS && op != MAP_ADD && op != MAP_SUBTRACT && op != MAP_MULTIPLY)
        return true;
    uint64_t bits_a = 1, bits_b = 1;
    for (int64_t i = 0; i < count; i++) {
        bits_a |= (uint64_t)(a[i] < 0 ? ~a[i] : a[i]);
        bits_b |= (uint64_t)(b[i] < 0 ? ~b[i] : b[i]);
    }
    return op == MAP_MULTIPLY ? __builtin_clzll(bits_a) + __builtin_clzll(bits_b) > 65
                              : (bits_a | bits_b) >> 61 == 0;
}

static void in_integers(const MapArgs *args) {
    static void (*const to_integers[])(const void *, int64_t, int64_t, int64_t *) = BY_TYPE(to_integers);
    int64_t blocks[3][BLOCK];
    const int64_t *a = blocks[0], *b = blocks[1], *c = blocks[2];
    for (int64_t first = 0; first < args->count; first += BLOCK) {
        int64_t count = min64(BLOCK, args->count - first);
        for (int k = 0; k < 3; k++) {
            const Operand *operand = &args->in[k];
            if (operand->data)
                to_integers[operand->type](operand->data, first, count, blocks[k]);
            for (int64_t i = 0; !operand->data && first == 0 && i < count; i++)
                blocks[k][i] = operand->constant.i;
        }
        int64_t *out = args->type == TYPE_I64 ? (int64_t *)args->out + first : NULL;
        uint8_t *mask = (uint8_t *)args->out + first;
        if (args->type != TYPE_I64) {
            switch (args->op) {
                COMPARISONS(mask)
            default: by_definition(args, first, first + count);
            }
            continue;
        }
        switch (cannot_overflow(args->op, a, b, count) ? args->op : MAP_MODULO) {
            LOOP(MAP_COPY, out, a[i])
            LOOP(MAP_NEGATE, out, -a[i])
            LOOP(MAP_ABS, out, a[i] < 0 ? -a[i] : a[i])
            LOOP(MAP_ADD, out, a[i] + b[i])
            LOOP(MAP_SUBTRACT, out, a[i] - b[i])
            LOOP(MAP_MULTIPLY, out, a[i] * b[i])
            LOOP(MAP_MINIMUM, out, min64(a[i], b[i]))
            LOOP(MAP_MAXIMUM, out, max64(a[i], b[i]))
            LOOP(MAP_AND, out, a[i] & b[i])
            LOOP(MAP_OR, out, a[i] | b[i])
            LOOP(MAP_SELECT, out, a[i] ? b[i] : c[i])
        default: by_definition(args, first, first + count);
        }
    }
}

void CPU(map)(const MapArgs *args) {
    static void (*const test_range[])(const MapArgs *) = BY_TYPE(test_range);
    static void (*const move[])(const MapArgs *) = BY_TYPE(move);
    bool any_float = false, any_wide = false, any_uint64 = false;
    for (int k = 0; k < 3; k++) {
        any_float |= type_is_float(args->in[k].type);
        any_wide |= type_is_wide_integer(args->in[k].type);
        any_uint64 |= args->in[k].type == TYPE_U64;
    }
    bool is_range = args->op >= MAP_WITHIN;
    if (is_range && args->in[0].data)
        test_range[args->in[0].type](args);
    else if (map_is_move(args))
        move[args->type](args);
    else if (map_is_mask_logic(args))
        mask_logic(args);
    else if (type_is_float(args->type) || (!is_range && any_float && !any_wide))
        in_reals(args);
    else if (!any_float && !any_uint64)
        in_integers(args);
    else
        by_definition(args, 0, args->count);
}

#endif

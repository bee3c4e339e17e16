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
    if (args->op == MAP_COPY || !args->in[0].data) {
        const Operand *chosen = &args->in[args->op == MAP_COPY ? 0 : args->in[0].constant.u ? 1 : 2];
        T x = TYPED(from_scalar)(chosen->constant);
        if (chosen->data)
            memmove(out, chosen->data, (size_t)count * sizeof(T));
        else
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

static void by_definition(const MapArgs *args, int64_t first, int64_t end) {
    for (int64_t i = first; i < end; i++) {
        bool overflow = false;
        scalar_store(args->type, args->out, i,
                     map_apply(args->op, args->type, operand_at(&args->in[0], i), operand_at(&args->in[1], i),
                               operand_at(&args->in[2], i), &overflow));
        if (overflow && (!args->valid || args->valid[i]))
            check_fail(args->check, 0);
    }
}

static void mask_logic(const MapArgs *args) {
    int array = !args->in[0].data;
    const uint8_t *a = args->in[array].data, *b = args->in[!array].data;
    uint8_t *out = args->out, constant = (uint8_t)args->in[!array].constant.u;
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

static void (*const to_reals[])(const void *, int64_t, int64_t, double *) = BY_TYPE(to_reals);
static void (*const to_integers[])(const void *, int64_t, int64_t, int64_t *) = BY_TYPE(to_integers);

// The four basic operations read these forms of operand as they are.
typedef enum { FORM_CONSTANT, FORM_U16, FORM_F32, FORM_F64 } Form;
typedef struct {
    Form form;
    const void *data;
    double constant;
} Real;

ALWAYS_INLINE double real_at(Real x, Form form, int64_t i) {
    return form == FORM_CONSTANT ? x.constant
           : form == FORM_U16    ? ((const uint16_t *)x.data)[i]
           : form == FORM_F32    ? ((const float *)x.data)[i]
                                 : ((const double *)x.data)[i];
}

#define BASIC_LOOP(op) LOOP(op, out, map_real(op, real_at(a, a_form, i), real_at(b, b_form, i)))

ALWAYS_INLINE void basic_loops(MapOp op, Real a, Form a_form, Real b, Form b_form, int64_t count,
                               double *out) {
    switch (op) {
        BASIC_LOOP(MAP_ADD)
        BASIC_LOOP(MAP_SUBTRACT)
        BASIC_LOOP(MAP_MULTIPLY)
    default: BASIC_LOOP(MAP_DIVIDE)
    }
}

ALWAYS_INLINE void basic_with(MapOp op, Real a, Form a_form, Real b, int64_t count, double *out) {
    if (b.form == FORM_CONSTANT)
        basic_loops(op, a, a_form, b, FORM_CONSTANT, count, out);
    else if (b.form == FORM_F32)
        basic_loops(op, a, a_form, b, FORM_F32, count, out);
    else
        basic_loops(op, a, a_form, b, FORM_F64, count, out);
}

// An operand of another form is converted into `block`.
static Real real_of(const Operand *operand, bool takes_u16, int64_t first, int64_t count, double *block) {
    ElemType type = operand->type;
    if (!operand->data)
        return (Real){FORM_CONSTANT, NULL, scalar_to_real(operand->constant)};
    if (type_is_float(type) || (takes_u16 && type == TYPE_U16))
        return (Real){type == TYPE_U16   ? FORM_U16
                      : type == TYPE_F32 ? FORM_F32
                                         : FORM_F64,
                      (const char *)operand->data + first * type_size(type)};
    to_reals[type](operand->data, first, count, block);
    return (Real){FORM_F64, block};
}

static void basic_arithmetic(const MapArgs *args) {
    double blocks[2][2 * BLOCK];
    for (int64_t first = 0; first < args->count; first += COUNT_OF(*blocks)) {
        int64_t count = min64(COUNT_OF(*blocks), args->count - first);
        Real a = real_of(&args->in[0], true, first, count, blocks[0]),
             b = real_of(&args->in[1], false, first, count, blocks[1]);
        double *out = (double *)args->out + first;
        switch (a.form) {
        case FORM_CONSTANT: basic_with(args->op, a, FORM_CONSTANT, b, count, out); break;
        case FORM_U16: basic_with(args->op, a, FORM_U16, b, count, out); break;
        case FORM_F32: basic_with(args->op, a, FORM_F32, b, count, out); break;
        case FORM_F64: basic_with(args->op, a, FORM_F64, b, count, out); break;
        }
    }
}

static int operand_count(MapOp op) {
    return op == MAP_SELECT || op == MAP_NEST ? 3 : 2;
}

static void in_reals(const MapArgs *args) {
    double blocks[3][BLOCK], narrowed[BLOCK];
    for (int64_t first = 0; first < args->count; first += BLOCK) {
        int64_t count = min64(BLOCK, args->count - first);
        const double *in[3] = {blocks[0], blocks[1], blocks[2]};
        for (int k = 0; k < operand_count(args->op); k++) {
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
            REAL_LOOP(MAP_CEIL)
            REAL_LOOP(MAP_ROUND)
            REAL_LOOP(MAP_MINIMUM)
            REAL_LOOP(MAP_MAXIMUM)
            REAL_LOOP(MAP_SQRT)
            LOOP(MAP_SELECT, out, a[i] != 0 ? b[i] : c[i])
            COMPARISONS(mask)
        default:
            if (map_is_math(args->op))
                CPU(math)(args->op, a, b, count, out);
            else
                for (int64_t i = 0; i < count; i++)
                    out[i] = map_real(args->op, a[i], b[i]);
        }
        for (int64_t i = 0; args->type == TYPE_F32 && i < count; i++)
            // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): no comparison gives float32
            ((float *)args->out)[first + i] = (float)out[i];
    }
}

static void truncate_reals(const MapArgs *args) {
    double x[BLOCK];
    for (int64_t first = 0; first < args->count; first += BLOCK) {
        int64_t count = min64(BLOCK, args->count - first), *out = (int64_t *)args->out + first, misfits = 0;
        to_reals[args->in[0].type](args->in[0].data, first, count, x);
        for (int64_t i = 0; i < count; i++) {
            misfits |= !truncates_to_int64(x[i]);
            out[i] = (int64_t)(truncates_to_int64(x[i]) ? x[i] : 0);
        }
        for (int64_t i = 0; misfits && i < count; i++)
            if (!truncates_to_int64(x[i]) && (!args->valid || args->valid[first + i]))
                check_fail(args->check, 0);
    }
}

// Whether no operand is so large that `op` might overflow.
static bool cannot_overflow(MapOp op, const int64_t *a, const int64_t *b, int64_t count) {
    bool shifts = op == MAP_SHIFT_LEFT || op == MAP_SHIFT_RIGHT;
    if (!shifts && op != MAP_NEGATE && op != MAP_ABS && op != MAP_ADD && op != MAP_SUBTRACT &&
        op != MAP_MULTIPLY)
        return true;
    uint64_t bits_a = 1, bits_b = 1, counts = 0;
    for (int64_t i = 0; i < count; i++) {
        bits_a |= (uint64_t)(a[i] < 0 ? ~a[i] : a[i]);
        bits_b |= (uint64_t)(b[i] < 0 ? ~b[i] : b[i]);
    }
    for (int64_t i = 0; shifts && i < count; i++)
        counts |= (uint64_t)b[i];
    if (shifts)
        return counts < (uint64_t)(op == MAP_SHIFT_LEFT ? __builtin_clzll(bits_a) : 64);
    return op == MAP_MULTIPLY ? __builtin_clzll(bits_a) + __builtin_clzll(bits_b) > 65
                              : (bits_a | bits_b) >> 61 == 0;
}

void CPU(widen)(const Operand *operand, int64_t count, int64_t *out) {
    if (operand->data)
        to_integers[operand->type](operand->data, 0, count, out);
    for (int64_t i = 0; !operand->data && i < count; i++)
        out[i] = operand->constant.i;
}

// A result that is missing may overflow unchecked.
#define WRAPPING(a, op, b) ((int64_t)((uint64_t)(a)op(uint64_t)(b)))

static void in_integers(const MapArgs *args) {
    int64_t blocks[3][BLOCK];
    const int64_t *a = blocks[0], *b = blocks[1], *c = blocks[2];
    for (int64_t first = 0; first < args->count; first += BLOCK) {
        int64_t count = min64(BLOCK, args->count - first);
        for (int k = 0; k < operand_count(args->op); k++) {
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
                LOOP(MAP_NEST, (int32_t *)args->out + first, nested_id(a[i], b[i], c[i]))
                COMPARISONS(mask)
            default: by_definition(args, first, first + count);
            }
            continue;
        }
        switch (!args->check.flag || cannot_overflow(args->op, a, b, count) ? args->op : MAP_MODULO) {
            LOOP(MAP_COPY, out, a[i])
            LOOP(MAP_NEGATE, out, WRAPPING(0, -, a[i]))
            LOOP(MAP_ABS, out, a[i] < 0 ? WRAPPING(0, -, a[i]) : a[i])
            LOOP(MAP_ADD, out, WRAPPING(a[i], +, b[i]))
            LOOP(MAP_SUBTRACT, out, WRAPPING(a[i], -, b[i]))
            LOOP(MAP_MULTIPLY, out, WRAPPING(a[i], *, b[i]))
            LOOP(MAP_MINIMUM, out, min64(a[i], b[i]))
            LOOP(MAP_MAXIMUM, out, max64(a[i], b[i]))
            LOOP(MAP_SHIFT_LEFT, out, WRAPPING(a[i], <<, b[i] & 63))
            LOOP(MAP_SHIFT_RIGHT, out, a[i] >> (b[i] & 63))
            LOOP(MAP_AND, out, a[i] & b[i])
            LOOP(MAP_OR, out, a[i] | b[i])
            LOOP(MAP_XOR, out, a[i] ^ b[i])
            LOOP(MAP_SELECT, out, a[i] ? b[i] : c[i])
        default: by_definition(args, first, first + count);
        }
    }
}

void CPU(map)(const MapArgs *args) {
    static void (*const test_range[])(const MapArgs *) = BY_TYPE(test_range);
    static void (*const move[])(const MapArgs *) = BY_TYPE(move);
    MapOp op = args->op;
    MapDomain domain = map_domain(op, args->type, args->in[0].type, args->in[1].type, args->in[2].type);
    if (args->type == TYPE_F64 &&
        (op == MAP_ADD || op == MAP_SUBTRACT || op == MAP_MULTIPLY || op == MAP_DIVIDE))
        basic_arithmetic(args);
    else if (op >= MAP_WITHIN && args->in[0].data)
        test_range[args->in[0].type](args);
    else if (map_is_move(args))
        move[args->type](args);
    else if (map_is_mask_logic(args))
        mask_logic(args);
    else if (op == MAP_TRUNCATE && args->in[0].data)
        truncate_reals(args);
    else if (op >= MAP_WITHIN || domain == DOMAIN_MIXED)
        by_definition(args, 0, args->count);
    else if (domain == DOMAIN_REALS)
        in_reals(args);
    else
        in_integers(args);
}

#endif

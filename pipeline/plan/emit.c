#include "pipeline/plan/emit.h"

#include "kernels/math.h"
#include "pipeline/plan/preimage.h"

void *emit_recall(const Emitter *emitter, Key key) {
    return table_get(&emitter->known, &key, sizeof key);
}

void *emit_remember(Emitter *emitter, Key key, void *value) {
    table_put(emitter->program->arena, &emitter->known, &key, sizeof key, value);
    return value;
}

Step *emit_step(Emitter *emitter, StepKind kind, int n_in) {
    Arena *arena = emitter->program->arena;
    Step *step = NEW(arena, Step);
    *step = (Step){.kind = kind,
                   .task = emitter->task,
                   .frame = emitter->frame,
                   .n_in = n_in,
                   .n_out = N_OUTPUTS,
                   .in = NEW_ARRAY(arena, Register *, n_in),
                   .out = NEW_ARRAY(arena, Register *, N_OUTPUTS)};
    PUSH(arena, emitter->program->steps, step);
    return step;
}

Register *emit_output(Emitter *emitter, Step *step, int k, ElemType type) {
    step->out[k] = NEW(emitter->program->arena, Register);
    *step->out[k] = (Register){.type = type, .frame = step->frame, .producer = step};
    return step->out[k];
}

const View *emit_view(Emitter *emitter, const View *view) {
    size_t size = offsetof(View, axis) + (size_t)view->rank * sizeof(AxisMap);
    View *known = table_get(&emitter->views, view, size);
    if (known)
        return known;
    known = NEW(emitter->program->arena, View);
    memcpy(known, view, size);
    table_put(emitter->program->arena, &emitter->views, known, size, known);
    return known;
}

int emit_complaint(Emitter *emitter, Complaint complaint) {
    PUSH(emitter->program->arena, emitter->program->complaints, complaint);
    return emitter->program->complaints.count;
}

Register *emit_constant(Emitter *emitter, ElemType type, Scalar value) {
    union {
        uint64_t u64;
        uint32_t u32;
        uint16_t u16;
        uint8_t u8;
        float f32;
        double f64;
    } stored;
    scalar_store(type, &stored, 0, value);
    value = scalar_load(type, &stored, 0);
    Key key = KEY(KEY_CONSTANT, type, value.u);
    Register *known = emit_recall(emitter, key);
    if (known)
        return known;
    Register constant = {.type = type, .is_constant = true, .constant = value};
    return emit_remember(emitter, key, arena_copy(emitter->program->arena, &constant, sizeof constant));
}

Register *emit_truth(Emitter *emitter, bool truth) {
    return emit_constant(emitter, TYPE_U8, scalar_int(truth));
}

static Register *add_map(Emitter *emitter, MapOp op, ElemType type, Register *const in[3],
                         Register *checked) {
    Key key = KEY(KEY_MAP, op, type, (uintptr_t)emitter->frame, (uintptr_t)in[0], (uintptr_t)in[1],
                  (uintptr_t)in[2], (uintptr_t)checked);
    Register *known = emit_recall(emitter, key);
    if (known)
        return known;
    Step *step = emit_step(emitter, STEP_MAP, CHECKED + 1);
    step->op = op;
    memcpy(step->in, in, 3 * sizeof(Register *));
    step->in[CHECKED] = checked;
    return emit_remember(emitter, key, emit_output(emitter, step, 0, type));
}

Register *emit_dense(Emitter *emitter, Register *reg) {
    return reg->is_constant ? add_map(emitter, MAP_COPY, reg->type, (Register *[3]){reg}, NULL) : reg;
}

// NULL unless every operand is a constant.
static Register *fold(Emitter *emitter, MapOp op, ElemType type, Register *const in[3], bool *overflow) {
    Scalar values[3] = {scalar_int(0), scalar_int(0), scalar_int(0)};
    for (int k = 0; k < 3 && in[k]; k++) {
        if (!in[k]->is_constant)
            return NULL;
        values[k] = in[k]->constant;
    }
    return emit_constant(
        emitter, type,
        map_is_math(op) ? scalar_real(math_apply(op, scalar_to_real(values[0]), scalar_to_real(values[1])))
                        : map_apply(op, type, values[0], values[1], values[2], overflow));
}

Register *emit_map(Emitter *emitter, MapOp op, ElemType type, Register *a, Register *b, Register *c) {
    Register *in[3] = {a, b, c};
    bool overflow;
    if (op == MAP_SELECT && (a->is_constant || b == c) && (is_always(a, false) ? c : b)->type == type)
        return is_always(a, false) ? c : b;
    Register *folded = fold(emitter, op, type, in, &overflow);
    return folded ? folded : add_map(emitter, op, type, in, NULL);
}

// Bits that the magnitude of an integer register may need.
static int magnitude_bits(const Register *reg) {
    if (!reg)
        return 0;
    return reg->is_constant ? 64 - __builtin_clzll(magnitude_of(scalar_to_wide(reg->constant)) | 1)
                            : 8 * type_size(reg->type);
}

static bool may_shift_too_far(MapOp op, const Register *count) {
    return (op == MAP_SHIFT_LEFT || op == MAP_SHIFT_RIGHT) && (!count->is_constant || count->constant.u > 63);
}

static bool can_overflow(MapOp op, Register *const in[3]) {
    if (op == MAP_TRUNCATE || may_shift_too_far(op, in[1]))
        return true;
    if (op == MAP_SHIFT_LEFT)
        return magnitude_bits(in[0]) + in[1]->constant.i > 63;
    if (op == MAP_MULTIPLY)
        return magnitude_bits(in[0]) + magnitude_bits(in[1]) > 63;
    if (op == MAP_ADD || op == MAP_SUBTRACT || op == MAP_FLOOR_DIVIDE || op == MAP_NEGATE || op == MAP_ABS)
        return max64(magnitude_bits(in[0]), magnitude_bits(in[1])) > 62;
    return in[0]->type == TYPE_U64 || (in[1] && in[1]->type == TYPE_U64) ||
           (in[2] && in[2]->type == TYPE_U64);
}

static const char *overflow_text(MapOp op, Register *const in[3]) {
    if (may_shift_too_far(op, in[1]))
        return "the count of a shift is outside 0 to 63, or its result does not fit int64";
    if (op == MAP_TRUNCATE)
        return "a result does not fit int64; floor, ceil and round keep a float a float";
    return "a result does not fit int64; for float64, multiply an operand by 1.0";
}

Register *emit_checked(Emitter *emitter, MapOp op, ElemType type, Register *const in[3], Register *valid,
                       Site site) {
    bool overflow = false;
    if (type != TYPE_I64 || is_always(valid, false) || !can_overflow(op, in) ||
        (fold(emitter, op, type, in, &overflow) && !overflow))
        return emit_map(emitter, op, type, in[0], in[1], in[2]);
    Register *result = add_map(emitter, op, type, in, valid);
    if (!result->producer->is_root) {
        result->producer->number = emit_complaint(emitter, (Complaint){site, overflow_text(op, in)});
        result->producer->is_root = true;
    }
    return result;
}

static Register *emit_range(Emitter *emitter, MapOp op, Register *x, Scalar low, Scalar high) {
    Range range = {x, low, high};
    for (int patience = 8; patience > 0 && range_to_preimage(&range);)
        patience--;
    ElemType type = range.x->type;
    return emit_map(emitter, op, TYPE_U8, range.x, emit_constant(emitter, type, range.low),
                    emit_constant(emitter, type, range.high));
}

Register *emit_nonzero(Emitter *emitter, Register *a) {
    return emit_range(emitter, MAP_OUTSIDE, a, scalar_int(0), scalar_int(0));
}

Register *emit_not_nan(Emitter *emitter, Register *a) {
    return type_is_float(a->type) && !a->has_no_nan
               ? emit_range(emitter, MAP_WITHIN, a, type_lowest(a->type), type_highest(a->type))
               : emit_truth(emitter, true);
}

// A comparison with a constant becomes a range in the array's own type, whose ends are found exactly.
Register *emit_compare(Emitter *emitter, MapOp op, Register *a, Register *b) {
    if (a->is_constant == b->is_constant)
        return emit_map(emitter, op, TYPE_U8, a, b, NULL);
    Register *x = a->is_constant ? b : a;
    Scalar bar = (a->is_constant ? a : b)->constant, low = type_lowest(x->type), high = type_highest(x->type);
    bool is_order = op == MAP_LESS || op == MAP_LESS_EQUAL, possible = true;
    if (!is_order || x == b)
        possible &= type_ceiling(x->type, bar, op == MAP_LESS, &low);
    if (!is_order || x == a)
        possible &= type_floor(x->type, bar, op == MAP_LESS, &high);
    if (possible)
        return emit_range(emitter, op == MAP_DIFFERENT ? MAP_OUTSIDE : MAP_WITHIN, x, low, high);
    return op == MAP_DIFFERENT && !scalar_is_missing(bar) ? emit_not_nan(emitter, x)
                                                          : emit_truth(emitter, false);
}

// `decisive` is the value of one operand that settles the result.
static Register *emit_logic(Emitter *emitter, MapOp op, bool decisive, Register *a, Register *b) {
    if (a == b || is_always(a, decisive) || is_always(b, !decisive))
        return a;
    return b->is_constant || a->is_constant ? b : emit_map(emitter, op, TYPE_U8, a, b, NULL);
}

static bool is_range(const Register *mask) {
    return mask->producer && mask->producer->kind == STEP_MAP && mask->producer->op == MAP_WITHIN;
}

// Two ranges of one array, as in 0 < x < 1, are one.
Register *emit_and(Emitter *emitter, Register *a, Register *b) {
    if (is_range(a) && is_range(b) && a->producer->in[0] == b->producer->in[0]) {
        Register *const *x = a->producer->in, *const *y = b->producer->in;
        Scalar low = (scalar_compare(x[1]->constant, y[1]->constant) == ORDER_GREATER ? x : y)[1]->constant;
        Scalar high = (scalar_compare(x[2]->constant, y[2]->constant) == ORDER_LESS ? x : y)[2]->constant;
        return emit_range(emitter, MAP_WITHIN, x[0], low, high);
    }
    return emit_logic(emitter, MAP_AND, false, a, b);
}

Register *emit_or(Emitter *emitter, Register *a, Register *b) {
    return emit_logic(emitter, MAP_OR, true, a, b);
}

Register *emit_not(Emitter *emitter, Register *a) {
    return emit_map(emitter, MAP_XOR, TYPE_U8, a, emit_truth(emitter, true), NULL);
}

static bool excludes_nan(const Register *mask, const Register *data, int patience) {
    const Step *step = mask->producer;
    if (!step || step->kind != STEP_MAP || patience == 0)
        return false;
    if (step->op >= MAP_LESS)
        return step->in[0] == data || step->in[1] == data;
    if (step->op != MAP_AND && step->op != MAP_OR)
        return false;
    bool first = excludes_nan(step->in[0], data, patience - 1),
         second = excludes_nan(step->in[1], data, patience - 1);
    return step->op == MAP_AND ? first || second : first && second;
}

bool mask_excludes_nan(const Register *mask, const Register *data) {
    return !type_is_float(data->type) || data->has_no_nan || excludes_nan(mask, data, 8);
}

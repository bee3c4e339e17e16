#include "pipeline/plan/preimage.h"

typedef union {
    float value;
    uint32_t bits;
} Float32;

// A type's values are numbered in order: an integer by itself, a float by its bits and sign.
static int128 number_of(ElemType type, Scalar x) {
    if (!type_is_float(type))
        return scalar_to_wide(x);
    int64_t bits = type == TYPE_F32 ? (Float32){.value = fabsf((float)x.f)}.bits : scalar_real(fabs(x.f)).i;
    return x.f < 0 ? -bits : bits;
}

static Scalar value_of(ElemType type, int128 number) {
    if (!type_is_float(type))
        return type == TYPE_U64 ? scalar_uint((uint64_t)number) : scalar_int((int64_t)number);
    uint64_t bits = magnitude_of(number);
    double magnitude = type == TYPE_F32 ? (Float32){.bits = (uint32_t)bits}.value : scalar_uint(bits).f;
    return scalar_real(number < 0 ? -magnitude : magnitude);
}

// Which operand is the array; -1 unless the step is monotonic in it, and neither overflows nor makes a NaN.
static int monotonic_operand(const Step *step) {
    if (!step || step->kind != STEP_MAP || step->is_root ||
        (step->op != MAP_ADD && step->op != MAP_SUBTRACT && step->op != MAP_MULTIPLY &&
         step->op != MAP_DIVIDE))
        return -1;
    int array = step->in[0]->is_constant && step->op != MAP_DIVIDE;
    const Register *other = step->in[1 - array];
    double constant = other->is_constant ? scalar_to_real(other->constant) : NAN;
    return isfinite(constant) && constant != 0 && !step->in[array]->is_constant ? array : -1;
}

static Scalar image_of(const Step *step, int array, int128 number) {
    Scalar in[2] = {step->in[0]->constant, step->in[1]->constant};
    bool overflow;
    in[array] = value_of(step->in[array]->type, number);
    return map_apply(step->op, step->out[0]->type, in[0], in[1], scalar_int(0), &overflow);
}

// The first number in [first, end) whose image stands, or with `negated` does not stand, in `order` to `bar`.
static int128 bisect(const Step *step, int array, int128 first, int128 end, Scalar bar, Order order,
                     bool negated) {
    while (first < end) {
        int128 middle = first + (end - first) / 2;
        if ((scalar_compare(image_of(step, array, middle), bar) == order) != negated)
            end = middle;
        else
            first = middle + 1;
    }
    return first;
}

bool range_to_preimage(Range *range) {
    const Step *step = range->x->producer;
    int array = monotonic_operand(step);
    if (array < 0)
        return false;
    ElemType type = step->in[array]->type;
    int128 first = number_of(type, type_lowest(type)), end = number_of(type, type_highest(type)) + 1;
    bool falls =
        scalar_compare(image_of(step, array, first), image_of(step, array, end - 1)) == ORDER_GREATER;
    first = bisect(step, array, first, end, falls ? range->high : range->low,
                   falls ? ORDER_GREATER : ORDER_LESS, true);
    end = bisect(step, array, first, end, falls ? range->low : range->high,
                 falls ? ORDER_LESS : ORDER_GREATER, false);
    if (first < end)
        *range = (Range){step->in[array], value_of(type, first), value_of(type, end - 1)};
    return first < end;
}

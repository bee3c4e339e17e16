#ifdef T

// Says whether any square is far.
static bool TYPED(square)(const AddendsArgs *args, int64_t count) {
    const T *restrict x = args->sum.in.data;
    void *restrict squares = args->out[1], *restrict rests = args->out[2];
    uint64_t any_far = 0;
    for (int64_t i = 0; i < count; i++) {
        double real = (double)x[i];
        bool is_far = TAG == TYPE_F64 && square_is_far(real);
        Scalar addends[MOST_SUMS];
        any_far |= is_far;
        if (type_is_float(TAG)) {
            ((double *)squares)[i] = is_far ? 0 : real * real;
        } else if (sizeof(T) <= 2) {
            ((uint32_t *)squares)[i] = (uint32_t)x[i] * (uint32_t)x[i];
        } else if (sizeof(T) == 4) {
            ((uint64_t *)squares)[i] = (uint64_t)x[i] * (uint64_t)x[i];
        } else {
            find_addends(MOMENTS_VARIANCE, TAG, scalar_load(TAG, x, i), 1, addends);
            ((uint64_t *)squares)[i] = addends[1].u, ((uint64_t *)rests)[i] = addends[2].u;
        }
        if (TAG == TYPE_F64)
            ((double *)rests)[i] = square_error(is_far ? 0 : real);
    }
    return any_far;
}

#else

#include "kernels/cpu/cpu.h"
#include "kernels/cpu/runs.h"

#define TEMPLATE "kernels/cpu/moments.c"
#include "kernels/cpu/each_type.h"

static void multiply(Operand a, Operand b, int64_t count, void *out) {
    CPU(map)(&(MapArgs){MAP_MULTIPLY, count, {a, b}, TYPE_F64, out});
}

// Says whether any product is NaN, and makes those infinite.
static bool weigh(const AddendsArgs *args, int64_t count) {
    Operand x = {args->sum.in.type, args->sum.in.data}, weights = {args->weights.type, args->weights.data};
    double *products = args->out[0];
    uint64_t any_nan = 0;
    multiply(x, weights, count, products);
    multiply(weights, (Operand){TYPE_F64, NULL, scalar_real(1)}, count, args->out[1]);
    for (int64_t i = 0; i < count; i++) {
        any_nan |= products[i] != products[i];
        products[i] = products[i] == products[i] ? products[i] : INFINITY;
    }
    return any_nan;
}

void CPU(addends)(const AddendsArgs *args) {
    static bool (*const square[])(const AddendsArgs *, int64_t) = BY_TYPE(square);
    const Column *in = &args->sum.in;
    int64_t count = lanes_elements(&args->sum.grouping.lanes);
    if (args->variant == MOMENTS_SQUARES) {
        multiply((Operand){in->type, in->data}, (Operand){in->type, in->data}, count, args->out[1]);
        return;
    }
    bool has_exceptions =
        moments_are_weighted(args->variant) ? weigh(args, count) : square[in->type](args, count);
    for (int64_t i = 0; has_exceptions && i < count; i++) {
        Scalar x = scalar_load(in->type, in->data, i), addends[MOST_SUMS];
        if ((in->valid && !in->valid[i]) || scalar_is_missing(x) ||
            find_addends(args->variant, in->type, x, weight_at(&args->weights, i), addends))
            continue;
        int64_t entry = sum_entry(&args->sum, i);
        if (entry == NO_GROUP)
            continue;
        if (args->sum.shared)
            page_lock(entry);
        add_exception(&args->sum.state, entry, args->variant, scalar_to_real(x), false);
        if (args->sum.shared)
            page_unlock(entry);
    }
}

void CPU(moments_finalize)(const FinalizeArgs *args) {
    for (int64_t k = 0; k < args->count; k++)
        moments_finalize_entry(args, k);
}

#endif

#ifdef T

// Says whether any square is far.
static bool TYPED(square)(const void *in, int64_t count, void *restrict squares, void *restrict rests) {
    const T *restrict x = in;
    const bool is_double = type_is_float(TAG) && sizeof(T) == 8;
    uint64_t any_far = 0;
    for (int64_t i = 0; i < count; i++) {
        double real = (double)x[i];
        bool is_far = is_double && square_is_far(real);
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
        if (is_double)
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
    static bool (*const square[])(const void *, int64_t, void *, void *) = BY_TYPE(square);
    const Column *in = &args->sum.in;
    int64_t count = lanes_elements(&args->sum.grouping.lanes);
    if (args->variant == MOMENTS_SQUARES) {
        multiply((Operand){in->type, in->data}, (Operand){in->type, in->data}, count, args->out[1]);
        return;
    }
    bool has_exceptions = moments_are_weighted(args->variant)
                              ? weigh(args, count)
                              : square[in->type](in->data, count, args->out[1], args->out[2]);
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

// Adjacent entries of floats, side by side. Leaves NaN where it takes more than their pairs.
ALWAYS_INLINE void estimate_variances(const FinalizeArgs *args, int64_t entry, int64_t count, bool has_rests,
                                      bool takes_root, double *restrict values, double *restrict means) {
    const double *high[MOST_SUMS], *low[MOST_SUMS];
    const uint32_t *spilled[MOST_SUMS];
    double n[BLOCK], ddof = (double)args->parameter;
    for (int s = 0; s < MOST_SUMS; s++) {
        Planes sum = planes_of_sum(&args->state, has_rests ? s : s % 2);
        high[s] = (const double *)sum.plane[SUM_HIGH] + entry,
        low[s] = (const double *)sum.plane[SUM_LOW] + entry;
        spilled[s] = (const uint32_t *)sum.plane[SUM_SPILLED] + entry;
    }
    for (int64_t k = 0; k < count; k++) {
        n[k] = (double)((const int64_t *)args->state.plane[SUM_COUNT])[entry + k];
        n[k] = spilled[0][k] | spilled[1][k] | spilled[2][k] || n[k] <= ddof ? NAN : n[k];
    }
    for (int64_t k = 0; k < count; k++) {
        Pair sum = pair_of(high[0][k], low[0][k]), squares = pair_of(high[1][k], low[1][k]);
        squares = has_rests ? pair_plus(squares, pair_of(high[2][k], low[2][k])) : squares;
        values[k] = variance_from_pairs(sum, 0, squares, 0, n[k], n[k] - ddof, takes_root);
        means[k] = sum.high / n[k] + 0.0;
    }
}

void CPU(moments_finalize)(const FinalizeArgs *args) {
    bool estimates = args->variant <= MOMENTS_DEVIATION && type_is_float(args->in_type) && !args->run,
         has_rests = args->in_type == TYPE_F64;
    for (int64_t first = 0; first < args->count; first += BLOCK) {
        int64_t count = min64(BLOCK, args->count - first), entry = finalized_entry(args, first);
        double unwanted[BLOCK], *values = (double *)args->value + first,
                                *means = args->second ? args->second + first : unwanted;
#define ESTIMATE(has_rests, takes_root)                                                                      \
    estimate_variances(args, entry, count, has_rests, takes_root, values, means)
        if (estimates && args->variant == MOMENTS_DEVIATION)
            has_rests ? ESTIMATE(true, true) : ESTIMATE(false, true);
        else if (estimates)
            has_rests ? ESTIMATE(true, false) : ESTIMATE(false, false);
#undef ESTIMATE
        if (estimates && args->companion)
            memcpy(args->companion + first, (const int64_t *)args->state.plane[SUM_COUNT] + entry,
                   (size_t)count * 8);
        for (int64_t k = 0; k < count; k++)
            if (!estimates || values[k] != values[k])
                moments_finalize_entry(args, first + k);
    }
}

#endif

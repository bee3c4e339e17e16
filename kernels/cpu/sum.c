#ifdef T

// Integers of up to 32 bits are their own single piece.
ALWAYS_INLINE void TYPED(sum_narrow)(const SumArgs *args, const Run *run, const T *data,
                                     const uint8_t *valid) {
    int64_t *restrict sums = args->sums.plane[UNIT_LIMB] + run->state;
    int64_t length = args->lanes.length, inner = args->lanes.inner, count = run->count;
    for (int64_t k = 0; inner == 1 && k < count; k++) {
        int64_t sum = 0;
        for (int64_t i = k * length; i < (k + 1) * length; i++)
            sum += (int64_t)(T)(data[i] * (valid ? valid[i] : 1));
        sums[k] += sum;
    }
    for (int64_t l = 0; inner > 1 && l < length; l++)
        for (int64_t k = 0; k < count; k++)
            sums[k] += (int64_t)(T)(data[l * inner + k] * (valid ? valid[l * inner + k] : 1));
}

// A long row adds up in local limbs, with no branch on which pieces are zero.
static void TYPED(sum_row)(const SumArgs *args, int64_t entry, const T *data, const uint8_t *valid) {
    int64_t limbs[N_SUM_PLANES + 2] = {0};
    for (int64_t i = 0; i < args->lanes.length; i++) {
        T x = TYPED(present)(data, valid, i) ? data[i] : 0;
        Addend addend = addend_of(scalar_load(TAG, &x, 0));
        for (int k = 0; k < 3; k++)
            limbs[addend.first + k] += addend.piece[k];
    }
    for (int k = 0; k < N_SUM_PLANES; k++)
        if (limbs[k])
            args->sums.plane[k][entry] += limbs[k];
}

static void TYPED(sum_run)(const SumArgs *args, const Run *run) {
    const T *data = (const T *)args->in.data + run->offset;
    const uint8_t *valid = args->in.valid ? args->in.valid + run->offset : NULL;
    int64_t length = args->lanes.length, inner = args->lanes.inner;
    if (!type_is_float(TAG) && sizeof(T) <= 4) {
        TYPED(sum_narrow)(args, run, data, valid);
    } else if (inner == 1 && length >= N_SUM_PLANES) {
        for (int64_t k = 0; k < run->count; k++)
            TYPED(sum_row)(args, run->state + k, data + k * length, valid ? valid + k * length : NULL);
    } else {
        for (int64_t l = 0; l < length; l++)
            for (int64_t k = 0; k < run->count; k++) {
                int64_t i = inner == 1 ? k * length + l : l * inner + k;
                if (TYPED(present)(data, valid, i))
                    add_to_planes(&args->sums, run->state + k, scalar_load(TAG, data, i), false);
            }
    }
}

static void TYPED(survey)(const SumSurveyArgs *args) {
    uint8_t reached[N_SUM_PLANES + 2] = {0};
    for (int64_t i = 0; i < args->count; i++) {
        if (!TYPED(present)(args->in.data, args->in.valid, i))
            continue;
        Addend addend = addend_of(scalar_load(TAG, args->in.data, i));
        for (int k = 0; k < 3; k++)
            if (addend.piece[k])
                reached[addend.first + k] = 1;
    }
    memcpy(args->reached, reached, N_SUM_PLANES);
}

#else

#include "kernels/cpu/sum.h"
#include "kernels/cpu/runs.h"

#define TEMPLATE "kernels/cpu/sum.c"
#include "kernels/cpu/each_type.h"

void CPU(sum)(const SumArgs *args) {
    static void (*const sum_run[])(const SumArgs *, const Run *) = BY_TYPE(sum_run);
    for (Run run = {0}; run_next(&args->lanes, args->shared, &run);)
        sum_run[args->in.type](args, &run);
}

void CPU(sum_survey)(const SumSurveyArgs *args) {
    static void (*const survey[])(const SumSurveyArgs *) = BY_TYPE(survey);
    survey[args->in.type](args);
}

// Takes the page locks for the sake of sums, and adds atomically for the sake of histograms.
void CPU(sum_carry)(const SumCarryArgs *args) {
    int64_t *const *plane = args->sums.plane;
    for (int64_t first = 0; first < args->count; first += PAGE_LANES) {
        page_lock(first);
        for (int k = 0; k + 1 < N_LIMBS; k++)
            for (int64_t i = first; plane[k] && plane[k + 1] && i < min64(args->count, first + PAGE_LANES);
                 i++) {
                int64_t carry = __atomic_load_n(&plane[k][i], __ATOMIC_RELAXED) >> 32;
                if (carry) {
                    add_to(&plane[k][i], -carry * ((int64_t)1 << 32), true);
                    add_to(&plane[k + 1][i], carry, true);
                }
            }
        page_unlock(first);
    }
}

#endif

#ifdef T

// As unsigned, the index -1 of an empty lane loses every tie.
ALWAYS_INLINE void TYPED(offer)(T x, int64_t at, T *best, int64_t *index) {
    if (x > *best || (x == *best && (uint64_t)at < (uint64_t)*index)) {
        *best = x;
        *index = at;
    }
}

// Finds the maximum first, and looks for its position only if it can change the state.
ALWAYS_INLINE void TYPED(best_of_row)(const ExtremeArgs *args, const T *data, const uint8_t *valid, T *best,
                                      int64_t *index) {
    enum { STRETCH = 16384 / sizeof(T) };
    BITS flip = TYPED(flip_bits)(args->flip);
    for (int64_t first = 0, length = args->lanes.length; first < length; first += STRETCH) {
        int64_t end = min64(length, first + STRETCH);
        T top = TYPED(greatest)(data + first, valid ? valid + first : NULL, end - first, flip);
        if (top < *best || (top == *best && (uint64_t)*index < (uint64_t)index_at(&args->lanes.along, first)))
            continue;
        int64_t at = first;
        while (at < end && !(TYPED(flipped)(data[at], flip) == top && (!valid || valid[at])))
            at++;
        if (at < end)
            TYPED(offer)(top, index_at(&args->lanes.along, at), best, index);
    }
}

// One position of `count` adjacent lanes. Once the state has warmed up few elements reach it, so
// the indices are only touched where one does.
ALWAYS_INLINE void TYPED(best_across)(const T *data, const uint8_t *valid, int64_t count, BITS flip,
                                      int64_t at, T *restrict best, int64_t *restrict index) {
    enum { STRETCH = 64 };
    for (int64_t first = 0; first < count; first += STRETCH) {
        int64_t end = min64(count, first + STRETCH);
        BITS reached = 0;
        for (int64_t k = first; k < end; k++)
            reached |= (valid ? valid[k] : 1) & (TYPED(flipped)(data[k], flip) >= best[k]);
        for (int64_t k = first; reached && k < end; k++) {
            T x = TYPED(flipped)(data[k], flip), old = best[k];
            bool wins =
                (valid ? valid[k] : 1) & ((x > old) | ((x == old) & ((uint64_t)at < (uint64_t)index[k])));
            best[k] = wins ? x : old;
            index[k] = wins ? at : index[k];
        }
    }
}

ALWAYS_INLINE void TYPED(best_of_lanes)(const ExtremeArgs *args, const Run *run, const uint8_t *valid) {
    const T *data = (const T *)args->in.data + run->offset;
    T *best = (T *)args->best + run->state;
    int64_t *index = args->index + run->state, length = args->lanes.length, inner = args->lanes.inner;
    if (inner == 1)
        for (int64_t k = 0; k < run->count; k++)
            TYPED(best_of_row)
    (args, data + k * length, valid ? valid + k * length : NULL, best + k, index + k);
    else for (int64_t l = 0; l < length; l++)
        TYPED(best_across)(data + l * inner, valid ? valid + l * inner : NULL, run->count,
                           TYPED(flip_bits)(args->flip), index_at(&args->lanes.along, l), best, index);
}

static void TYPED(extreme_run)(const ExtremeArgs *args, const Run *run) {
    if (args->in.valid)
        TYPED(best_of_lanes)(args, run, args->in.valid + run->offset);
    else
        TYPED(best_of_lanes)(args, run, NULL);
}

#else

#include "kernels/cpu/cpu.h"
#include "kernels/cpu/runs.h"

#define TEMPLATE "kernels/cpu/extreme.c"
#include "kernels/cpu/each_type.h"

void CPU(extreme)(const ExtremeArgs *args) {
    static void (*const extreme_run[])(const ExtremeArgs *, const Run *) = BY_TYPE(extreme_run);
    for (Run run = {0}; run_next(&args->lanes, args->shared, &run);)
        extreme_run[args->in.type](args, &run);
}

#endif

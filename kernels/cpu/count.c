#ifdef T

ALWAYS_INLINE int64_t TYPED(count_row)(const T *data, const uint8_t *valid, int64_t length) {
    // Counters as narrow as the data keep the vectors full; this many elements cannot overflow them.
    enum { STRETCH = sizeof(T) == 1 ? 192 : 1 << 15 };
    int64_t total = 0;
    for (int64_t first = 0; first < length; first += STRETCH) {
        BITS count = 0;
        for (int64_t i = first, end = min64(length, first + STRETCH); i < end; i++)
            count += TYPED(present)(data, valid, i);
        total += (int64_t)count;
    }
    return total;
}

static void TYPED(count_run)(const CountArgs *args, const Run *run) {
    const T *data = (const T *)args->in.data + run->offset;
    const uint8_t *valid = args->in.valid ? args->in.valid + run->offset : NULL;
    int64_t *restrict counts = args->counts + run->state;
    int64_t length = args->lanes.length, inner = args->lanes.inner, count = run->count;
    if (inner == 1)
        for (int64_t k = 0; k < count; k++)
            counts[k] += valid ? TYPED(count_row)(data + k * length, valid + k * length, length)
                               : TYPED(count_row)(data + k * length, NULL, length);
    else
        for (int64_t l = 0; l < length; l++)
            for (int64_t k = 0; k < count; k++)
                counts[k] += TYPED(present)(data, valid, l * inner + k);
}

#else

#include "kernels/cpu/cpu.h"
#include "kernels/cpu/runs.h"

#define TEMPLATE "kernels/cpu/count.c"
#include "kernels/cpu/each_type.h"

void CPU(count)(const CountArgs *args) {
    static void (*const count_run[])(const CountArgs *, const Run *) = BY_TYPE(count_run);
    ElemType type =
        type_is_float(args->in.type) ? args->in.type : TYPE_U8; // only the mask matters for integers
    for (Run run = {0}; run_next(&args->lanes, args->shared, &run);)
        count_run[type](args, &run);
}

#endif

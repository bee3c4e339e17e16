#ifdef T

// With `any`, the range is the whole type.
ALWAYS_INLINE bool TYPED(counts)(const T *data, const uint8_t *valid, int64_t i, bool any, T low, T high) {
    return any ? TYPED(present)(data, valid, i)
               : (valid ? valid[i] : 1) & (data[i] >= low) & (data[i] <= high);
}

ALWAYS_INLINE int64_t TYPED(count_row)(const T *data, const uint8_t *valid, int64_t length, bool any, T low,
                                       T high) {
    // Counters as narrow as the data keep the vectors full; this many elements cannot overflow them.
    enum { STRETCH = sizeof(T) == 1 ? 192 : 1 << 15 };
    int64_t total = 0;
    for (int64_t first = 0; first < length; first += STRETCH) {
        BITS count = 0;
#pragma GCC unroll 4
        for (int64_t i = first; i < min64(length, first + STRETCH); i++)
            count += TYPED(counts)(data, valid, i, any, low, high);
        total += (int64_t)count;
    }
    return total;
}

// The commonest job, `where: x > c` on floats, in one pass. A sum is the cheapest way to look for NaN, and
// only a stretch that may have some is counted again.
ALWAYS_INLINE void TYPED(count_both)(const CountArgs *args, bool has_high) {
    enum { WIDTH = 256 / sizeof(T), STRETCH = 64 * WIDTH };
    const T *data = args->in.data;
    T low = TYPED(from_scalar)(args->low), high = TYPED(from_scalar)(args->high);
    int64_t first = 0, length = args->grouping.lanes.length;
    for (; first + STRETCH <= length; first += STRETCH) {
        T sums[WIDTH];
        BITS within[WIDTH], total = 0, plain = 1;
        for (int j = 0; j < WIDTH; j++)
            sums[j] = 0, within[j] = 0;
        for (int64_t i = first; i < first + STRETCH; i += WIDTH)
            for (int j = 0; j < WIDTH; j++) {
                sums[j] += data[i + j];
                within[j] =
                    ((data[i + j] >= low) & (!has_high || data[i + j] <= high)) ? within[j] + 1 : within[j];
            }
        for (int j = 0; j < WIDTH; j++)
            total += within[j], plain &= TYPED(present)(sums, NULL, j);
        *args->counts += (int64_t)total;
        *args->all_present += plain ? STRETCH : TYPED(count_row)(data + first, NULL, STRETCH, true, 0, 0);
    }
    *args->counts += TYPED(count_row)(data + first, NULL, length - first, false, low, high);
    *args->all_present += TYPED(count_row)(data + first, NULL, length - first, true, 0, 0);
}

ALWAYS_INLINE void TYPED(count_lanes)(const CountArgs *args, const Run *run, const uint8_t *valid, bool any) {
    const T *data = (const T *)args->in.data + run->offset;
    T low = any ? 0 : TYPED(from_scalar)(args->low), high = any ? 0 : TYPED(from_scalar)(args->high);
    int64_t *restrict counts = args->counts + run->state;
    int64_t length = args->grouping.lanes.length, inner = args->grouping.lanes.inner, count = run->count;
    if (inner == 1 && length < 16)
        for (int64_t l = 0; l < length; l++)
            for (int64_t k = 0; k < count; k++)
                counts[k] += TYPED(counts)(data, valid, k * length + l, any, low, high);
    else if (inner == 1)
        for (int64_t k = 0; k < count; k++)
            counts[k] += TYPED(count_row)(data + k * length, valid ? valid + k * length : NULL, length, any,
                                          low, high);
    else
        for (int64_t l = 0; l < length; l++)
            for (int64_t k = 0; k < count; k++)
                counts[k] += TYPED(counts)(data, valid, l * inner + k, any, low, high);
}

static void TYPED(count_run)(const CountArgs *args, const Run *run) {
    if (type_is_float(TAG) && args->all_present && args->high.f == INFINITY)
        TYPED(count_both)(args, false);
    else if (type_is_float(TAG) && args->all_present)
        TYPED(count_both)(args, true);
    else if (args->in.valid && args->in_range)
        TYPED(count_lanes)(args, run, args->in.valid + run->offset, false);
    else if (args->in.valid)
        TYPED(count_lanes)(args, run, args->in.valid + run->offset, true);
    else if (args->in_range)
        TYPED(count_lanes)(args, run, NULL, false);
    else
        TYPED(count_lanes)(args, run, NULL, true);
}

#else

#include "kernels/cpu/cpu.h"
#include "kernels/cpu/runs.h"

#define TEMPLATE "kernels/cpu/count.c"
#include "kernels/cpu/each_type.h"

static void scatter(const CountArgs *given) {
    const CountArgs args = *given; // a copy, which no store to the state can change
    const uint8_t *valid = args.in.valid;
    EACH_GROUPED(&args.grouping, i, position, entry,
                 add_to_count(&args.counts[entry], !valid || valid[i], args.shared));
}

void CPU(count)(const CountArgs *args) {
    static void (*const count_run[])(const CountArgs *, const Run *) = BY_TYPE(count_run);
    if (args->grouping.ids) {
        scatter(args);
        return;
    }
    for (Run run = {0}; run_next(&args->grouping.lanes, args->shared, &run);)
        count_run[count_reads_data(args) ? args->in.type : TYPE_U8](args, &run);
}

void CPU(count_finalize)(const FinalizeArgs *args) {
    for (int64_t k = 0, length; k < args->count; k += length) {
        length =
            args->run ? min64(args->count - k, args->run - (args->skipped + k) % args->run) : args->count;
        memcpy((int64_t *)args->value + k, (const int64_t *)args->state.plane[0] + finalized_entry(args, k),
               (size_t)length * sizeof(int64_t));
    }
}

#endif

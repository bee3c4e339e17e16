#ifdef T

// Each of these takes `width` lanes, `step` elements apart, and `rows` of their positions, `stride` apart.

ALWAYS_INLINE void TYPED(count_absent)(const T *data, const uint8_t *valid, int64_t rows, int64_t stride,
                                       int64_t width, int64_t step, int64_t *restrict counts) {
    for (int64_t l = 0; l < rows; l++)
        for (int64_t k = 0; k < width; k++)
            counts[k] -= !TYPED(present)(data, valid, l * stride + k * step);
}

ALWAYS_INLINE void TYPED(add_integers)(const SumArgs *args, int64_t entry, const T *data,
                                       const uint8_t *valid, int64_t rows, int64_t stride, int64_t width,
                                       int64_t step) {
    // A tile has under 2^31 rows, so halves of 32 bits cannot overflow.
    int64_t low[SIDE_BY_SIDE], high[SIDE_BY_SIDE];
    for (int64_t k = 0; k < width; k++)
        low[k] = high[k] = 0;
    for (int64_t l = 0; l < rows; l++)
        for (int64_t k = 0; k < width; k++) {
            int64_t i = l * stride + k * step;
            T x = (T)(data[i] * (valid ? valid[i] : 1));
            low[k] += sizeof(T) < 8 ? (int64_t)x : (int64_t)((uint64_t)x & UINT32_MAX);
            if (sizeof(T) == 8)
                high[k] += TAG == TYPE_U64 ? (int64_t)((uint64_t)x >> 32) : (int64_t)x >> 32;
        }
    uint64_t *restrict sums = (uint64_t *)args->state.plane[SUM_LOW] + entry;
    if (sizeof(T) < 8 && !args->state.plane[SUM_HIGH])
        for (int64_t k = 0; k < width; k++)
            sums[k] += (uint64_t)low[k];
    else
        for (int64_t k = 0; k < width; k++)
            sum_add_integer(&args->state, entry + k, (int128)high[k] * ((int128)1 << 32) + low[k], false);
}

// Plain float64 sums of a few float32 are exact if their exponents are near enough. Says whether they are.
ALWAYS_INLINE bool TYPED(add_plainly)(const T *data, const uint8_t *valid, int64_t rows, int64_t stride,
                                      int64_t width, int64_t step, double *restrict sums, bool *has_absent) {
    uint32_t largest = 0, least = UINT32_MAX, absent = 0;
    for (int64_t k = 0; k < width; k++)
        sums[k] = 0;
    for (int64_t l = 0; l < rows; l++)
        for (int64_t k = 0; k < width; k++) {
            bool present = TYPED(present)(data, valid, l * stride + k * step);
            union {
                float value;
                uint32_t bits;
            } x = {(float)data[l * stride + k * step]};
            x.bits = present ? x.bits : 0;
            uint32_t magnitude = x.bits << 1, below = magnitude - 1; // zero wraps around
            largest = magnitude > largest ? magnitude : largest;
            least = below < least ? below : least;
            absent |= !present;
            sums[k] += x.value;
        }
    *has_absent |= absent;
    return largest >> 24 < 255 && (int)(largest >> 24) - (int)(least >> 24) <= 53 - 24 - PLAIN_ROWS_LOG2;
}

// Says whether any element is absent.
ALWAYS_INLINE bool TYPED(add_reals)(const Pairs *pairs, const T *data, const uint8_t *valid, int64_t rows,
                                    int64_t stride, int64_t width, int64_t step) {
    double *restrict high = pairs->high, *restrict low = pairs->low, rest[SIDE_BY_SIDE];
    bool has_absent = false;
    for (int64_t first = 0, end; first < rows; first = end) {
        end = min64(rows, first + (1 << PLAIN_ROWS_LOG2));
        if (TAG == TYPE_F32 && end - first > 1 &&
            TYPED(add_plainly)(data + first * stride, valid ? valid + first * stride : NULL, end - first,
                               stride, width, step, rest, &has_absent)) {
            add_to_pairs(pairs, rest, width);
            continue;
        }
        for (int64_t l = first; l < end; l++) {
            uint64_t spills = 0, absent = 0;
            for (int64_t k = 0; k < width; k++) {
                bool present = TYPED(present)(data, valid, l * stride + k * step);
                double x = (double)data[l * stride + k * step];
                rest[k] = pair_add(high + k, low + k, present ? x : 0, false);
                spills |= rest[k] != 0;
                absent |= !present;
            }
            has_absent |= absent;
            if (spills)
                spill(pairs, rest, width);
        }
    }
    return has_absent;
}

// Lanes side by side, each into its own entry.
ALWAYS_INLINE void TYPED(sum_lanes)(const SumArgs *args, int64_t entry, const T *data, const uint8_t *valid,
                                    int64_t stride, int64_t width, int64_t step) {
    const Planes *state = &args->state;
    int64_t rows = args->grouping.lanes.length;
    bool has_absent = valid;
    if (type_is_float(TAG)) {
        Pairs pairs = {(double *)state->plane[SUM_HIGH] + entry, (double *)state->plane[SUM_LOW] + entry,
                       state, entry, 1};
        has_absent = TYPED(add_reals)(&pairs, data, valid, rows, stride, width, step);
    } else {
        TYPED(add_integers)(args, entry, data, valid, rows, stride, width, step);
    }
    if (!state->plane[SUM_COUNT])
        return;
    int64_t *restrict counts = (int64_t *)state->plane[SUM_COUNT] + entry;
    for (int64_t k = 0; k < width; k++)
        counts[k] += rows;
    if (has_absent)
        TYPED(count_absent)(data, valid, rows, stride, width, step, counts);
}

// One long lane. Floats are dealt to pairs side by side, which are then folded into the entry.
ALWAYS_INLINE void TYPED(sum_row)(const SumArgs *args, int64_t entry, const T *data, const uint8_t *valid) {
    int64_t length = args->grouping.lanes.length, count = length;
    bool has_absent = valid;
    if (type_is_float(TAG)) {
        double high[ROW_PAIRS] = {0}, low[ROW_PAIRS] = {0};
        Pairs pairs = {high, low, &args->state, entry, 0};
        int64_t rows = length / ROW_PAIRS, done = rows * ROW_PAIRS;
        has_absent = TYPED(add_reals)(&pairs, data, valid, rows, ROW_PAIRS, ROW_PAIRS, 1);
        has_absent |=
            TYPED(add_reals)(&pairs, data + done, valid ? valid + done : NULL, 1, 0, length - done, 1);
        fold_pairs(&pairs);
    } else {
        int64_t low = 0, high = 0;
        for (int64_t i = 0; i < length; i++) {
            T x = (T)(data[i] * (valid ? valid[i] : 1));
            low += sizeof(T) < 8 ? (int64_t)x : (int64_t)((uint64_t)x & UINT32_MAX);
            high += sizeof(T) < 8 ? 0 : TAG == TYPE_U64 ? (int64_t)((uint64_t)x >> 32) : (int64_t)x >> 32;
        }
        sum_add_integer(&args->state, entry, (int128)high * ((int128)1 << 32) + low, false);
    }
    for (int64_t i = 0; has_absent && i < length; i++)
        count -= !TYPED(present)(data, valid, i);
    sum_add_count(&args->state, entry, count, false);
}

ALWAYS_INLINE void TYPED(sum_run_with)(const SumArgs *args, const Run *run, const uint8_t *valid) {
    const T *data = (const T *)args->in.data + run->offset;
    int64_t length = args->grouping.lanes.length, inner = args->grouping.lanes.inner;
    if (inner == 1 && length >= (type_is_float(TAG) ? 2 * ROW_PAIRS : 16)) {
        for (int64_t k = 0; k < run->count; k++)
            TYPED(sum_row)(args, run->state + k, data + k * length, valid ? valid + k * length : NULL);
        return;
    }
    for (int64_t k = 0; k < run->count; k += SIDE_BY_SIDE) {
        int64_t width = min64(SIDE_BY_SIDE, run->count - k), at = inner == 1 ? k * length : k;
        const uint8_t *own_valid = valid ? valid + at : NULL;
        if (inner == 1)
            TYPED(sum_lanes)(args, run->state + k, data + at, own_valid, 1, width, length);
        else
            TYPED(sum_lanes)(args, run->state + k, data + at, own_valid, inner, width, 1);
    }
}

static void TYPED(sum_run)(const SumArgs *args, const Run *run) {
    if (args->in.valid)
        TYPED(sum_run_with)(args, run, args->in.valid + run->offset);
    else
        TYPED(sum_run_with)(args, run, NULL);
}

static void TYPED(scatter)(const SumArgs *args) {
    const Lanes *lanes = &args->grouping.lanes;
    for (int64_t i = 0, count = lanes->outer * lanes->length * lanes->inner; i < count; i++) {
        int64_t entry = sum_entry(args, i);
        if (entry == NO_GROUP || !TYPED(present)(args->in.data, args->in.valid, i))
            continue;
        if (args->shared)
            page_lock(entry);
        sum_add_element(&args->state, entry, scalar_load(TAG, args->in.data, i), false);
        if (args->shared)
            page_unlock(entry);
    }
}

#else

#include "kernels/cpu/cpu.h"
#include "kernels/cpu/runs.h"

enum { SIDE_BY_SIDE = 256, ROW_PAIRS = 64, PLAIN_ROWS_LOG2 = 5 };

// Sums side by side. Pair k spills to `entry` + k * `entry_step` of `state`.
typedef struct {
    double *high, *low;
    const Planes *state;
    int64_t entry, entry_step;
} Pairs;

static void spill(const Pairs *pairs, const double *rest, int64_t width) {
    for (int64_t k = 0; k < width; k++)
        if (rest[k] != 0)
            sum_spill(pairs->state, pairs->entry + k * pairs->entry_step, rest[k], false);
}

// Overwrites `addends`.
static void add_to_pairs(const Pairs *pairs, double *restrict addends, int64_t width) {
    double *restrict high = pairs->high, *restrict low = pairs->low;
    uint64_t spills = 0;
    for (int64_t k = 0; k < width; k++) {
        addends[k] = pair_add(high + k, low + k, addends[k], false);
        spills |= addends[k] != 0;
    }
    if (spills)
        spill(pairs, addends, width);
}

// Adds ROW_PAIRS pairs to the entry that they share.
static void fold_pairs(const Pairs *pairs) {
    int64_t width = ROW_PAIRS;
    while (width > 4) {
        width /= 2;
        add_to_pairs(pairs, pairs->high + width, width);
        add_to_pairs(pairs, pairs->low + width, width);
    }
    for (int64_t k = 0; k < width; k++) {
        sum_add_real(pairs->state, pairs->entry, pairs->high[k], false);
        sum_add_real(pairs->state, pairs->entry, pairs->low[k], false);
    }
}

#define TEMPLATE "kernels/cpu/sum.c"
#include "kernels/cpu/each_type.h"

void CPU(sum)(const SumArgs *args) {
    static void (*const sum_run[])(const SumArgs *, const Run *) = BY_TYPE(sum_run);
    static void (*const scatter[])(const SumArgs *) = BY_TYPE(scatter);
    if (args->grouping.ids || args->renamed) {
        scatter[args->in.type](args);
        return;
    }
    for (Run run = {0}; run_next(&args->grouping.lanes, args->shared, &run);)
        sum_run[args->in.type](args, &run);
}

void CPU(sum_finalize)(const FinalizeArgs *args) {
    const Planes *state = &args->state;
    int64_t count = args->count;
    if (!type_is_float(args->in_type) || !state->plane[SUM_COUNT]) {
        for (int64_t k = 0; k < count; k++)
            sum_finalize_entry(args, k);
        return;
    }
    const double *high = (const double *)state->plane[SUM_HIGH] + args->first,
                 *low = (const double *)state->plane[SUM_LOW] + args->first;
    const int64_t *counts = (const int64_t *)state->plane[SUM_COUNT] + args->first;
    const uint32_t *spilled = (const uint32_t *)state->plane[SUM_SPILLED] + args->first;
    double *restrict values = args->value;
    uint32_t spills = 0;
    for (int64_t k = 0, variant = args->variant; k < count; k++) {
        values[k] = sum_value((int)variant, high[k] + low[k], counts[k]);
        spills |= spilled[k];
    }
    if (args->companion)
        memcpy(args->companion, counts, (size_t)count * sizeof *counts);
    for (int64_t k = 0; spills && k < count; k++)
        if (spilled[k])
            sum_finalize_entry(args, k);
}

#endif

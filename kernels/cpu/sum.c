#ifdef T

ALWAYS_INLINE int64_t TYPED(upper_half)(T x) {
    return type_is_signed_integer(TAG) ? (int64_t)x >> 32 : (int64_t)((uint64_t)x >> 32);
}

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
    int64_t l = 0;
    // Narrow integers are widened once for several rows.
    for (; sizeof(T) <= 2 && !valid && l + 2 * ROWS_AT_ONCE <= rows; l += 2 * ROWS_AT_ONCE)
        for (int64_t k = 0; k < width; k++) {
            int32_t several = 0;
#pragma GCC unroll 8
            for (int j = 0; j < 2 * ROWS_AT_ONCE; j++)
                several += (int32_t)data[(l + j) * stride + k * step];
            low[k] += several;
        }
    for (; l < rows; l++)
        for (int64_t k = 0; k < width; k++) {
            int64_t i = l * stride + k * step;
            T x = (T)(data[i] * (valid ? valid[i] : 1));
            low[k] += sizeof(T) < 8 ? (int64_t)x : (int64_t)((uint64_t)x & UINT32_MAX);
            if (sizeof(T) == 8)
                high[k] += TYPED(upper_half)(x);
        }
    if (sizeof(T) < 8 && !args->state.plane[SUM_HIGH]) {
        uint64_t *restrict sums = (uint64_t *)args->state.plane[SUM_LOW] + entry;
        for (int64_t k = 0; k < width; k++)
            sums[k] += (uint64_t)low[k];
        return;
    }
    for (int64_t k = 0; k < width; k++)
        sum_add_integer(&args->state, entry + k, (int128)high[k] * ((int128)1 << 32) + low[k], false);
}

// Splits each element on the grid, and sums the parts as integers. If that was exact, it gives true, with
// each lane's sum in one or two parts. `rows` is a multiple of ROWS_AT_ONCE.
ALWAYS_INLINE bool TYPED(add_on_grid)(const T *data, const uint8_t *valid, int64_t rows, int64_t stride,
                                      int64_t width, Grid grid, bool uses_fine, bool expects_nan,
                                      double sums[2][SIDE_BY_SIDE], bool *has_absent) {
    uint64_t coarse[SIDE_BY_SIDE], fine[SIDE_BY_SIDE], strays = 0, absent = 0;
    const uint64_t coarse_bits = real_to_bits(grid.coarse), fine_bits = real_to_bits(grid.fine);
    for (int64_t k = 0; k < width; k++) {
        coarse[k] = coarse_bits * (uint64_t)(1 - rows);
        fine[k] = fine_bits * (uint64_t)(1 - rows);
    }
    for (int64_t first = 0; first < rows; first += ROWS_AT_ONCE)
        for (int64_t k = 0; k < width; k++) {
#pragma GCC unroll 4
            for (int l = 0; l < ROWS_AT_ONCE; l++) {
                int64_t i = (first + l) * stride + k;
                double x = (double)data[i];
                uint64_t is_absent =
                    (expects_nan && x != x ? UINT64_MAX : 0) | (valid ? (uint64_t)valid[i] - 1 : 0);
                x = real_of_bits(real_to_bits(x) & ~is_absent);
                double high = x + grid.coarse, rounded = high - grid.coarse, rest = x - rounded,
                       low = rest + grid.fine;
                bool is_inexact = uses_fine ? low - grid.fine != rest : rounded != x;
                coarse[k] += real_to_bits(high);
                if (uses_fine)
                    fine[k] += real_to_bits(low);
                strays |= (real_to_bits(high) ^ coarse_bits) | (is_inexact ? UINT64_MAX : 0);
                absent |= is_absent;
            }
        }
    for (int64_t k = 0; k < width; k++) {
        strays |= coarse[k] ^ coarse_bits;
        sums[0][k] = real_of_bits(coarse[k]) - grid.coarse;
        if (uses_fine)
            sums[1][k] = real_of_bits(fine[k]) - grid.fine;
    }
    *has_absent |= absent != 0;
    return strays >> 52 == 0;
}

// Makes the grid that these rows need.
static Grid TYPED(survey)(const T *data, const uint8_t *valid, int64_t rows, int64_t stride, int64_t width) {
    double largest = 0;
    bool has_nan = false;
    for (int64_t l = 0; l < rows; l++)
        for (int64_t i = l * stride; i < l * stride + width; i++) {
            double x = !valid || valid[i] ? fabs((double)data[i]) : 0;
            largest = x > largest ? x : largest;
            has_nan |= x != x;
        }
    Grid grid = grid_for(largest);
    grid.expects_nan = has_nan;
    for (int64_t l = 0; l < rows && !grid.uses_fine; l++)
        for (int64_t i = l * stride; i < l * stride + width; i++)
            grid.uses_fine |= TYPED(present)(data, valid, i) &&
                              (double)data[i] + grid.coarse - grid.coarse != (double)data[i];
    return grid;
}

// Gives false if the rows do not lie on the pairs' grid, nor on one made for them.
ALWAYS_INLINE bool TYPED(add_rows_at_once)(const Pairs *pairs, const T *data, const uint8_t *valid,
                                           int64_t rows, int64_t stride, int64_t width, bool *has_absent) {
    double sums[2][SIDE_BY_SIDE];
    Grid *grid = pairs->grid;
    if (!grid->coarse)
        *grid = TYPED(survey)(data, valid, 1, stride, min64(width, ROW_PAIRS));
    for (int attempt = 0; attempt < 2; attempt++) {
        if (attempt)
            *grid = TYPED(survey)(data, valid, rows, stride, width);
#define ON_GRID(uses_fine, expects_nan)                                                                      \
    TYPED(add_on_grid)(data, valid, rows, stride, width, *grid, uses_fine, expects_nan, sums, has_absent)
        if (valid || grid->expects_nan ? (grid->uses_fine ? ON_GRID(true, true) : ON_GRID(false, true))
                                       : (grid->uses_fine ? ON_GRID(true, false) : ON_GRID(false, false))) {
            for (int part = 0; part <= grid->uses_fine; part++)
                add_to_pairs(pairs, sums[part], width);
            return true;
        }
#undef ON_GRID
    }
    return false;
}

// Says whether any element is absent.
ALWAYS_INLINE bool TYPED(add_reals_with)(const Pairs *pairs, const T *data, const uint8_t *valid,
                                         int64_t rows, int64_t stride, int64_t width, int64_t step) {
    bool has_absent = false;
    for (int64_t l = 0, one_by_one = 0; l < rows;) {
        int64_t several =
            step == 1 && l >= one_by_one ? min64(rows - l, MOST_ROWS) / ROWS_AT_ONCE * ROWS_AT_ONCE : 0;
        if (several && TYPED(add_rows_at_once)(pairs, data + l * stride, valid ? valid + l * stride : NULL,
                                               several, stride, width, &has_absent)) {
            l += several;
            continue;
        }
        one_by_one = several ? l + 4 * several : one_by_one; // data of so wide a range is likely to go on
        double addends[SIDE_BY_SIDE];
        BITS absent = 0;
        for (int64_t k = 0; k < width; k++) {
            T x = data[l * stride + k * step];
            bool present = TYPED(present)(data, valid, l * stride + k * step);
            addends[k] = (double)(present ? x : 0);
            absent |= !present;
        }
        has_absent |= absent != 0;
        add_to_pairs(pairs, addends, width);
        l++;
    }
    return has_absent;
}

__attribute__((noinline, unused)) static bool TYPED(add_reals)(const Pairs *pairs, const T *data,
                                                               const uint8_t *valid, int64_t rows,
                                                               int64_t stride, int64_t width, int64_t step) {
    return !type_is_float(TAG) ? false
           : step != 1         ? TYPED(add_reals_with)(pairs, data, valid, rows, stride, width, step)
           : valid             ? TYPED(add_reals_with)(pairs, data, valid, rows, stride, width, 1)
                               : TYPED(add_reals_with)(pairs, data, NULL, rows, stride, width, 1);
}

// Lanes side by side, each into its own entry.
ALWAYS_INLINE void TYPED(sum_lanes)(const SumArgs *args, Grid *grid, int64_t entry, const T *data,
                                    const uint8_t *valid, int64_t stride, int64_t width, int64_t step) {
    const Planes *state = &args->state;
    int64_t rows = args->grouping.lanes.length;
    bool has_absent = valid;
    if (type_is_float(TAG)) {
        Pairs pairs = {(double *)state->plane[SUM_HIGH] + entry,
                       (double *)state->plane[SUM_LOW] + entry,
                       state,
                       entry,
                       1,
                       grid};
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
ALWAYS_INLINE void TYPED(sum_row)(const SumArgs *args, Grid *grid, int64_t entry, const T *data,
                                  const uint8_t *valid) {
    int64_t length = args->grouping.lanes.length, count = length;
    bool has_absent = valid;
    if (type_is_float(TAG)) {
        double high[ROW_PAIRS] = {0}, low[ROW_PAIRS] = {0};
        Pairs pairs = {high, low, &args->state, entry, 0, grid};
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
            high += sizeof(T) < 8 ? 0 : TYPED(upper_half)(x);
        }
        sum_add_integer(&args->state, entry, (int128)high * ((int128)1 << 32) + low, false);
    }
    for (int64_t i = 0; has_absent && i < length; i++)
        count -= !TYPED(present)(data, valid, i);
    sum_add_count(&args->state, entry, count, false);
}

ALWAYS_INLINE void TYPED(sum_run_with)(const SumArgs *args, Grid *grid, const Run *run,
                                       const uint8_t *valid) {
    const T *data = (const T *)args->in.data + run->offset;
    int64_t length = args->grouping.lanes.length, inner = args->grouping.lanes.inner;
    if (inner == 1 && length >= (type_is_float(TAG) ? 2 * ROW_PAIRS : 16)) {
        for (int64_t k = 0; k < run->count; k++)
            TYPED(sum_row)(args, grid, run->state + k, data + k * length, valid ? valid + k * length : NULL);
        return;
    }
    for (int64_t k = 0; k < run->count; k += SIDE_BY_SIDE) {
        int64_t width = min64(SIDE_BY_SIDE, run->count - k), at = inner == 1 ? k * length : k;
        const uint8_t *own_valid = valid ? valid + at : NULL;
        if (inner == 1)
            TYPED(sum_lanes)(args, grid, run->state + k, data + at, own_valid, 1, width, length);
        else
            TYPED(sum_lanes)(args, grid, run->state + k, data + at, own_valid, inner, width, 1);
    }
}

static void TYPED(sum_run)(const SumArgs *args, Grid *grid, const Run *run) {
    if (args->in.valid)
        TYPED(sum_run_with)(args, grid, run, args->in.valid + run->offset);
    else
        TYPED(sum_run_with)(args, grid, run, NULL);
}

#else

#include "kernels/cpu/pairs.h"
#include "kernels/cpu/runs.h"

enum { SIDE_BY_SIDE = 256, ROW_PAIRS = 64, ROWS_AT_ONCE = 4 };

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
    static void (*const sum_run[])(const SumArgs *, Grid *, const Run *) = BY_TYPE(sum_run);
    if (args->grouping.ids || args->renamed) {
        CPU(scatter_sum)(args);
        return;
    }
    CPU(chain_write)(&args->chain);
    Grid grid = {0};
    for (Run run = {0}; run_next(&args->grouping.lanes, args->shared, &run);)
        sum_run[args->in.type](args, &grid, &run);
}

void CPU(sum_finalize)(const FinalizeArgs *args) {
    const Planes *state = &args->state;
    int64_t count = args->count, first = finalized_entry(args, 0);
    if (args->type != TYPE_F64 && !state->plane[SUM_HIGH] && state->plane[SUM_COUNT] && !args->run) {
        memcpy(args->value, (const int64_t *)state->plane[SUM_LOW] + first, (size_t)count * 8);
        if (args->companion)
            memcpy(args->companion, (const int64_t *)state->plane[SUM_COUNT] + first, (size_t)count * 8);
        return;
    }
    if (!type_is_float(args->in_type) || !state->plane[SUM_COUNT] || args->run) {
        for (int64_t k = 0; k < count; k++)
            sum_finalize_entry(args, k);
        return;
    }
    const double *high = (const double *)state->plane[SUM_HIGH] + first,
                 *low = (const double *)state->plane[SUM_LOW] + first;
    const int64_t *counts = (const int64_t *)state->plane[SUM_COUNT] + first;
    const uint32_t *spilled = (const uint32_t *)state->plane[SUM_SPILLED] + first;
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

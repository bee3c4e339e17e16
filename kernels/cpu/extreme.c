#ifdef T

ALWAYS_INLINE void TYPED(offer)(T x, int64_t at, T *best, int64_t *index) {
    if (REPLACES(x, at, *best, *index)) {
        *best = x;
        *index = at;
    }
}

// Finds the maximum first, and looks for its position only if it can change the state.
ALWAYS_INLINE void TYPED(best_of_row)(const ExtremeArgs *args, const T *data, const uint8_t *valid, T *best,
                                      int64_t *index) {
    enum { STRETCH = 16384 / sizeof(T) };
    BITS flip = TYPED(flip_bits)(args->flip);
    for (int64_t first = 0, length = args->grouping.lanes.length; first < length; first += STRETCH) {
        int64_t end = min64(length, first + STRETCH);
        const uint8_t *own_valid = valid ? valid + first : NULL;
        T top = flip ? TYPED(greatest)(data + first, own_valid, end - first, TYPED(flip_bits)(true))
                     : TYPED(greatest)(data + first, own_valid, end - first, 0);
        if (top < *best || !REPLACES(top, index_at(&args->grouping.lanes.along, first), *best, *index))
            continue;
        int64_t at = first;
        while (at < end && !(TYPED(flipped)(data[at], flip) == top && (!valid || valid[at])))
            at++;
        if (at < end)
            TYPED(offer)(top, index_at(&args->grouping.lanes.along, at), best, index);
    }
}

ALWAYS_INLINE void TYPED(best_of_short_rows)(const ExtremeArgs *args, const T *data, const uint8_t *valid,
                                             int64_t count, T *restrict best, int64_t *restrict index) {
    BITS flip = TYPED(flip_bits)(args->flip);
    for (int64_t l = 0, length = args->grouping.lanes.length; l < length; l++) {
        int64_t at = index_at(&args->grouping.lanes.along, l);
        for (int64_t k = 0; k < count; k++) {
            T x = TYPED(flipped)(data[k * length + l], flip), old = best[k];
            int64_t old_at = index[k];
            bool wins = (valid ? valid[k * length + l] : 1) & REPLACES(x, at, old, old_at);
            best[k] = wins ? x : old;
            index[k] = wins ? at : old_at;
        }
    }
}

// One position of `count` adjacent lanes. Once the state has warmed up few elements reach it. The
// indices are then out of the cache, so they are read only where there is a tie.
ALWAYS_INLINE void TYPED(best_across)(const T *data, const uint8_t *valid, int64_t count, BITS flip,
                                      int64_t at, T *restrict best, int64_t *restrict index) {
    enum { STRETCH = sizeof(T) == 1 ? 64 : 32 };
    int64_t first = 0;
    for (; first + STRETCH <= count; first += STRETCH) {
        BITS reached = 0, tied = 0;
        for (int64_t k = first; k < first + STRETCH; k++)
            reached += (valid ? valid[k] : 1) & (TYPED(flipped)(data[k], flip) >= best[k]);
        if (!reached)
            continue;
        for (int64_t k = first; k < first + STRETCH; k++)
            tied += TYPED(flipped)(data[k], flip) == best[k];
        for (int64_t k = first; reached <= 2 && !tied && k < first + STRETCH; k++)
            if ((valid ? valid[k] : 1) & (TYPED(flipped)(data[k], flip) > best[k]))
                best[k] = TYPED(flipped)(data[k], flip), index[k] = at;
        for (int64_t k = first; (reached > 2 || tied) && k < first + STRETCH; k++) {
            T x = TYPED(flipped)(data[k], flip), old = best[k];
            bool wins = (valid ? valid[k] : 1) & REPLACES(x, at, old, index[k]);
            best[k] = wins ? x : old;
            index[k] = wins ? at : index[k];
        }
    }
    for (int64_t k = first; k < count; k++)
        if (!valid || valid[k])
            TYPED(offer)(TYPED(flipped)(data[k], flip), at, best + k, index + k);
}

// Takes a few rows of `count` lanes, last first, into each lane's best so far and the number of its row.
ALWAYS_INLINE void TYPED(take_rows)(const T *restrict data, const uint8_t *restrict valid, int64_t inner,
                                    int64_t count, BITS flip, BITS number, int rows, T *restrict top,
                                    BITS *restrict row) {
    for (int64_t k = 0; k < count; k++) {
        T best = top[k];
        BITS at = row[k];
#pragma GCC unroll 4
        for (int r = rows - 1; r >= 0; r--) {
            T x = TYPED(flipped)(data[r * inner + k], flip);
            bool wins = (valid ? valid[r * inner + k] : 1) & (x >= best);
            best = wins ? x : best;
            at = wins ? (BITS)(number + r) : at;
        }
        top[k] = best, row[k] = at;
    }
}

// Many positions of adjacent lanes: finds their best on its own, with indices as narrow as the data,
// and then meets the state once.
ALWAYS_INLINE void TYPED(best_down)(const ExtremeArgs *args, const Run *run, const uint8_t *valid,
                                    int64_t first, int64_t end) {
    enum { ROWS = 4 };
    const T *data = (const T *)args->in.data + run->offset;
    const BITS flip = TYPED(flip_bits)(args->flip), none = (BITS)-1;
    int64_t count = run->count, inner = args->grouping.lanes.inner;
    T top[PAGE_LANES];
    BITS row[PAGE_LANES];
    for (int64_t k = 0; k < count; k++)
        top[k] = LOWEST, row[k] = none;
    // Backwards, so that of equal elements the first is kept.
    for (int64_t l = end; l > first;) {
        bool has_several = l - first >= ROWS;
        l -= has_several ? ROWS : 1;
        const uint8_t *own_valid = valid ? valid + l * inner : NULL;
        BITS number = (BITS)(l - first);
        if (has_several)
            TYPED(take_rows)(data + l * inner, own_valid, inner, count, flip, number, ROWS, top, row);
        else
            TYPED(take_rows)(data + l * inner, own_valid, inner, count, flip, number, 1, top, row);
    }
    if (args->shared)
        page_lock(run->state);
    T *best = (T *)args->best + run->state;
    int64_t *index = args->index + run->state;
    for (int64_t k = 0; k < count; k++)
        if (top[k] >= best[k] && row[k] != none)
            TYPED(offer)
    (top[k], index_at(&args->grouping.lanes.along, first + (int64_t)row[k]), best + k, index + k);
    if (args->shared)
        page_unlock(run->state);
}

ALWAYS_INLINE void TYPED(best_of_lanes)(const ExtremeArgs *args, const Run *run, const uint8_t *valid) {
    enum { MOST_ROWS = sizeof(T) == 1 ? 255 : 65535 };
    const T *data = (const T *)args->in.data + run->offset;
    T *best = (T *)args->best + run->state;
    int64_t *index = args->index + run->state, length = args->grouping.lanes.length,
            inner = args->grouping.lanes.inner;
    if (goes_down(&args->grouping.lanes)) {
        for (int64_t first = 0; first < length; first += MOST_ROWS)
            TYPED(best_down)(args, run, valid, first, min64(length, first + MOST_ROWS));
    } else if (inner == 1 && length < 32) {
        TYPED(best_of_short_rows)(args, data, valid, run->count, best, index);
    } else if (inner == 1) {
        for (int64_t k = 0; k < run->count; k++) {
            TYPED(best_of_row)
            (args, data + k * length, valid ? valid + k * length : NULL, best + k, index + k);
        }
    } else {
        for (int64_t l = 0; l < length; l++) {
            TYPED(best_across)
            (data + l * inner, valid ? valid + l * inner : NULL, run->count, TYPED(flip_bits)(args->flip),
             index_at(&args->grouping.lanes.along, l), best, index);
        }
    }
}

static void TYPED(extreme_run)(const ExtremeArgs *args, const Run *run) {
    if (args->in.valid)
        TYPED(best_of_lanes)(args, run, args->in.valid + run->offset);
    else
        TYPED(best_of_lanes)(args, run, NULL);
}

ALWAYS_INLINE void TYPED(offer_element)(const ExtremeArgs *args, int64_t i, int64_t position, int64_t entry) {
    if (!TYPED(present)(args->in.data, args->in.valid, i))
        return;
    T x = TYPED(flipped)(((const T *)args->in.data)[i], TYPED(flip_bits)(args->flip)),
      *best = (T *)args->best + entry;
    if (args->shared)
        page_lock(entry);
    if (x >= *best)
        TYPED(offer)(x, index_at(&args->grouping.lanes.along, position), best, args->index + entry);
    if (args->shared)
        page_unlock(entry);
}

static void TYPED(scatter)(const ExtremeArgs *args) {
    EACH_GROUPED(&args->grouping, i, position, entry, TYPED(offer_element)(args, i, position, entry));
}

// Adding zero turns -0 into +0.
static void TYPED(finalize)(const FinalizeArgs *args) {
    const T *best = (const T *)args->state.plane[EXTREME_BEST] + finalized_entry(args, 0);
    const int64_t *index = (const int64_t *)args->state.plane[EXTREME_INDEX] + finalized_entry(args, 0);
    T *restrict values = args->value, fill = TYPED(from_scalar)(type_fill_value(TAG, args->variant));
    uint8_t *restrict valid = args->valid;
    BITS flip = TYPED(flip_bits)(args->variant);
    int64_t count = args->count;
    for (int64_t k = 0; k < count; k++) {
        T x = (T)(TYPED(flipped)(best[k], flip) + (T)0);
        values[k] = index[k] < 0 ? fill : x;
    }
    for (int64_t k = 0; valid && k < count; k++)
        valid[k] = index[k] >= 0;
    for (int64_t k = 0; args->companion && k < count; k++)
        args->companion[k] = index[k] < 0 ? index[k] : index[k] + index_at(&args->starts, k);
}

#else

#include "kernels/cpu/cpu.h"
#include "kernels/cpu/runs.h"

static bool goes_down(const Lanes *lanes) {
    return lanes->inner > 1 && lanes->length >= 8;
}

#define TEMPLATE "kernels/cpu/extreme.c"
#include "kernels/cpu/each_type.h"

void CPU(extreme)(const ExtremeArgs *args) {
    static void (*const extreme_run[])(const ExtremeArgs *, const Run *) = BY_TYPE(extreme_run);
    static void (*const scatter[])(const ExtremeArgs *) = BY_TYPE(scatter);
    if (args->grouping.ids) {
        scatter[args->in.type](args);
        return;
    }
    for (Run run = {0};
         run_next(&args->grouping.lanes, args->shared && !goes_down(&args->grouping.lanes), &run);)
        extreme_run[args->in.type](args, &run);
}

void CPU(extreme_finalize)(const FinalizeArgs *args) {
    static void (*const finalize[])(const FinalizeArgs *) = BY_TYPE(finalize);
    finalize[args->type](args);
}

#endif

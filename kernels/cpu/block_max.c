#ifdef T

ALWAYS_INLINE T TYPED(greater)(T a, T b) {
    return a > b ? a : b;
}

static void TYPED(take_row)(T *restrict row, const T *restrict other, int64_t count) {
    for (int64_t c = 0; c < count; c++)
        row[c] = TYPED(greater)(row[c], other[c]);
}

// Both arrays hold the elements of a block. The two directions need not wait for each other.
static void TYPED(scan_block)(T *restrict forward, T *restrict backward, int64_t rows, int64_t inner) {
    T ahead = LOWEST, behind = LOWEST;
    for (int64_t l = 0; inner == 1 && l < rows; l++) {
        forward[l] = ahead = TYPED(greater)(ahead, forward[l]);
        backward[rows - 1 - l] = behind = TYPED(greater)(behind, backward[rows - 1 - l]);
    }
    for (int64_t l = 1; inner > 1 && l < rows; l++) {
        TYPED(take_row)(forward + l * inner, forward + (l - 1) * inner, inner);
        TYPED(take_row)(backward + (rows - 1 - l) * inner, backward + (rows - l) * inner, inner);
    }
}

static void TYPED(maxima)(const BlockMaxArgs *args) {
    const Lanes *lanes = &args->part.lanes;
    const T *data = args->in.data;
    const uint8_t *valid = args->in.valid;
    T *restrict forward = args->forward, *restrict backward = args->backward;
    BITS flip = TYPED(flip_bits)(args->flip);
    int64_t count = lanes_elements(lanes), old = rows_of_old_block(args), ready = 0;
    for (int64_t outer = 0, at = 0; outer < lanes->outer; outer++)
        for (int64_t row = 0, rows; row < lanes->length; row += rows, at += rows * lanes->inner) {
            rows = row == 0 && old ? old : min64(args->window, lanes->length - row);
            int64_t end = at + rows * lanes->inner;
            for (end = end > ready ? min64(end + BLOCK, count) : ready; ready < end; ready++)
                forward[ready] = backward[ready] = TYPED(contender)(data, valid, ready, flip);
            TYPED(scan_block)(forward + at, backward + at, rows, lanes->inner);
        }
}

static void TYPED(advance)(const BlockMaxArgs *args) {
    const Lanes *lanes = &args->part.lanes;
    int64_t phase = lanes->along.base % args->window, old = rows_of_old_block(args), width = args->part.width;
    for (Run run = {0}; run_next(lanes, false, &run);) {
        T *carry = (T *)args->carry + run.state, *before = (T *)args->before + run.offset;
        const T *later = (const T *)args->backward + run.offset;
        size_t size_bytes = (size_t)run.count * sizeof(T);
        memcpy(before, carry, size_bytes);
        memcpy(carry, (const T *)args->forward + (lanes->length - 1) * lanes->inner + run.offset, size_bytes);
        if (old == lanes->length)
            TYPED(take_row)(carry, before, run.count);
        for (int64_t slot = phase - 1; phase + old == args->window && slot >= 0; slot--) {
            T *row = (T *)args->ring + slot * width + run.state;
            TYPED(take_row)(row, later, run.count);
            later = row;
        }
    }
}

// Adding zero turns -0 into +0.
static void TYPED(extreme)(const BlockMaxArgs *args) {
    const Lanes *lanes = &args->part.lanes;
    T *restrict forward = args->forward, *restrict values = args->values;
    const T *delayed = args->delayed, *before = args->before;
    const uint8_t *valid = args->valid;
    BITS flip = TYPED(flip_bits)(args->flip);
    T fill = TYPED(from_scalar)(type_fill_value(TAG, args->flip));
    int64_t old = rows_of_old_block(args), inner = lanes->inner;
    for (int64_t row = 0; inner == 1 && row < old; row++)
        forward[row] = TYPED(greater)(forward[row], *before);
    for (int64_t row = 0; inner > 1 && row < old; row++)
        TYPED(take_row)(forward + row * inner, before, inner);
    for (int64_t i = 0, count = lanes_elements(lanes); i < count; i++) {
        T best = (T)(TYPED(flipped)(TYPED(greater)(forward[i], delayed[i]), flip) + (T)0);
        values[i] = valid[i] ? best : fill;
    }
}

#else

#include "kernels/cpu/cpu.h"
#include "kernels/cpu/runs.h"

#define TEMPLATE "kernels/cpu/block_max.c"
#include "kernels/cpu/each_type.h"

void CPU(block_maxima)(const BlockMaxArgs *args) {
    static void (*const maxima[])(const BlockMaxArgs *) = BY_TYPE(maxima);
    maxima[args->in.type](args);
}

void CPU(block_advance)(const BlockMaxArgs *args) {
    static void (*const advance[])(const BlockMaxArgs *) = BY_TYPE(advance);
    advance[args->in.type](args);
}

void CPU(window_extreme)(const BlockMaxArgs *args) {
    static void (*const extreme[])(const BlockMaxArgs *) = BY_TYPE(extreme);
    extreme[args->in.type](args);
}

#endif

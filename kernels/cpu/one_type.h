// One step of each_type.h: the helpers that every template has, then the template itself.

ALWAYS_INLINE T TYPED(from_scalar)(Scalar x) {
    return type_is_float(TAG) ? (T)scalar_to_real(x) : (T)x.i;
}

ALWAYS_INLINE bool TYPED(present)(const T *data, const uint8_t *valid, int64_t i) {
    // NOLINTNEXTLINE(misc-redundant-expression,clang-diagnostic-tautological-compare): false for NaN
    return (valid ? valid[i] : 1) & (data[i] == data[i]);
}

ALWAYS_INLINE BITS TYPED(key)(T x) {
    return (BITS)key_of(TAG, type_is_float(TAG) ? scalar_real((double)x) : scalar_int((int64_t)x));
}

// What to XOR an element with to flip it (see kernels/extreme.h), and the XOR itself.
ALWAYS_INLINE BITS TYPED(flip_bits)(bool flip) {
    return !flip ? 0 : type_is_float(TAG) ? (BITS)((BITS)1 << (8 * sizeof(T) - 1)) : (BITS)-1;
}

ALWAYS_INLINE T TYPED(flipped)(T x, BITS flip) {
    union {
        T value;
        BITS bits;
    } both = {x};
    both.bits ^= flip;
    return both.value;
}

// The flipped element, or the lowest value where it is not present.
ALWAYS_INLINE T TYPED(contender)(const T *data, const uint8_t *valid, int64_t i, BITS flip) {
    T x = TYPED(flipped)(data[i], flip);
    return TYPED(present)(data, valid, i) ? x : LOWEST;
}

// The greatest contender among `count` elements. Compilers do not vectorise a running maximum of
// floats, but they do a row of independent ones, which also need not wait for each other.
ALWAYS_INLINE T TYPED(greatest)(const T *data, const uint8_t *valid, int64_t count, BITS flip) {
    enum { WIDTH = 256 / sizeof(T) };
    T best = LOWEST;
    int64_t i = 0;
    if (count >= WIDTH) {
        T row[WIDTH];
        for (int j = 0; j < WIDTH; j++)
            row[j] = LOWEST;
        for (; i + WIDTH <= count; i += WIDTH)
            for (int j = 0; j < WIDTH; j++) {
                T x = TYPED(flipped)(data[i + j], flip);
                x = !valid || valid[i + j] ? x : LOWEST;
                row[j] = x > row[j] ? x : row[j];
            }
        for (int j = 0; j < WIDTH; j++)
            best = row[j] > best ? row[j] : best;
    }
    for (; i < count; i++) {
        T x = TYPED(contender)(data, valid, i, flip);
        best = x > best ? x : best;
    }
    return best;
}

#include TEMPLATE // NOLINT(bugprone-suspicious-include)

#undef T
#undef TAG
#undef BITS
#undef LOWEST

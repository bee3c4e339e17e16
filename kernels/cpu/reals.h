// Conversions to and from float64 that the compiler does not vectorise well on its own.
#pragma once

#include "kernels/cpu/cpu.h"
#include "kernels/math/twofold.h"

#ifdef __AVX2__
#include <immintrin.h>
#endif

#ifdef __AVX512F__
enum { REALS = 8 };
#elif defined __AVX2__
enum { REALS = 4 };
#else
enum { REALS = 2 };
#endif

typedef double Reals __attribute__((vector_size(8 * REALS)));

// From element `i` on. Each of these types takes one or two instructions.
ALWAYS_INLINE Reals reals_at(ElemType type, const void *data, int64_t i) {
    const void *at = (const char *)data + i * type_size(type);
    Reals x = {0};
#ifdef __AVX512F__
    if (type == TYPE_F32)
        return _mm512_cvtps_pd(_mm256_loadu_ps(at));
    if (type == TYPE_U16)
        return _mm512_cvtepi32_pd(_mm256_cvtepu16_epi32(_mm_loadu_si128(at)));
    if (type == TYPE_I32)
        return _mm512_cvtepi32_pd(_mm256_loadu_si256(at));
#elif defined __AVX2__
    if (type == TYPE_F32)
        return _mm256_cvtps_pd(_mm_loadu_ps(at));
    if (type == TYPE_U16)
        return _mm256_cvtepi32_pd(_mm_cvtepu16_epi32(_mm_loadl_epi64(at)));
    if (type == TYPE_I32)
        return _mm256_cvtepi32_pd(_mm_loadu_si128(at));
#endif
    if (type == TYPE_F64)
        memcpy(&x, at, sizeof x);
    for (int k = 0; type != TYPE_F64 && k < REALS; k++)
        x[k] = scalar_to_real(scalar_load(type, at, k));
    return x;
}

// Casts that vectorise without AVX-512 too, in two halves. A real must be whole, and fit int64.
ALWAYS_INLINE double real_of_word(int64_t x) {
#if defined __AVX2__ && !defined __AVX512DQ__
    uint64_t biased = (uint64_t)x ^ (uint64_t)1 << 63;
    return (real_of_bits(real_to_bits(0x1p84) | biased >> 32) - (0x1p84 + 0x1p63 + 0x1p52)) +
           real_of_bits(real_to_bits(0x1p52) | (biased & UINT32_MAX));
#else
    return (double)x;
#endif
}

ALWAYS_INLINE int64_t word_of_real(double x) {
#if defined __AVX2__ && !defined __AVX512DQ__
    double high = x + 0x1.8p84, low = x - (high - 0x1.8p84) + 0x1.8p52;
    return (int64_t)((real_to_bits(high) << 32) + real_to_bits(low) - real_to_bits(0x1.8p52));
#else
    return (int64_t)x;
#endif
}

// The widest vector of doubles, for the loops that the compiler does not vectorise well on its own.
#pragma once

#include "kernels/cpu/cpu.h"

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

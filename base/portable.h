// Annotations for headers that both the C compiler and nvcc read.
#pragma once

#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Marks a per-element rule that is compiled for the CPU and for the GPU.
#ifdef __CUDACC__
#define RULE static inline __host__ __device__
#else
#define RULE static inline __attribute__((unused))
#endif

#ifdef __cplusplus
#define BEGIN_C extern "C" {
#define END_C }
#else
#define BEGIN_C
#define END_C
#endif

#define MUST_USE __attribute__((warn_unused_result))
#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

#define KIB ((int64_t)1 << 10)
#define MIB ((int64_t)1 << 20)
#define GIB ((int64_t)1 << 30)

__extension__ typedef __int128 int128;
__extension__ typedef unsigned __int128 uint128;

RULE int64_t min64(int64_t a, int64_t b) {
    return a < b ? a : b;
}
RULE int64_t max64(int64_t a, int64_t b) {
    return a > b ? a : b;
}
RULE int64_t clamp64(int64_t x, int64_t low, int64_t high) {
    return max64(low, min64(x, high));
}

// For a >= 0 and b > 0.
RULE int64_t ceil_div(int64_t a, int64_t b) {
    return a / b + (a % b != 0);
}
RULE int64_t round_up(int64_t a, int64_t b) {
    return ceil_div(a, b) * b;
}

// Size arithmetic that sticks at INT64_MAX, so that an absurd size is refused instead of wrapping.
RULE int64_t size_mul(int64_t a, int64_t b) {
    return b > 0 && a > INT64_MAX / b ? INT64_MAX : a * b;
}
RULE int64_t size_add(int64_t a, int64_t b) {
    return a > INT64_MAX - b ? INT64_MAX : a + b;
}

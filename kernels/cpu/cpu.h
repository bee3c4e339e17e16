// The kernels in this folder are compiled once for each instruction set, with SIMD_NAME set to it.
// They are plain loops, written so that the compiler vectorises them.
#pragma once

#include "kernels/kernels.h"

#define GLUE_(a, b) a##_##b
#define GLUE(a, b) GLUE_(a, b)

typedef void (*CpuKernel)(const void *args);
extern const CpuKernel cpu_kernels_baseline[N_KERNELS], cpu_kernels_avx2[N_KERNELS],
    cpu_kernels_avx512[N_KERNELS];

#ifdef SIMD_NAME
#define CPU(name) GLUE(cpu_##name, SIMD_NAME)
#define DECLARE_KERNEL(name, Args) void CPU(name)(const Args *args);
EACH_KERNEL(DECLARE_KERNEL)
#undef DECLARE_KERNEL
// Writes `count` elements of an integer operand as 64 bits.
void CPU(widen)(const Operand *operand, int64_t count, int64_t *out);
#endif

#define ALWAYS_INLINE static inline __attribute__((always_inline, unused))

// NOLINTNEXTLINE(readability-non-const-parameter): the builtin writes through it
ALWAYS_INLINE void add_to_count(int64_t *count, int64_t x, bool atomically) {
    if (atomically)
        __atomic_fetch_add(count, x, __ATOMIC_RELAXED);
    else
        *count += x;
}

// Elements that a kernel takes at a time when it needs temporaries; they stay in the L1 cache.
enum { BLOCK = 512 };

// A table of a template's instances, indexed by ElemType: see each_type.h.
#define TYPED(name) GLUE(name, T)
#define BY_TYPE(name)                                                                                        \
    {                                                                                                        \
        name##_int8_t, name##_int16_t, name##_int32_t, name##_int64_t, name##_uint8_t, name##_uint16_t,      \
            name##_uint32_t, name##_uint64_t, name##_float, name##_double                                    \
    }

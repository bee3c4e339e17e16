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
// The part of CPU(sum) for ids.
void CPU(scatter_sum)(const SumArgs *args);
// Computes a chain's float64 values from element `first` on, and takes those that are NaN from its count.
void CPU(chain_values)(const Chain *chain, int64_t first, int64_t count, double *out);
// Does nothing where there is no chain.
void CPU(chain_write)(const Chain *chain);
// Writes `count` elements of an integer operand as 64 bits.
void CPU(widen)(const Operand *operand, int64_t count, int64_t *out);
// A math function of at most BLOCK elements. `out` may be an operand.
void CPU(math)(MapOp op, const double *a, const double *b, int64_t count, double *out);
#endif

#define ALWAYS_INLINE static inline __attribute__((always_inline, unused))

// NOLINTNEXTLINE(readability-non-const-parameter): the builtin writes through it
ALWAYS_INLINE void add_to_count(int64_t *count, int64_t x, bool atomically) {
    if (atomically)
        __atomic_fetch_add(count, x, __ATOMIC_RELAXED);
    else
        *count += x;
}

// Does `body` for each element of a tile that has an entry, with its index, its position in its lane and that
// entry. NOLINTBEGIN(bugprone-macro-parentheses): these are names to declare
#define EACH_GROUPED(grouping, i, position, entry, body)                                                     \
    do {                                                                                                     \
        const Lanes *lanes_ = &(grouping)->lanes;                                                            \
        for (int64_t outer_ = 0, i = 0; outer_ < lanes_->outer; outer_++) {                                  \
            int64_t first_ = index_at(&lanes_->kept, outer_ * lanes_->inner);                                \
            for (int64_t position = 0; position < lanes_->length; position++)                                \
                for (int64_t inner_ = 0; inner_ < lanes_->inner; inner_++, i++) {                            \
                    int64_t id_ =                                                                            \
                        (grouping)->ids ? (grouping)->ids[(grouping)->by_position ? position : i] : 0;       \
                    int64_t entry =                                                                          \
                        (inner_ ? index_at(&lanes_->kept, outer_ * lanes_->inner + inner_) : first_) +       \
                        id_ * (grouping)->id_stride;                                                         \
                    if (id_ != NO_GROUP)                                                                     \
                        body;                                                                                \
                }                                                                                            \
        }                                                                                                    \
    } while (0)

// Does `body` for each of `count` flags that is 1, which pays where few are. Zeros must follow them up to a
// multiple of 8.
#define EACH_FLAG(flags, count, i, body)                                                                     \
    do {                                                                                                     \
        for (int64_t first_ = 0; first_ < (count); first_ += 8) {                                            \
            uint64_t word_;                                                                                  \
            for (memcpy(&word_, (flags) + first_, 8); word_; word_ &= word_ - 1) {                           \
                int64_t i = first_ + __builtin_ctzll(word_) / 8;                                             \
                body;                                                                                        \
            }                                                                                                \
        }                                                                                                    \
    } while (0)
// NOLINTEND(bugprone-macro-parentheses)

// Elements that a kernel takes at a time when it needs temporaries; they stay in the L1 cache.
enum { BLOCK = 512 };

// A table of a template's instances, indexed by ElemType: see each_type.h.
#define TYPED(name) GLUE(name, T)
#define BY_TYPE(name)                                                                                        \
    {                                                                                                        \
        name##_int8_t, name##_int16_t, name##_int32_t, name##_int64_t, name##_uint8_t, name##_uint16_t,      \
            name##_uint32_t, name##_uint64_t, name##_float, name##_double                                    \
    }

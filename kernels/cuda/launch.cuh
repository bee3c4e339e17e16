// What a kernel's launcher is given, and helpers that all launchers share.
#pragma once

#include <cuda_runtime.h>

#include <type_traits>

#include "kernels/kernels.h"

struct Launch {
    cudaStream_t stream;
    int multiprocessors;
    int shared_bytes; // the most that one block may ask for
    char *scratch;
    size_t scratch_bytes;

    // Makes `scratch` this large. Its contents last until the launcher returns.
    cudaError_t reserve(size_t size_bytes);
};

#define DECLARE_LAUNCHER(name, Args) cudaError_t launch_##name(Launch &launch, const Args &args);
EACH_KERNEL(DECLARE_LAUNCHER)
#undef DECLARE_LAUNCHER

#define CUDA_TRY(call)                                                                                       \
    do {                                                                                                     \
        cudaError_t error_ = (call);                                                                         \
        if (error_ != cudaSuccess)                                                                           \
            return error_;                                                                                   \
    } while (0)

#define TEXT_(x) #x
#define TEXT(x) TEXT_(x)

// Arguments are read in place, instead of each thread taking a copy.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 700
#define IN_PLACE __grid_constant__
#else
#define IN_PLACE
#endif

constexpr int THREADS = 256, WARP = 32;
constexpr unsigned WHOLE_WARP = 0xFFFFFFFFU;

// Blocks for a kernel whose threads stride over `items`.
inline unsigned blocks_for(const Launch &launch, int64_t items) {
    return (unsigned)clamp64(ceil_div(items, THREADS), 1, 16 * (int64_t)launch.multiprocessors);
}

__device__ inline int64_t thread_index() {
    return (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
}
__device__ inline int64_t thread_count() {
    return (int64_t)gridDim.x * blockDim.x;
}

__device__ inline void atomic_add(int64_t *total, int64_t x) {
    atomicAdd((unsigned long long *)total, (unsigned long long)x);
}

// Calls body(T{}) with the C type of `type`, then reports whether its launches were accepted.
template <class Body>
cudaError_t with_type(ElemType type, Body body) {
    switch (type) {
#define CASE(tag, T)                                                                                         \
    case tag: body(T{}); break;
        EACH_TYPE(CASE)
#undef CASE
    default: return cudaErrorInvalidValue;
    }
    return cudaGetLastError();
}

// The same with an unsigned integer of a size, for kernels that only move bits.
template <class Body>
cudaError_t with_size(int size_bytes, Body body) {
    switch (size_bytes) {
    case 1: body(uint8_t{}); break;
    case 2: body(uint16_t{}); break;
    case 4: body(uint32_t{}); break;
    default: body(uint64_t{});
    }
    return cudaGetLastError();
}

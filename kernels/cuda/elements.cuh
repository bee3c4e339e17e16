// Reading a column's elements, 16 bytes at a time.
#pragma once

#include <cuda/std/limits>

#include "kernels/cuda/launch.cuh"

template <class T>
constexpr bool is_float = std::is_floating_point<T>::value;

template <class T>
constexpr ElemType tag_of = (ElemType)(is_float<T> ? TYPE_F32 + sizeof(T) / 8
                                                   : (std::is_signed<T>::value ? TYPE_I8 : TYPE_U8) +
                                                         (sizeof(T) == 8 ? 3 : sizeof(T) / 2));

template <class T>
__host__ __device__ T from_scalar(Scalar x) {
    return is_float<T> ? (T)scalar_to_real(x) : (T)x.i;
}

template <class T>
__device__ Scalar to_scalar(T x) {
    return is_float<T>             ? scalar_real((double)x)
           : tag_of<T> == TYPE_U64 ? scalar_uint((uint64_t)x)
                                   : scalar_int((int64_t)x);
}

template <class T>
__device__ T lowest() {
    return is_float<T> ? (T)-cuda::std::numeric_limits<T>::infinity()
                       : cuda::std::numeric_limits<T>::lowest();
}

// See kernels/extreme.h.
template <class T>
__device__ T flipped(T x, bool flip) {
    if constexpr (is_float<T>)
        return x * (flip ? (T)-1 : (T)1);
    else
        return (T)(x ^ (flip ? (T)-1 : (T)0));
}

// Passes over a NaN.
template <class T>
__device__ T greater_of(T a, T b) {
    if constexpr (is_float<T>)
        return fmax(a, b);
    else
        return a > b ? a : b;
}

template <class T>
__device__ bool is_present(const Column &in, int64_t i, T x) {
    return (!in.valid || in.valid[i]) && x == x;
}

template <class T, int N>
struct alignas(sizeof(T) * N) Pack {
    T item[N];
};

template <class T>
constexpr int pack_length = 16 / sizeof(T);

// Visits `Ahead` packs, `step` elements apart. All loads are started before the first is used, which is what
// fills the memory bus.
template <class T, bool Masked, int Ahead, class Visit>
__device__ void visit_ahead(const Column &in, int64_t first, int64_t step, Visit &visit) {
    constexpr int N = pack_length<T>;
    Pack<T, N> x[Ahead];
    Pack<uint8_t, N> valid[Ahead];
#pragma unroll
    for (int k = 0; k < Ahead; k++) {
        x[k] = *(const Pack<T, N> *)((const T *)in.data + first + k * step);
        if (Masked)
            valid[k] = *(const Pack<uint8_t, N> *)(in.valid + first + k * step);
    }
#pragma unroll
    for (int k = 0; k < Ahead; k++)
#pragma unroll
        for (int j = 0; j < N; j++)
            visit(first + k * step + j, x[k].item[j],
                  (!Masked || valid[k].item[j]) && x[k].item[j] == x[k].item[j]);
}

// Thread `member` of a team of `members` calls visit(i, x, present) for its share of [first, end).
template <class T, bool Masked, class Visit>
__device__ void visit_packs(const Column &in, int64_t first, int64_t end, int64_t member, int64_t members,
                            Visit &visit) {
    constexpr int N = pack_length<T>, AHEAD = sizeof(T) == 1 ? 2 : 4;
    const T *data = (const T *)in.data;
    int64_t body = min64((first + N - 1) / N * N, end), tail = max64(body, end / N * N);
    for (int64_t k = member; k < body - first + end - tail; k += members) {
        int64_t i = k < body - first ? first + k : tail + k - (body - first);
        visit(i, data[i], is_present(in, i, data[i]));
    }
    int64_t i = body + member * N, step = members * N;
#pragma unroll 1
    for (; i + (AHEAD - 1) * step < tail; i += AHEAD * step)
        visit_ahead<T, Masked, AHEAD>(in, i, step, visit);
#pragma unroll 1
    for (; i < tail; i += step)
        visit_ahead<T, Masked, 1>(in, i, step, visit);
}

template <class T, class Visit>
__device__ void visit_range(const Column &in, int64_t first, int64_t end, int64_t member, int64_t members,
                            Visit visit) {
    if (in.valid)
        visit_packs<T, true>(in, first, end, member, members, visit);
    else
        visit_packs<T, false>(in, first, end, member, members, visit);
}

template <class T>
__device__ T shuffle(T x, int from_lane) {
    if constexpr (sizeof(T) < 4)
        return (T)__shfl_sync(WHOLE_WARP, (int)x, from_lane);
    else
        return __shfl_sync(WHOLE_WARP, x, from_lane);
}

// Every lane of the warp gets the result.
template <class T, class Combine>
__device__ T warp_reduce(T x, Combine combine) {
    for (int distance = WARP / 2; distance; distance /= 2)
        x = combine(x, shuffle(x, (int)(threadIdx.x % WARP) ^ distance));
    return x;
}

__device__ inline int64_t warp_sum(int64_t x) {
    return warp_reduce(x, [](int64_t a, int64_t b) { return a + b; });
}

// Every thread of the block gets the result. The block is a whole number of warps.
template <class T, class Combine>
__device__ T block_reduce(T x, Combine combine) {
    __shared__ T of_warp[WARP];
    x = warp_reduce(x, combine);
    __syncthreads();
    if (threadIdx.x % WARP == 0)
        of_warp[threadIdx.x / WARP] = x;
    __syncthreads();
    x = of_warp[0];
    for (unsigned w = 1; w < blockDim.x / WARP; w++)
        x = combine(x, of_warp[w]);
    return x;
}

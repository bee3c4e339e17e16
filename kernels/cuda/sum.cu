#include "kernels/cuda/parts.cuh"

// A thread adds its elements up in limbs of its own, then adds the non-zero ones to the state.
template <class T>
static __global__ void sum_parts(const IN_PLACE SumArgs args, Parts parts) {
    constexpr bool narrow = !is_float<T> && sizeof(T) <= 4;
    // An addend of a float may start below its first limb, with a piece that is zero.
    constexpr int FIRST = sizeof(T) == 8 && is_float<T> ? 0 : is_float<T> ? 27 : UNIT_LIMB;
    constexpr int COUNT = narrow ? 1 : !is_float<T> ? 3 : sizeof(T) == 4 ? 12 : N_LIMBS;
    Part part;
    if (!own_part(args.lanes, parts, part))
        return;
    int64_t state = index_at(&args.lanes.kept, part.lane), limbs[COUNT] = {};
    visit_part<T>(args.in, args.lanes, parts, part, [&](int64_t, T x, bool present) {
        if constexpr (narrow) {
            limbs[0] += present ? x : 0;
        } else if (present && x != 0) {
            Addend addend = addend_of(to_scalar(x));
            if (addend.first >= N_LIMBS)
                atomic_add(args.sums.plane[addend.first] + state, 1);
            else
                for (int k = 0; k < 3; k++)
                    limbs[addend.first - FIRST + k] += addend.piece[k];
        }
    });
    for (int k = 0; k < COUNT; k++) {
        if (!args.sums.plane[FIRST + k])
            continue;
        int64_t total = parts.by_warp ? warp_sum(limbs[k]) : limbs[k];
        if (leads_part(parts) && total)
            atomic_add(args.sums.plane[FIRST + k] + state, total);
    }
}

cudaError_t launch_sum(Launch &launch, const SumArgs &args) {
    Parts parts = cut_lanes(launch, args.lanes, type_size(args.in.type));
    return with_type(args.in.type, [&](auto zero) {
        sum_parts<decltype(zero)><<<parts.blocks(), THREADS, 0, launch.stream>>>(args, parts);
    });
}

static __global__ void survey(SumSurveyArgs args) {
    __shared__ int reached[N_SUM_PLANES];
    if (threadIdx.x < N_SUM_PLANES)
        reached[threadIdx.x] = 0;
    __syncthreads();
    for (int64_t i = thread_index(); i < args.count; i += thread_count()) {
        Scalar x = scalar_load(args.in.type, args.in.data, i);
        if (scalar_is_missing(x) || (args.in.valid && !args.in.valid[i]))
            continue;
        Addend addend = addend_of(x);
        for (int k = 0; k < 3; k++)
            if (addend.piece[k])
                atomicOr(&reached[addend.first + k], 1);
    }
    __syncthreads();
    if (threadIdx.x < N_SUM_PLANES && reached[threadIdx.x])
        args.reached[threadIdx.x] = 1;
}

cudaError_t launch_sum_survey(Launch &launch, const SumSurveyArgs &args) {
    CUDA_TRY(cudaMemsetAsync(args.reached, 0, N_SUM_PLANES, launch.stream));
    survey<<<blocks_for(launch, args.count), THREADS, 0, launch.stream>>>(args);
    return cudaGetLastError();
}

static __global__ void move_carries(const IN_PLACE SumCarryArgs args) {
    int64_t *const *plane = args.sums.plane;
    for (int64_t i = thread_index(); i < args.count; i += thread_count())
        for (int k = 0; k + 1 < N_LIMBS; k++)
            if (plane[k] && plane[k + 1]) {
                plane[k + 1][i] += plane[k][i] >> 32;
                plane[k][i] &= UINT32_MAX;
            }
}

cudaError_t launch_sum_carry(Launch &launch, const SumCarryArgs &args) {
    move_carries<<<blocks_for(launch, args.count), THREADS, 0, launch.stream>>>(args);
    return cudaGetLastError();
}

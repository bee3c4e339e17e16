#include "kernels/cuda/chain.cuh"
#include "kernels/cuda/segments.cuh"
#include "kernels/cuda/table_sum.cuh"

// Kept out of line: the loop that calls it is unrolled, and seldom needs it.
static __device__ __noinline__ void spill(const Planes &state, int64_t entry, double x, bool atomically) {
    sum_spill(&state, entry, x, atomically);
}

// A thread's own sum of floats.
struct RealSum {
    double high = 0, low = 0;

    __device__ void add(const Planes &state, int64_t entry, double x, bool atomically) {
        double rest = pair_add(&high, &low, x, false);
        if (rest != 0)
            spill(state, entry, rest, atomically);
    }

    // The warp's first thread gets them all.
    __device__ void gather_warp(const Planes &state, int64_t entry) {
        for (unsigned distance = WARP / 2; distance; distance /= 2) {
            double other_high = __shfl_down_sync(WHOLE_WARP, high, distance),
                   other_low = __shfl_down_sync(WHOLE_WARP, low, distance);
            if (threadIdx.x % WARP < distance) {
                add(state, entry, other_high, true);
                add(state, entry, other_low, true);
            }
        }
    }

    __device__ void commit(const Planes &state, int64_t entry, bool atomically) const {
        sum_add_real(&state, entry, high, atomically);
        if (low != 0)
            sum_add_real(&state, entry, low, atomically);
    }
};

// A segment has under 2^31 elements, so halves of 32 bits cannot overflow.
struct IntegerSum {
    int64_t high = 0, low = 0;

    template <class T>
    __device__ void add(const Planes &, int64_t, T x, bool) {
        if constexpr (sizeof(T) < 8)
            low += x;
        else
            low += (uint32_t)x, high += (int64_t)(x >> 32);
    }

    __device__ void gather_warp(const Planes &, int64_t) {
        high = warp_sum(high), low = warp_sum(low);
    }

    __device__ void commit(const Planes &state, int64_t entry, bool atomically) const {
        sum_add_integer(&state, entry, (int128)high * ((int128)1 << 32) + low, atomically);
    }
};

template <class T>
static __global__ void sum_segments(const IN_PLACE SumArgs args, Segments segments) {
    const Lanes &lanes = args.grouping.lanes;
    Segment segment;
    if (!own_segment(lanes, segments, segment))
        return;
    int64_t entry = index_at(&lanes.kept, segment.lane);
    bool atomically = segments.by_warp || segments.per_lane > 1;
    std::conditional_t<is_float<T>, RealSum, IntegerSum> sum;
    unsigned count = 0;
    visit_segment<T>(args.in, lanes, segments, segment, [&](int64_t, T x, bool present) {
        sum.add(args.state, entry, present ? x : (T)0, atomically);
        count += present;
    });
    int64_t total = segments.by_warp ? warp_sum(count) : count;
    if (segments.by_warp)
        sum.gather_warp(args.state, entry);
    if (!leads_segment(segments) || !total)
        return;
    sum.commit(args.state, entry, atomically);
    sum_add_count(&args.state, entry, total, atomically);
}

// Each column of the chain is a lane.
template <class T>
static __global__ void sum_chain(const IN_PLACE SumArgs args) {
    int64_t lane = thread_index();
    if (lane >= args.chain.columns)
        return;
    int64_t entry = index_at(&args.grouping.lanes.kept, lane);
    double *high = (double *)args.state.plane[SUM_HIGH] + entry,
           *low = (double *)args.state.plane[SUM_LOW] + entry;
    RealSum sum = {*high, *low};
    unsigned count = 0;
    visit_chain<T>(args.chain, lane, [&](int64_t, double x) {
        sum.add(args.state, entry, x == x ? x : 0, false);
        count += x == x;
    });
    *high = sum.high, *low = sum.low;
    sum_add_count(&args.state, entry, count, false);
    discount(args.chain, (unsigned)args.chain.rows - count);
}

// An atomic addition returns what was there, which is all that finding its error takes.
static __global__ void scatter(const IN_PLACE SumArgs args, int64_t count) {
    for (int64_t i = thread_index(); i < count; i += thread_count()) {
        int64_t entry = sum_entry(&args, i);
        Scalar x = scalar_load(args.in.type, args.in.data, i);
        if (entry != NO_GROUP && !scalar_is_missing(x) && (!args.in.valid || args.in.valid[i]))
            sum_add_element(&args.state, entry, x, true);
    }
}

cudaError_t launch_sum(Launch &launch, const SumArgs &args) {
    const Lanes &lanes = args.grouping.lanes;
    bool scatters = args.grouping.ids || args.renamed;
    if (sums_in_tables(launch, args))
        return launch_table_sum(launch, args);
    if (chain_fills_gpu(launch, args.chain) && !scatters && !args.in.valid && lanes.outer == 1 &&
        lanes.inner == args.chain.columns)
        return with_type(args.chain.type, [&](auto zero) {
            sum_chain<decltype(zero)>
                <<<(unsigned)ceil_div(lanes.inner, THREADS), THREADS, 0, launch.stream>>>(args);
        });
    if (args.chain.rows)
        CUDA_TRY(launch_chain(launch, args.chain));
    if (scatters) {
        int64_t count = lanes_elements(&lanes);
        scatter<<<blocks_for(launch, count), THREADS, 0, launch.stream>>>(args, count);
        return cudaGetLastError();
    }
    Segments segments = cut_lanes(launch, lanes, type_size(args.in.type));
    return with_type(args.in.type, [&](auto zero) {
        sum_segments<decltype(zero)><<<segments.blocks(), THREADS, 0, launch.stream>>>(args, segments);
    });
}

static __global__ void finalize(const IN_PLACE FinalizeArgs args) {
    for (int64_t k = thread_index(); k < args.count; k += thread_count())
        sum_finalize_entry(&args, k);
}

cudaError_t launch_sum_finalize(Launch &launch, const FinalizeArgs &args) {
    finalize<<<blocks_for(launch, args.count), THREADS, 0, launch.stream>>>(args);
    return cudaGetLastError();
}

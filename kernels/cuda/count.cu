#include <utility>

#include "kernels/cuda/segments.cuh"

template <class T, class Bits = std::make_unsigned_t<T>>
static __device__ Bits distance(T from, T to) {
    return (Bits)((Bits)to - (Bits)from);
}

// Without data, every element counts.
template <class T>
static __global__ void count_segments(const IN_PLACE CountArgs args, Column in, T low, T high,
                                      Segments segments) {
    Segment segment;
    if (!own_segment(args.grouping.lanes, segments, segment))
        return;
    unsigned count = 0;
    if (in.data)
        visit_segment<T>(in, args.grouping.lanes, segments, segment, [&](int64_t, T x, bool present) {
            if constexpr (is_float<T>)
                count += present && x >= low && x <= high;
            else // one comparison does, since what is below the range wraps around to above it
                count += present && distance(low, x) <= distance(low, high);
        });
    int64_t total = !in.data ? segment.length : segments.by_warp ? warp_sum(count) : count;
    if (leads_segment(segments) && total)
        atomic_add(args.counts + index_at(&args.grouping.lanes.kept, segment.lane), total);
}

// Threads of a warp that hit one entry add up first, so that data which repeats itself does not queue for one
// address.
static __global__ void scatter(const IN_PLACE CountArgs args, int64_t count) {
    for (int64_t first = thread_index() / WARP * WARP; first < count; first += thread_count()) {
        int64_t i = first + threadIdx.x % WARP, entry = i < count && (!args.in.valid || args.in.valid[i])
                                                            ? entry_of_element(&args.grouping, i)
                                                            : NO_GROUP;
        unsigned peers = __match_any_sync(WHOLE_WARP, entry);
        if (entry != NO_GROUP && (int)(threadIdx.x % WARP) == __ffs((int)peers) - 1)
            atomic_add(args.counts + entry, __popc(peers));
    }
}

cudaError_t launch_count(Launch &launch, const CountArgs &args) {
    if (args.grouping.ids) {
        const Lanes &lanes = args.grouping.lanes;
        int64_t count = lanes_elements(&lanes);
        scatter<<<blocks_for(launch, count), THREADS, 0, launch.stream>>>(args, count);
        return cudaGetLastError();
    }
    if (args.all_present) {
        CountArgs plain = args;
        plain.counts = std::exchange(plain.all_present, nullptr);
        plain.in_range = false;
        CUDA_TRY(launch_count(launch, plain));
    }
    bool by_mask = !count_reads_data(&args);
    Column in = by_mask ? Column{TYPE_U8, args.in.valid, nullptr} : args.in;
    Scalar low = by_mask ? scalar_int(1) : args.in_range ? args.low : type_lowest(in.type);
    Scalar high = args.in_range ? args.high : type_highest(in.type);
    if (scalar_compare(low, high) == ORDER_GREATER)
        return cudaSuccess;
    Segments segments = cut_lanes(launch, args.grouping.lanes, type_size(in.type));
    return with_type(in.type, [&](auto zero) {
        using T = decltype(zero);
        count_segments<T><<<segments.blocks(), THREADS, 0, launch.stream>>>(args, in, from_scalar<T>(low),
                                                                            from_scalar<T>(high), segments);
    });
}

static __global__ void finalize(const IN_PLACE FinalizeArgs args) {
    for (int64_t k = thread_index(); k < args.count; k += thread_count())
        ((int64_t *)args.value)[k] = ((const int64_t *)args.state.plane[0])[finalized_entry(&args, k)];
}

cudaError_t launch_count_finalize(Launch &launch, const FinalizeArgs &args) {
    finalize<<<blocks_for(launch, args.count), THREADS, 0, launch.stream>>>(args);
    return cudaGetLastError();
}

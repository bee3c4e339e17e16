#include <utility>

#include "kernels/cuda/parts.cuh"

template <class T, class Bits = std::make_unsigned_t<T>>
static __device__ Bits distance(T from, T to) {
    return (Bits)((Bits)to - (Bits)from);
}

// Without data, every element counts.
template <class T>
static __global__ void count_parts(const IN_PLACE CountArgs args, Column in, T low, T high, Parts parts) {
    Part part;
    if (!own_part(args.lanes, parts, part))
        return;
    unsigned count = 0;
    if (in.data)
        visit_part<T>(in, args.lanes, parts, part, [&](int64_t, T x, bool present) {
            if constexpr (is_float<T>)
                count += present && x >= low && x <= high;
            else // one comparison does, since what is below the range wraps around to above it
                count += present && distance(low, x) <= distance(low, high);
        });
    int64_t total = !in.data ? part.length : parts.by_warp ? warp_sum(count) : count;
    if (leads_part(parts) && total)
        atomic_add(args.counts + index_at(&args.lanes.kept, part.lane), total);
}

cudaError_t launch_count(Launch &launch, const CountArgs &args) {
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
    Parts parts = cut_lanes(launch, args.lanes, type_size(in.type));
    return with_type(in.type, [&](auto zero) {
        using T = decltype(zero);
        count_parts<T><<<parts.blocks(), THREADS, 0, launch.stream>>>(args, in, from_scalar<T>(low),
                                                                      from_scalar<T>(high), parts);
    });
}

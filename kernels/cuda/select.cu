#include <thrust/iterator/counting_iterator.h>

#include <cub/device/device_select.cuh>

#include "kernels/cuda/elements.cuh"

template <class In, class Out>
static cudaError_t select_flagged(Launch &launch, const SelectArgs &args, In from, Out *out) {
    size_t size_bytes = 0;
    CUDA_TRY(cub::DeviceSelect::Flagged(nullptr, size_bytes, from, args.flags, out, args.n_selected,
                                        args.count, launch.stream));
    CUDA_TRY(launch.reserve(size_bytes));
    return cub::DeviceSelect::Flagged(launch.scratch, size_bytes, from, args.flags, out, args.n_selected,
                                      args.count, launch.stream);
}

// Signed integers go as unsigned ones: what is below the range wraps around to above it.
template <class T>
struct Within {
    T low, high;
    __device__ bool operator()(T x) const {
        if constexpr (is_float<T>)
            return x >= low && x <= high;
        else
            return (T)(x - low) <= (T)(high - low);
    }
};

template <class T>
static cudaError_t select_within(Launch &launch, const SelectArgs &args) {
    Within<T> within = {from_scalar<T>(args.low), from_scalar<T>(args.high)};
    size_t size_bytes = 0;
    auto run = [&](void *scratch) {
        return cub::DeviceSelect::If(scratch, size_bytes, (const T *)args.from, (T *)args.values,
                                     args.n_selected, args.count, within, launch.stream);
    };
    CUDA_TRY(run(nullptr));
    CUDA_TRY(launch.reserve(size_bytes));
    return run(launch.scratch);
}

cudaError_t launch_select(Launch &launch, const SelectArgs &args) {
    if (!args.flags && scalar_compare(args.low, args.high) == ORDER_GREATER)
        return cudaMemsetAsync(args.n_selected, 0, sizeof *args.n_selected, launch.stream);
    if (!args.flags && type_is_float(args.type))
        return args.type == TYPE_F32 ? select_within<float>(launch, args)
                                     : select_within<double>(launch, args);
    if (args.indices)
        CUDA_TRY(
            select_flagged(launch, args, thrust::counting_iterator<int64_t>(args.first_index), args.indices));
    cudaError_t error = cudaSuccess;
    if (args.values)
        CUDA_TRY(with_size(type_size(args.type), [&](auto zero) {
            using Bits = decltype(zero);
            error = args.flags ? select_flagged(launch, args, (const Bits *)args.from, (Bits *)args.values)
                               : select_within<Bits>(launch, args);
        }));
    return error;
}

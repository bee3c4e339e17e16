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

template <class T>
struct Within {
    T low, high;
    __device__ bool operator()(T x) const {
        return (x >= low) & (x <= high);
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
    cudaError_t error = cudaSuccess;
    if (!args.flags) {
        CUDA_TRY(
            with_type(args.type, [&](auto zero) { error = select_within<decltype(zero)>(launch, args); }));
        return error;
    }
    if (args.indices)
        CUDA_TRY(
            select_flagged(launch, args, thrust::counting_iterator<int64_t>(args.first_index), args.indices));
    if (args.values)
        CUDA_TRY(with_size(type_size(args.type), [&](auto zero) {
            using Bits = decltype(zero);
            error = select_flagged(launch, args, (const Bits *)args.from, (Bits *)args.values);
        }));
    return error;
}

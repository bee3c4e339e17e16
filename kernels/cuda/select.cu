#include <thrust/iterator/counting_iterator.h>

#include <cub/device/device_select.cuh>

#include "kernels/cuda/launch.cuh"

template <class In, class Out>
static cudaError_t select_flagged(Launch &launch, const SelectArgs &args, In from, Out *out) {
    size_t size_bytes = 0;
    CUDA_TRY(cub::DeviceSelect::Flagged(nullptr, size_bytes, from, args.flags, out, args.n_selected,
                                        args.count, launch.stream));
    CUDA_TRY(launch.reserve(size_bytes));
    return cub::DeviceSelect::Flagged(launch.scratch, size_bytes, from, args.flags, out, args.n_selected,
                                      args.count, launch.stream);
}

cudaError_t launch_select(Launch &launch, const SelectArgs &args) {
    if (args.indices)
        CUDA_TRY(
            select_flagged(launch, args, thrust::counting_iterator<int64_t>(args.first_index), args.indices));
    cudaError_t error = cudaSuccess;
    if (args.values)
        CUDA_TRY(with_size(args.element_bytes, [&](auto zero) {
            using Bits = decltype(zero);
            error = select_flagged(launch, args, (const Bits *)args.from, (Bits *)args.values);
        }));
    return error;
}

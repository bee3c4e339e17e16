#include "kernels/cuda/launch.cuh"

template <class Bits>
static __global__ void gather(const IN_PLACE GatherArgs args) {
    for (int64_t i = thread_index(); i < args.count; i += thread_count())
        ((Bits *)args.out)[args.scatters ? index_at(&args.map, i) : i] =
            ((const Bits *)args.from)[args.scatters ? i : index_at(&args.map, i)];
}

cudaError_t launch_gather(Launch &launch, const GatherArgs &args) {
    return with_size(args.element_bytes, [&](auto zero) {
        gather<decltype(zero)><<<blocks_for(launch, args.count), THREADS, 0, launch.stream>>>(args);
    });
}

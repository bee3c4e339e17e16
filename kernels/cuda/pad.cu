#include "kernels/cuda/elements.cuh"

template <class T>
static __global__ void pad(const IN_PLACE PadArgs args, T constant, T fill) {
    int64_t lane_count = args.length * args.inner, from_count = args.from_length * args.inner;
    for (int64_t i = thread_index(); i < args.outer * lane_count; i += thread_count()) {
        int64_t outer = args.outer == 1 ? 0 : i / lane_count,
                at = i - outer * lane_count - args.first * args.inner;
        ((T *)args.out)[i] = at < 0 || at >= from_count ? fill
                             : args.from                ? ((const T *)args.from)[outer * from_count + at]
                                                        : constant;
    }
}

cudaError_t launch_pad(Launch &launch, const PadArgs &args) {
    return with_type(args.type, [&](auto zero) {
        using T = decltype(zero);
        pad<T><<<blocks_for(launch, args.outer * args.length * args.inner), THREADS, 0, launch.stream>>>(
            args, from_scalar<T>(args.constant), from_scalar<T>(args.fill));
    });
}

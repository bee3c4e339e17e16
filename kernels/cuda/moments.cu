#include "kernels/cuda/launch.cuh"

static __global__ void write_addends(const IN_PLACE AddendsArgs args, int64_t count) {
    const Column &in = args.sum.in;
    for (int64_t i = thread_index(); i < count; i += thread_count()) {
        Scalar x = scalar_load(in.type, in.data, i), addends[MOST_SUMS];
        bool is_plain = find_addends(args.variant, in.type, x, weight_at(&args.weights, i), addends);
#pragma unroll
        for (int k = 0; k < MOST_SUMS; k++)
            if (args.out[k])
                scalar_store(addend_type(args.variant, in.type, k), args.out[k], i, addends[k]);
        if (is_plain || scalar_is_missing(x) || (in.valid && !in.valid[i]))
            continue;
        if (int64_t entry = sum_entry(&args.sum, i); entry != NO_GROUP)
            add_exception(&args.sum.state, entry, args.variant, scalar_to_real(x), true);
    }
}

cudaError_t launch_addends(Launch &launch, const AddendsArgs &args) {
    int64_t count = lanes_elements(&args.sum.grouping.lanes);
    write_addends<<<blocks_for(launch, count), THREADS, 0, launch.stream>>>(args, count);
    return cudaGetLastError();
}

static __global__ void __launch_bounds__(THREADS) finalize(const IN_PLACE FinalizeArgs args) {
    for (int64_t k = thread_index(); k < args.count; k += thread_count())
        moments_finalize_entry(&args, k);
}

cudaError_t launch_moments_finalize(Launch &launch, const FinalizeArgs &args) {
    finalize<<<blocks_for(launch, args.count), THREADS, 0, launch.stream>>>(args);
    return cudaGetLastError();
}

#include "kernels/cuda/launch.cuh"

static __global__ void look_up(const IN_PLACE LookUpArgs args) {
    for (int64_t i = thread_index(); i < args.count; i += thread_count())
        args.ids[i] = id_of_element(&args, args.in.type, i);
}

cudaError_t launch_look_up(Launch &launch, const LookUpArgs &args) {
    look_up<<<blocks_for(launch, args.count), THREADS, 0, launch.stream>>>(args);
    return cudaGetLastError();
}

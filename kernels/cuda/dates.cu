#include "kernels/cuda/launch.cuh"

static __global__ void date(const IN_PLACE DateArgs args) {
    DayMemo memo = {};
    for (int64_t i = thread_index(); i < args.count; i += thread_count())
        date_of_element(&args, i, &memo);
}

cudaError_t launch_date(Launch &launch, const DateArgs &args) {
    date<<<blocks_for(launch, args.count), THREADS, 0, launch.stream>>>(args);
    return cudaGetLastError();
}

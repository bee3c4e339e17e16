#include "kernels/cuda/decode.cuh"

#include <unistd.h>

#include <chrono>

static __global__ void place(const Placement *placements) {
    __shared__ Placement placement;
    if (threadIdx.x == 0)
        placement = placements[blockIdx.x];
    __syncthreads();
    for (int64_t i = blockIdx.y * blockDim.x + threadIdx.x; i < placement.count; i += gridDim.y * blockDim.x)
        place_record(&placement, (uint32_t)i);
}

static cudaError_t launch_place(Launch &launch, const DecodeList &list) {
    dim3 grid((unsigned)list.count, (unsigned)clamp64(list.largest / (16 * THREADS), 1, 1024));
    if (list.count)
        place<<<grid, THREADS, 0, launch.stream>>>((const Placement *)list.items);
    return cudaGetLastError();
}

// Sleeps, since the core has reading to do for other workers.
static cudaError_t wait_for(cudaEvent_t event, double patience_seconds) {
    using Clock = std::chrono::steady_clock;
    for (Clock::time_point start = Clock::now();; usleep(50)) {
        cudaError_t error = cudaEventQuery(event);
        if (error != cudaErrorNotReady)
            return error;
        if (std::chrono::duration<double>(Clock::now() - start).count() > patience_seconds)
            return cudaErrorTimeout;
    }
}

cudaError_t DecodeLane::decode(const DecodeArgs &args, bool *is_sound, double *seconds) {
    std::lock_guard<std::mutex> lock(busy);
    if (!launch.stream) {
        CUDA_TRY(cudaEventCreate(&start));
        CUDA_TRY(cudaEventCreate(&end));
        CUDA_TRY(cudaStreamCreateWithFlags(&launch.stream, cudaStreamNonBlocking));
    }
    const DecodeList &streams = args.lists[LIST_STREAMS];
    float milliseconds;
    *is_damaged = 0;
    CUDA_TRY(cudaEventRecord(start, launch.stream));
    CUDA_TRY(launch_place(launch, args.lists[LIST_BACKGROUNDS]));
    CUDA_TRY(launch_bit_blocks(launch, args.lists[LIST_BLOCKS], is_damaged));
    CUDA_TRY(launch_inflate(launch, streams, is_damaged));
    CUDA_TRY(launch_place(launch, args.lists[LIST_PLACEMENTS]));
    CUDA_TRY(cudaEventRecord(end, launch.stream));
    // nvCOMP promises nothing on damaged data, not even to end.
    CUDA_TRY(wait_for(end, streams.count ? 60 + (double)streams.largest / 1e5 : INFINITY));
    CUDA_TRY(cudaEventElapsedTime(&milliseconds, start, end));
    *seconds += 1e-3 * milliseconds;
    *is_sound = !*is_damaged;
    return cudaSuccess;
}

// There is nobody left to tell of a failure.
void DecodeLane::close() {
    if (!launch.stream)
        return;
    (void)cudaEventDestroy(start);
    (void)cudaEventDestroy(end);
    (void)cudaStreamDestroy(launch.stream);
    (void)cudaFree(launch.scratch);
}

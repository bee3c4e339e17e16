#include "kernels/cuda/decode.cuh"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <utility>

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

// What the slowest packet should take.
static double expected_seconds(const DecodeRequest *requests) {
    double seconds = 0;
    for (int list : {LIST_LZ4, LIST_DEFLATE, LIST_ZSTD})
        seconds += (double)total_packets(requests, list).largest / packet_rate(list);
    return seconds;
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

static cudaError_t open_lane(DecodeLane &lane) {
    CUDA_TRY(cudaEventCreate(&lane.start));
    CUDA_TRY(cudaEventCreate(&lane.end));
    CUDA_TRY(cudaMallocHost(&lane.is_damaged, sizeof *lane.is_damaged));
    return cudaStreamCreateWithFlags(&lane.launch.stream, cudaStreamNonBlocking);
}

static cudaError_t run_on(DecodeLane &lane, const DecodeRequest *requests, float *milliseconds) {
    Launch &launch = lane.launch;
    if (!launch.stream)
        CUDA_TRY(open_lane(lane));
    *lane.is_damaged = 0;
    CUDA_TRY(cudaEventRecord(lane.start, launch.stream));
    for (const DecodeRequest *request = requests; request; request = request->next) {
        CUDA_TRY(launch_place(launch, request->args->lists[LIST_BACKGROUNDS]));
        CUDA_TRY(launch_bit_blocks(launch, request->args->lists[LIST_BLOCKS], lane.is_damaged));
    }
    CUDA_TRY(launch_lz4(launch, requests, lane.is_damaged));
    CUDA_TRY(launch_deflate(launch, requests, lane.is_damaged));
    CUDA_TRY(launch_zstd(launch, requests, lane.is_damaged));
    for (const DecodeRequest *request = requests; request; request = request->next)
        CUDA_TRY(launch_place(launch, request->args->lists[LIST_PLACEMENTS]));
    CUDA_TRY(cudaEventRecord(lane.end, launch.stream));
    // nvCOMP promises nothing on damaged data, not even to end.
    bool may_hang = total_packets(requests, LIST_DEFLATE).count || total_packets(requests, LIST_ZSTD).count;
    CUDA_TRY(wait_for(lane.end, may_hang ? 60 + 200 * expected_seconds(requests) : INFINITY));
    return cudaEventElapsedTime(milliseconds, lane.start, lane.end);
}

// The first to come leads: it waits for others, for a quarter of what its packets will take, and for a
// free lane.
void DecodeBatcher::serve(DecodeRequest &request, int workers) {
    std::unique_lock<std::mutex> held(lock);
    request.next = gathering;
    gathering = &request;
    if (++n_unfinished == workers)
        changed.notify_all();
    if (request.next) {
        changed.wait(held, [&] { return request.is_done; });
        return;
    }
    std::chrono::duration<double> patience(expected_seconds(&request) / 4);
    if (patience.count() > 0)
        changed.wait_for(held, patience, [&] { return n_unfinished == workers; });
    DecodeLane *lane;
    changed.wait(held, [&] {
        lane = std::find_if(lanes, lanes + N_LANES, [](const DecodeLane &each) { return !each.is_busy; });
        return lane < lanes + N_LANES;
    });
    DecodeRequest *requests = std::exchange(gathering, nullptr);
    float milliseconds = 0;
    lane->is_busy = true;
    held.unlock();
    cudaError_t error = run_on(*lane, requests, &milliseconds);
    held.lock();
    request.seconds = 1e-3 * milliseconds;
    for (; requests; requests = requests->next, n_unfinished--) {
        requests->error = error;
        requests->is_sound = error == cudaSuccess && !*lane->is_damaged;
        requests->is_done = true;
    }
    lane->is_busy = false;
    changed.notify_all();
}

// There is nobody left to tell of a failure.
void DecodeBatcher::close() {
    for (DecodeLane &lane : lanes) {
        if (!lane.launch.stream)
            continue;
        (void)cudaEventDestroy(lane.start);
        (void)cudaEventDestroy(lane.end);
        (void)cudaStreamDestroy(lane.launch.stream);
        (void)cudaFree(lane.launch.scratch);
        (void)cudaFreeHost(lane.is_damaged);
    }
}

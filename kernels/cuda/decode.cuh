// Decoding has streams of its own, since a packet can take its warp a tenth of a second. The
// GPU fills only with thousands of chunks under way, and it runs few streams side by side. So workers
// that come at about the same time share one launch.
#pragma once

#include <condition_variable>
#include <mutex>

#include "kernels/cuda/launch.cuh"
#include "kernels/decode.h"

// One worker's call.
struct DecodeRequest {
    const DecodeArgs *args;
    DecodeRequest *next;
    bool is_done, is_sound;
    cudaError_t error;
    double seconds;
};

struct DecodeLane {
    Launch launch; // its stream is NULL until the first use
    cudaEvent_t start, end;
    int *is_damaged; // pinned, so that a kernel sets it and the host reads it without a copy
    bool is_busy;
};

// Gathers requests into launches, and gives each launch a stream.
struct DecodeBatcher {
    // With the three queues, these stay within the eight hardware queues that CUDA gives by default.
    static constexpr int N_LANES = 4;
    std::mutex lock;
    std::condition_variable changed;
    DecodeLane lanes[N_LANES];
    DecodeRequest *gathering; // the requests of the next launch
    int n_unfinished;

    // Its error is cudaErrorTimeout if the kernels are still running long after they should have ended.
    void serve(DecodeRequest &request, int workers);
    void close();
};

// Of one list, over all the requests.
struct PacketTotals {
    int64_t count, largest;
};

PacketTotals total_packets(const DecodeRequest *requests, int list);
cudaError_t gather_packets(Launch &launch, const DecodeRequest *requests, int list, Packet *to);

cudaError_t launch_bit_blocks(Launch &launch, const DecodeList &list, int *is_damaged);
// These take their list from all the requests.
cudaError_t launch_lz4(Launch &launch, const DecodeRequest *requests, int *is_damaged);
cudaError_t launch_deflate(Launch &launch, const DecodeRequest *requests, int *is_damaged);
cudaError_t launch_zstd(Launch &launch, const DecodeRequest *requests, int *is_damaged);

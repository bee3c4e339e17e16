// Decoding has streams of its own: inflating a chunk takes one warp a tenth of a second, so the GPU
// fills only when several workers' chunks are under way at once.
#pragma once

#include <mutex>

#include "kernels/cuda/launch.cuh"
#include "kernels/decode.h"

struct DecodeLane {
    std::mutex busy;
    Launch launch; // its stream is NULL until the first use
    cudaEvent_t start, end;
    int *is_damaged; // pinned, so that a kernel sets it and the host reads it without a copy

    // Gives cudaErrorTimeout if the kernels are still running long after they should have ended.
    cudaError_t decode(const DecodeArgs &args, bool *is_sound, double *seconds);
    void close();
};

cudaError_t launch_bit_blocks(Launch &launch, const DecodeList &list, int *is_damaged);
cudaError_t launch_inflate(Launch &launch, const DecodeList &list, int *is_damaged);

#include "kernels/cuda/launch.cuh"

cudaError_t Launch::reserve(size_t size_bytes) {
    if (scratch && size_bytes <= scratch_bytes)
        return cudaSuccess;
    if (scratch) {
        CUDA_TRY(cudaStreamSynchronize(stream));
        CUDA_TRY(cudaFree(scratch));
    }
    scratch = nullptr;
    scratch_bytes = size_bytes + size_bytes / 2 + 2 * MIB;
    return cudaMalloc(&scratch, scratch_bytes);
}

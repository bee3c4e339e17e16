// Deflate and zstd, through nvCOMP. It is loaded only when a job wants it, so the binary starts without it.
// On damaged data it guarantees nothing, so each chunk's size is checked afterwards, and deflate's Adler-32.
#include "kernels/cuda/decode.cuh"
#include "kernels/device.h"

#ifndef NVCOMP_LIBRARY

const char *gpu_nvcomp(void) {
    return nullptr;
}

bool gpu_load_nvcomp(void) {
    return false;
}

cudaError_t launch_deflate(Launch &, const DecodeRequest *requests, int *) {
    return total_packets(requests, LIST_DEFLATE).count ? cudaErrorNotSupported : cudaSuccess;
}

cudaError_t launch_zstd(Launch &, const DecodeRequest *requests, int *) {
    return total_packets(requests, LIST_ZSTD).count ? cudaErrorNotSupported : cudaSuccess;
}

#else

#include <dlfcn.h>
#include <nvcomp/deflate.h>
#include <nvcomp/version.h>
#include <nvcomp/zstd.h>

#include "kernels/cuda/elements.cuh"

#if NVCOMP_VER_MAJOR >= 6
#define TEMPORARY_SIZE(Name) nvcompBatched##Name##DecompressGetTempSize
#define AND_STREAM(stream) , stream
#else
#define TEMPORARY_SIZE(Name) nvcompBatched##Name##DecompressGetTempSizeAsync
#define AND_STREAM(stream)
#endif

#define CODEC_FUNCTIONS(Name)                                                                                \
    struct Name##Functions {                                                                                 \
        using Options = nvcompBatched##Name##DecompressOpts_t;                                               \
        decltype(&TEMPORARY_SIZE(Name)) temporary_size;                                                      \
        decltype(&nvcompBatched##Name##DecompressAsync) decompress;                                          \
        bool find(void *library) {                                                                           \
            temporary_size = (decltype(temporary_size))dlsym(library, TEXT(TEMPORARY_SIZE(Name)));           \
            decompress = (decltype(decompress))dlsym(library, "nvcompBatched" #Name "DecompressAsync");      \
            return temporary_size && decompress;                                                             \
        }                                                                                                    \
    }

static CODEC_FUNCTIONS(Deflate) deflate;
static CODEC_FUNCTIONS(Zstd) zstd;

const char *gpu_nvcomp(void) {
    return "nvCOMP " TEXT(NVCOMP_VER_MAJOR) "." TEXT(NVCOMP_VER_MINOR);
}

bool gpu_load_nvcomp(void) {
    void *library = dlopen("libnvcomp.so." TEXT(NVCOMP_VER_MAJOR), RTLD_LAZY);
    library = library ? library : dlopen(NVCOMP_LIBRARY, RTLD_LAZY);
    return library && deflate.find(library) && zstd.find(library);
}

// The packets as nvCOMP takes them.
struct Batch {
    int64_t count;
    Packet *packets;
    const void **in;
    void **out;
    size_t *in_bytes, *room_bytes, *out_bytes;
    nvcompStatus_t *statuses;
};

static __global__ void fill_batch(Batch batch) {
    int64_t k = thread_index();
    if (k >= batch.count)
        return;
    Packet packet = batch.packets[k];
    batch.in[k] = packet.in;
    batch.out[k] = packet.out;
    batch.in_bytes[k] = (size_t)packet.in_bytes;
    batch.room_bytes[k] = (size_t)packet.out_bytes;
    batch.out_bytes[k] = 0;
    batch.statuses[k] = nvcompErrorInternal;
}

static __global__ void check_sizes(Batch batch, int *is_damaged) {
    int64_t k = thread_index();
    if (k < batch.count &&
        (batch.statuses[k] != nvcompSuccess || batch.out_bytes[k] != (size_t)batch.packets[k].out_bytes))
        *is_damaged = 1;
}

// Adler-32 of n bytes is 1 + sum(x[i]) and n + sum((n - i) x[i]), each modulo 65521.
static __global__ void check_adler32(const Packet *packets, int *is_damaged) {
    constexpr int64_t MODULUS = 65521;
    Packet packet = packets[blockIdx.x];
    int64_t n = packet.out_bytes, low = 0, high = 0;
    for (int64_t i = 16 * threadIdx.x; i < n; i += 16 * blockDim.x) {
        Pack<uint8_t, 16> bytes = {};
        if (i + 16 <= n)
            bytes = *(const Pack<uint8_t, 16> *)(packet.out + i);
        int sum = 0, moment = 0;
#pragma unroll
        for (int j = 0; j < 16; j++) {
            int x = i + 16 <= n ? bytes.item[j] : i + j < n ? packet.out[i + j] : 0;
            sum += x;
            moment += j * x;
        }
        low += sum;
        high += (n - i) * sum - moment;
    }
    auto add = [](int64_t a, int64_t b) { return a + b; };
    low = (1 + block_reduce(low, add)) % MODULUS;
    high = (n + block_reduce(high % MODULUS, add)) % MODULUS;
    const uint8_t *stored = packet.in + packet.in_bytes;
    if (threadIdx.x == 0 && (high != (stored[0] << 8 | stored[1]) || low != (stored[2] << 8 | stored[3])))
        *is_damaged = 1;
}

// Leaves the packets at the start of the scratch.
template <class Functions>
static cudaError_t decompress(Launch &launch, const Functions &codec, const DecodeRequest *requests, int list,
                              int *is_damaged) {
    PacketTotals totals = total_packets(requests, list);
    size_t count = (size_t)totals.count, largest = (size_t)totals.largest;
    typename Functions::Options options = {};
    options.backend = NVCOMP_DECOMPRESS_BACKEND_CUDA; // newer GPUs' engine needs memory of a special kind
    size_t step = (size_t)round_up(8 * totals.count, 256), own_bytes = (sizeof(Packet) / 8 + 6) * step,
           temporary_bytes = 0;
    if (codec.temporary_size(count, largest, options, &temporary_bytes,
                             count * largest AND_STREAM(launch.stream)) != nvcompSuccess)
        return cudaErrorNotSupported;
    CUDA_TRY(launch.reserve(own_bytes + temporary_bytes));
    char *at = launch.scratch + sizeof(Packet) / 8 * step;
    Batch batch = {totals.count,
                   (Packet *)launch.scratch,
                   (const void **)at,
                   (void **)(at + step),
                   (size_t *)(at + 2 * step),
                   (size_t *)(at + 3 * step),
                   (size_t *)(at + 4 * step),
                   (nvcompStatus_t *)(at + 5 * step)};
    unsigned blocks = (unsigned)ceil_div(totals.count, THREADS);
    CUDA_TRY(gather_packets(launch, requests, list, batch.packets));
    fill_batch<<<blocks, THREADS, 0, launch.stream>>>(batch);
    CUDA_TRY(cudaGetLastError());
    if (codec.decompress(batch.in, batch.in_bytes, batch.room_bytes, batch.out_bytes, count,
                         launch.scratch + own_bytes, temporary_bytes, batch.out, options, batch.statuses,
                         launch.stream) != nvcompSuccess)
        return cudaErrorLaunchFailure;
    check_sizes<<<blocks, THREADS, 0, launch.stream>>>(batch, is_damaged);
    return cudaGetLastError();
}

cudaError_t launch_deflate(Launch &launch, const DecodeRequest *requests, int *is_damaged) {
    int64_t count = total_packets(requests, LIST_DEFLATE).count;
    if (count == 0)
        return cudaSuccess;
    CUDA_TRY(decompress(launch, deflate, requests, LIST_DEFLATE, is_damaged));
    check_adler32<<<(unsigned)count, THREADS, 0, launch.stream>>>((const Packet *)launch.scratch, is_damaged);
    return cudaGetLastError();
}

cudaError_t launch_zstd(Launch &launch, const DecodeRequest *requests, int *is_damaged) {
    return total_packets(requests, LIST_ZSTD).count
               ? decompress(launch, zstd, requests, LIST_ZSTD, is_damaged)
               : cudaSuccess;
}

#endif

// Deflate, through nvCOMP. It is loaded only when a job wants it, so the binary starts without it.
// On damaged data it guarantees nothing, so each chunk's size and Adler-32 are checked afterwards.
#include "kernels/cuda/decode.cuh"
#include "kernels/device.h"

#ifndef NVCOMP_LIBRARY

const char *gpu_inflater(void) {
    return nullptr;
}

bool gpu_load_inflater(void) {
    return false;
}

cudaError_t launch_inflate(Launch &, const DecodeRequest *, int *) {
    return cudaErrorNotSupported;
}

#else

#include <dlfcn.h>
#include <nvcomp/deflate.h>
#include <nvcomp/version.h>

#include "kernels/cuda/elements.cuh"

#if NVCOMP_VER_MAJOR >= 6
#define TEMPORARY_SIZE nvcompBatchedDeflateDecompressGetTempSize
#define AND_STREAM(stream) , stream
#else
#define TEMPORARY_SIZE nvcompBatchedDeflateDecompressGetTempSizeAsync
#define AND_STREAM(stream)
#endif

static decltype(&TEMPORARY_SIZE) temporary_size;
static decltype(&nvcompBatchedDeflateDecompressAsync) decompress;

const char *gpu_inflater(void) {
    return "nvCOMP " TEXT(NVCOMP_VER_MAJOR) "." TEXT(NVCOMP_VER_MINOR);
}

bool gpu_load_inflater(void) {
    void *library = dlopen("libnvcomp.so." TEXT(NVCOMP_VER_MAJOR), RTLD_LAZY);
    library = library ? library : dlopen(NVCOMP_LIBRARY, RTLD_LAZY);
    if (library) {
        temporary_size = (decltype(temporary_size))dlsym(library, TEXT(TEMPORARY_SIZE));
        decompress = (decltype(decompress))dlsym(library, "nvcompBatchedDeflateDecompressAsync");
    }
    return temporary_size && decompress;
}

// The streams as nvCOMP takes them.
struct Batch {
    ZlibStream *streams;
    const void **in;
    void **out;
    size_t *in_bytes, *room_bytes, *out_bytes;
    nvcompStatus_t *statuses;
};

static __global__ void fill_batch(const ZlibStream *streams, int64_t count, Batch batch, int64_t first) {
    if (thread_index() >= count)
        return;
    int64_t k = first + thread_index();
    ZlibStream stream = batch.streams[k] = streams[thread_index()];
    batch.in[k] = stream.in;
    batch.out[k] = stream.out;
    batch.in_bytes[k] = (size_t)stream.in_bytes;
    batch.room_bytes[k] = (size_t)stream.out_bytes;
    batch.out_bytes[k] = 0;
    batch.statuses[k] = nvcompErrorInternal;
}

// Adler-32 of n bytes is 1 + sum(x[i]) and n + sum((n - i) x[i]), each modulo 65521.
static __global__ void check_streams(Batch batch, int *is_damaged) {
    constexpr int64_t MODULUS = 65521;
    ZlibStream stream = batch.streams[blockIdx.x];
    int64_t n = stream.out_bytes, low = 0, high = 0;
    for (int64_t i = 16 * threadIdx.x; i < n; i += 16 * blockDim.x) {
        Pack<uint8_t, 16> bytes = {};
        if (i + 16 <= n)
            bytes = *(const Pack<uint8_t, 16> *)(stream.out + i);
        int sum = 0, moment = 0;
#pragma unroll
        for (int j = 0; j < 16; j++) {
            int x = i + 16 <= n ? bytes.item[j] : i + j < n ? stream.out[i + j] : 0;
            sum += x;
            moment += j * x;
        }
        low += sum;
        high += (n - i) * sum - moment;
    }
    auto add = [](int64_t a, int64_t b) { return a + b; };
    low = (1 + block_reduce(low, add)) % MODULUS;
    high = (n + block_reduce(high % MODULUS, add)) % MODULUS;
    const uint8_t *stored = stream.in + stream.in_bytes;
    if (threadIdx.x == 0 &&
        (batch.statuses[blockIdx.x] != nvcompSuccess || batch.out_bytes[blockIdx.x] != (size_t)n ||
         high != (stored[0] << 8 | stored[1]) || low != (stored[2] << 8 | stored[3])))
        *is_damaged = 1;
}

cudaError_t launch_inflate(Launch &launch, const DecodeRequest *requests, int *is_damaged) {
    int64_t count = 0, largest = 0, first = 0;
    for (const DecodeRequest *request = requests; request; request = request->next) {
        count += request->args->lists[LIST_STREAMS].count;
        largest = max64(largest, request->args->lists[LIST_STREAMS].largest);
    }
    nvcompBatchedDeflateDecompressOpts_t options = {};
    options.backend =
        NVCOMP_DECOMPRESS_BACKEND_CUDA; // the engine of newer GPUs needs memory of a special kind
    size_t step = (size_t)round_up(8 * count, 256), own_bytes = (6 + sizeof(ZlibStream) / 8) * step,
           temporary_bytes = 0;
    if (temporary_size((size_t)count, (size_t)largest, options, &temporary_bytes,
                       (size_t)(count * largest) AND_STREAM(launch.stream)) != nvcompSuccess)
        return cudaErrorNotSupported;
    CUDA_TRY(launch.reserve(own_bytes + temporary_bytes));
    char *at = launch.scratch;
    Batch batch = {(ZlibStream *)(at + 6 * step),    (const void **)at,         (void **)(at + step),
                   (size_t *)(at + 2 * step),        (size_t *)(at + 3 * step), (size_t *)(at + 4 * step),
                   (nvcompStatus_t *)(at + 5 * step)};
    for (const DecodeRequest *request = requests; request; request = request->next) {
        const DecodeList &list = request->args->lists[LIST_STREAMS];
        fill_batch<<<(unsigned)(list.count / THREADS + 1), THREADS, 0, launch.stream>>>(
            (const ZlibStream *)list.items, list.count, batch, first);
        first += list.count;
    }
    CUDA_TRY(cudaGetLastError());
    if (decompress(batch.in, batch.in_bytes, batch.room_bytes, batch.out_bytes, (size_t)count, at + own_bytes,
                   temporary_bytes, batch.out, options, batch.statuses, launch.stream) != nvcompSuccess)
        return cudaErrorLaunchFailure;
    check_streams<<<(unsigned)count, THREADS, 0, launch.stream>>>(batch, is_damaged);
    return cudaGetLastError();
}

#endif

// A CUDA GPU as a device: one stream per queue.
#include <glob.h>
#include <sys/mman.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <new>

#include "kernels/cuda/decode.cuh"
#include "kernels/device.h"

struct Event {
    cudaEvent_t handle;
    Event *next;
};

struct Gpu : Device {
    int ordinal;
    cudaStream_t streams[N_QUEUES];
    std::mutex launching; // guards `launcher`, whose scratch all launches share
    Launch launcher;
    std::mutex listing;
    Event *events;
    DecodeBatcher batcher;
    std::atomic<bool> is_stuck; // in a kernel, so that freeing memory would wait for ever
};

static Status failed(cudaError_t error, const char *doing) {
    if (error == cudaSuccess)
        return STATUS_OK;
    (void)cudaGetLastError(); // clears it, so that it is not blamed on a later launch
    return FAIL(STATUS_RESOURCE, "CUDA failed while %s: %s (%s)", doing, cudaGetErrorString(error),
                cudaGetErrorName(error));
}

// The current GPU is a property of the calling thread.
static Status enter(Device *device, Gpu **gpu) {
    static thread_local int current = -1;
    *gpu = static_cast<Gpu *>(device);
    if ((*gpu)->is_stuck)
        return failed(cudaErrorTimeout, "decoding");
    if (current != (*gpu)->ordinal)
        TRY(failed(cudaSetDevice((*gpu)->ordinal), "selecting the GPU"));
    current = (*gpu)->ordinal;
    return STATUS_OK;
}

// Registering huge pages is over twice as fast as cudaHostAlloc.
static Status allocate_pinned(int64_t size_bytes, void **data) {
    size_t size = (size_t)round_up(size_bytes, 2 * MIB);
    if (posix_memalign(data, 2 * MIB, size) != 0)
        return FAIL(STATUS_RESOURCE, "the system refused %s of memory for transfers",
                    bytes_text(size_bytes).text);
    madvise(*data, size, MADV_HUGEPAGE);
    Status status = failed(cudaHostRegister(*data, size, cudaHostRegisterDefault),
                           phrase("pinning %s of host memory", bytes_text(size_bytes).text).text);
    if (status != STATUS_OK) {
        free(*data);
        *data = nullptr;
    }
    return status;
}

static Status allocate(Device *device, MemoryKind kind, int64_t size_bytes, void **data) {
    Gpu *gpu;
    *data = nullptr;
    TRY(enter(device, &gpu));
    size_bytes = max64(size_bytes, 1);
    if (kind == MEMORY_PINNED)
        return allocate_pinned(size_bytes, data);
    return failed(cudaMalloc(data, (size_t)size_bytes),
                  phrase("allocating %s on the GPU", bytes_text(size_bytes).text).text);
}

// A failure to release can only repeat one that a queue has already reported.
static void release(Device *device, MemoryKind kind, void *data) {
    Gpu *gpu;
    if (!data || enter(device, &gpu) != STATUS_OK)
        return;
    if ((kind == MEMORY_PINNED ? cudaHostUnregister(data) : cudaFree(data)) != cudaSuccess)
        (void)cudaGetLastError();
    if (kind == MEMORY_PINNED)
        free(data);
}

static Status copy(Device *device, Queue queue, void *to, const void *from, int64_t size_bytes) {
    Gpu *gpu;
    TRY(enter(device, &gpu));
    return failed(cudaMemcpyAsync(to, from, (size_t)size_bytes, cudaMemcpyDefault, gpu->streams[queue]),
                  "copying");
}

static Status launch(Device *device, KernelId kernel, const void *args) {
    Gpu *gpu;
    TRY(enter(device, &gpu));
    std::lock_guard<std::mutex> lock(gpu->launching);
    switch (kernel) {
#define CASE(name, Args)                                                                                     \
    case KERNEL_##name: return failed(launch_##name(gpu->launcher, *(const Args *)args), "running " #name);
        EACH_KERNEL(CASE)
#undef CASE
    default: return failed(cudaErrorInvalidValue, "choosing a kernel");
    }
}

static Status drain(Device *device, Queue queue) {
    Gpu *gpu;
    TRY(enter(device, &gpu));
    return failed(cudaStreamSynchronize(gpu->streams[queue]), "waiting for the GPU");
}

static Status record(Device *device, Queue queue, Event **event) {
    Gpu *gpu;
    TRY(enter(device, &gpu));
    if (!*event) {
        cudaEvent_t handle;
        TRY(failed(cudaEventCreate(&handle), "creating an event"));
        std::lock_guard<std::mutex> lock(gpu->listing);
        *event = new (std::nothrow) Event{handle, gpu->events};
        if (!*event)
            return FAIL(STATUS_RESOURCE, "out of memory");
        gpu->events = *event;
    }
    return failed(cudaEventRecord((*event)->handle, gpu->streams[queue]), "recording an event");
}

static Status await(Device *device, Queue queue, Event *event) {
    Gpu *gpu;
    TRY(enter(device, &gpu));
    return failed(cudaStreamWaitEvent(gpu->streams[queue], event->handle), "ordering two streams");
}

static Status wait(Device *device, Event *start, Event *end, double *seconds) {
    Gpu *gpu;
    float milliseconds = 0;
    TRY(enter(device, &gpu));
    TRY(failed(cudaEventSynchronize(end->handle), "waiting for the GPU"));
    if (start) {
        TRY(failed(cudaEventElapsedTime(&milliseconds, start->handle, end->handle), "reading a timer"));
        *seconds += 1e-3 * milliseconds;
    }
    return STATUS_OK;
}

static Status decode(Device *device, int workers, const DecodeArgs *args, bool *is_sound, double *seconds) {
    Gpu *gpu;
    DecodeRequest request = {};
    TRY(enter(device, &gpu));
    request.args = args;
    gpu->batcher.serve(request, workers);
    if (request.error == cudaErrorTimeout)
        gpu->is_stuck = true;
    *is_sound = request.is_sound;
    *seconds += request.seconds;
    return failed(request.error, "decoding");
}

// As in `release`, there is nobody left to tell of a failure.
static void close_device(Device *device) {
    Gpu *gpu = static_cast<Gpu *>(device);
    if (gpu->is_stuck)
        return;
    gpu->batcher.close();
    while (Event *event = gpu->events) {
        (void)cudaEventDestroy(event->handle);
        gpu->events = event->next;
        delete event;
    }
    for (cudaStream_t stream : gpu->streams)
        if (stream)
            (void)cudaStreamDestroy(stream);
    release(device, MEMORY_DEVICE, gpu->launcher.scratch);
    delete gpu;
}

static __global__ void probe() {}

// Says what would give this build code for the GPU.
static Status lacks_code(const cudaDeviceProp &properties, cudaError_t error) {
    int architecture = 10 * properties.major + properties.minor;
    Phrase remedy = phrase("build with -DCMAKE_CUDA_ARCHITECTURES=%d-real", architecture);
    if (architecture < 75 && __CUDACC_VER_MAJOR__ >= 13)
        remedy = phrase("CUDA 13 has dropped that GPU, so build with CUDA 12");
    else if (error == cudaErrorUnsupportedPtxVersion)
        remedy = phrase("the driver is older than %s: update it, or %s", gpu_toolkit(), remedy.text);
    return FAIL(STATUS_RESOURCE, "this build has no code for the %s (%s); %s", properties.name,
                cudaGetErrorString(error), remedy.text);
}

static Status describe(Gpu *gpu) {
    cudaDeviceProp properties;
    cudaFuncAttributes attributes;
    size_t free_bytes = 0, total_bytes = 0;
    int driver = 0;
    TRY(failed(cudaGetDeviceProperties(&properties, gpu->ordinal), "describing the GPU"));
    cudaError_t error = cudaFuncGetAttributes(&attributes, probe);
    if (error == cudaErrorNoKernelImageForDevice || error == cudaErrorInvalidDeviceFunction ||
        error == cudaErrorUnsupportedPtxVersion || error == cudaErrorJitCompilerNotFound) {
        (void)cudaGetLastError();
        return lacks_code(properties, error);
    }
    TRY(failed(error, "starting the GPU"));
    TRY(failed(cudaMemGetInfo(&free_bytes, &total_bytes), "describing the GPU"));
    TRY(failed(cudaDriverGetVersion(&driver), "describing the GPU"));
    gpu->free_bytes = (int64_t)free_bytes;
    gpu->launcher.multiprocessors = properties.multiProcessorCount;
    gpu->launcher.shared_bytes = (int)properties.sharedMemPerBlockOptin;
    memcpy(gpu->uuid, properties.uuid.bytes, sizeof gpu->uuid);
    Phrase uuid = phrase("GPU");
    for (int k = 0; k < 16; k++)
        uuid = phrase("%s%s%02x", uuid.text, k == 0 || (k >= 4 && k <= 10 && k % 2 == 0) ? "-" : "",
                      (uint8_t)properties.uuid.bytes[k]);
    snprintf(gpu->name, sizeof gpu->name, "gpu: %s", properties.name);
    snprintf(gpu->detail, sizeof gpu->detail, "%.40s, driver for CUDA %d.%d", uuid.text, driver / 1000,
             driver % 1000 / 10);
    return STATUS_OK;
}

static Status start(Gpu *gpu) {
    TRY(enter(gpu, &gpu));
    // Waiting threads give way to the ones that are reading.
    TRY(failed(cudaSetDeviceFlags(cudaDeviceScheduleYield), "starting the GPU"));
    TRY(describe(gpu));
    for (cudaStream_t &stream : gpu->streams)
        TRY(failed(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream"));
    gpu->launcher.stream = gpu->streams[QUEUE_COMPUTE];
    return failed(gpu->launcher.reserve(0), "allocating scratch memory");
}

Status gpu_count(int *count) {
    cudaError_t error = cudaGetDeviceCount(count);
    if (error == cudaErrorInsufficientDriver)
        return FAIL(STATUS_RESOURCE, "there is no NVIDIA driver, or it is too old for CUDA %d",
                    __CUDACC_VER_MAJOR__);
    error = error == cudaSuccess && *count == 0 ? cudaErrorNoDevice : error;
    return error == cudaSuccess ? STATUS_OK : FAIL(STATUS_RESOURCE, "%s", cudaGetErrorString(error));
}

// Without device files, which are /dev/dxg under WSL, there is seldom a driver that takes time to ask.
Status gpu_glance(int *count) {
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (visible && (!*visible || *visible == '-'))
        return FAIL(STATUS_RESOURCE, "CUDA_VISIBLE_DEVICES names none");
    glob_t files = {};
    *count =
        glob("/dev/{nvidia[0-9]*,dxg}", GLOB_BRACE | GLOB_NOSORT, nullptr, &files) ? 0 : (int)files.gl_pathc;
    globfree(&files);
    return *count ? STATUS_OK : gpu_count(count);
}

Status gpu_open(int ordinal, Device **device) {
    int count;
    TRY(gpu_count(&count));
    if (ordinal >= count)
        return FAIL(STATUS_RESOURCE, "there is no gpu:%d; %d visible", ordinal, count);
    Gpu *gpu = new (std::nothrow) Gpu();
    if (!gpu)
        return FAIL(STATUS_RESOURCE, "out of memory");
    gpu->ordinal = ordinal;
    gpu->allocate = allocate;
    gpu->release = release;
    gpu->copy = copy;
    gpu->launch = launch;
    gpu->drain = drain;
    gpu->close = close_device;
    gpu->record = record;
    gpu->await = await;
    gpu->wait = wait;
    gpu->decode = decode;
    Status status = start(gpu);
    if (status == STATUS_OK)
        *device = gpu;
    else
        close_device(gpu);
    return status;
}

const char *gpu_toolkit(void) {
    return "CUDA " TEXT(__CUDACC_VER_MAJOR__) "." TEXT(__CUDACC_VER_MINOR__);
}

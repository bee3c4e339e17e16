// Where kernels run: the host's own cores, or a GPU.
//
// A device has a few queues. Work in one queue happens in order, some time after it is submitted;
// events order work between queues and tell the host that it is done. The host device does
// everything at once, on the calling thread. All functions are thread-safe.
#pragma once

#include "base/status.h"
#include "kernels/decode.h"
#include "kernels/kernels.h"

BEGIN_C

typedef enum { QUEUE_COMPUTE, QUEUE_DOWNLOAD, QUEUE_UPLOAD, N_QUEUES } Queue;
typedef enum { MEMORY_DEVICE, MEMORY_PINNED } MemoryKind;

typedef struct Event Event;
typedef struct Device Device;

struct Device {
    char name[320];   // as /provenance/device has it
    char detail[128]; // instruction set, or UUID and CUDA versions
    bool is_host;
    uint8_t uuid[16];   // of a GPU
    int64_t free_bytes; // when it was opened
    const int *cancel;  // set by its user, to pass to kernels that can be cut short; or NULL

    Status (*allocate)(Device *device, MemoryKind kind, int64_t size_bytes, void **data);
    // Nothing that is still queued may use the memory.
    void (*release)(Device *device, MemoryKind kind, void *data);
    // Either side may be host memory, which must stay as it is until the copy is done.
    Status (*copy)(Device *device, Queue queue, void *to, const void *from, int64_t size_bytes);
    // On QUEUE_COMPUTE. The arguments are copied.
    Status (*launch)(Device *device, KernelId kernel, const void *args);
    // Waits for everything in a queue.
    Status (*drain)(Device *device, Queue queue);
    void (*close)(Device *device);

    // The host device has no events. `record` creates *event if it is NULL; `close` destroys them all.
    Status (*record)(Device *device, Queue queue, Event **event);
    Status (*await)(Device *device, Queue queue, Event *event);
    // Waits for `end`. With a `start`, adds the time between the two to *seconds.
    Status (*wait)(Device *device, Event *start, Event *end, double *seconds);

    // Decodes chunks; NULL for the host device. The work is done when it returns, and the calls of up to
    // `workers` threads overlap each other and the queues. It adds its time to *seconds.
    Status (*decode)(Device *device, int workers, const DecodeArgs *args, bool *is_sound, double *seconds);
};

typedef enum { SIMD_AUTO, SIMD_BASELINE, SIMD_AVX2, SIMD_AVX512 } SimdLevel;

// These fail with STATUS_RESOURCE and the reason. `ordinal` counts the visible GPUs from 0.
MUST_USE Status cpu_open(SimdLevel simd, Device **device);
MUST_USE Status gpu_open(int ordinal, Device **device);
// Of the visible GPUs. Having none is a failure.
MUST_USE Status gpu_count(int *count);
// How many GPUs the node seems to have, without starting one, and so at once. Fails only if none is usable.
MUST_USE Status gpu_glance(int *count);
// "CUDA 13.0", or NULL in a build without it.
const char *gpu_toolkit(void);
// "nvCOMP 5.1", or NULL in a build without it.
const char *gpu_nvcomp(void);
// Loads that library, which takes a while. False if it is not there.
bool gpu_load_nvcomp(void);

// A copy on QUEUE_COMPUTE that has finished when it returns.
MUST_USE static inline Status device_copy_now(Device *device, void *to, const void *from,
                                              int64_t size_bytes) {
    if (size_bytes > 0)
        TRY(device->copy(device, QUEUE_COMPUTE, to, from, size_bytes));
    return device->drain(device, QUEUE_COMPUTE);
}

END_C

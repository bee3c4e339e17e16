// The host as a device.
#include <stdlib.h>

#include "base/arena.h"
#include "base/budget.h"
#include "kernels/cpu/cpu.h"
#include "kernels/device.h"

typedef struct {
    Device base;
    const CpuKernel *kernels;
} CpuDevice;

static Status allocate(Device *device, MemoryKind kind, int64_t size_bytes, void **data) {
    (void)device, (void)kind;
    *data = bulk_alloc(size_bytes);
    return *data ? STATUS_OK
                 : FAIL(STATUS_RESOURCE, "the system refused %s of memory", bytes_text(size_bytes).text);
}

static void release(Device *device, MemoryKind kind, void *data) {
    (void)device, (void)kind;
    free(data);
}

static Status copy(Device *device, Queue queue, void *to, const void *from, int64_t size_bytes) {
    (void)device, (void)queue;
    memcpy(to, from, (size_t)size_bytes);
    return STATUS_OK;
}

static Status launch(Device *device, KernelId kernel, const void *args) {
    ((CpuDevice *)device)->kernels[kernel](args);
    return STATUS_OK;
}

static Status drain(Device *device, Queue queue) {
    (void)device, (void)queue;
    return STATUS_OK;
}

static void close_device(Device *device) {
    free(device);
}

// NULL if this processor, or this build, lacks the level.
static const CpuKernel *kernels_for(SimdLevel level) {
#ifdef __x86_64__
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
                __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("fma");
    if (level == SIMD_AVX2 && avx2)
        return cpu_kernels_avx2;
    if (level == SIMD_AVX512 && avx2 && __builtin_cpu_supports("avx512f") &&
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl"))
        return cpu_kernels_avx512;
#endif
    return level == SIMD_BASELINE ? cpu_kernels_baseline : NULL;
}

Status cpu_open(SimdLevel simd, Device **device) {
    static const char *const names[] = {"auto", "baseline", "avx2", "avx512"};
    for (SimdLevel level = SIMD_AVX512; simd == SIMD_AUTO; level--)
        if (kernels_for(level))
            simd = level;
    if (!kernels_for(simd))
        return FAIL(STATUS_RESOURCE, "this processor lacks %s; leave `simd` at auto", names[simd]);
    CpuDevice *cpu = must_realloc(NULL, sizeof *cpu);
    *cpu = (CpuDevice){
        .base = {.name = "cpu",
                 .is_host = true,
                 .allocate = allocate,
                 .release = release,
                 .copy = copy,
                 .launch = launch,
                 .drain = drain,
                 .close = close_device},
        .kernels = kernels_for(simd),
    };
    snprintf(cpu->base.detail, sizeof cpu->base.detail, "%s", names[simd]);
    *device = &cpu->base;
    return STATUS_OK;
}

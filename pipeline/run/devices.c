#include "pipeline/run/devices.h"

#include "pipeline/run/ranks.h"

static void *open_gpu(void *context) {
    Devices *devices = context;
    int ordinal = devices->options->gpu_ordinal;
    if (gpu_open(ordinal < 0 ? ranks.own_on_node : ordinal, ordinal < 0, &devices->gpu) != STATUS_OK) {
        devices->gpu = NULL;
        devices->failure = phrase("%s", failure_text());
    }
    return NULL;
}

void devices_start(Devices *devices, const RunOptions *options) {
    *devices = (Devices){.options = options};
    if (options->device == DEVICE_CPU)
        return;
    devices->has_thread = pthread_create(&devices->thread, NULL, open_gpu, devices) == 0;
    if (!devices->has_thread)
        open_gpu(devices);
}

static void wait_for_gpu(Devices *devices) {
    if (devices->has_thread)
        pthread_join(devices->thread, NULL);
    devices->has_thread = false;
}

Status devices_choose(Devices *devices, bool is_quiet, Device **chosen) {
    DeviceChoice choice = devices->options->device;
    wait_for_gpu(devices);
    if (!devices->gpu && choice == DEVICE_GPU)
        return FAIL(STATUS_RESOURCE, "no usable GPU: %s; --device cpu runs without one",
                    devices->failure.text);
    int64_t lacks_gpu = !devices->gpu;
    TRY(ranks_max(&lacks_gpu, 1));
    if (lacks_gpu && choice == DEVICE_AUTO && !is_quiet)
        print_safely(stderr, "ppipe: note: running on the CPU, since no GPU is usable: %s\n",
                     devices->gpu ? "another rank has none" : devices->failure.text);
    TRY(cpu_open(devices->options->simd, &devices->host));
    *chosen = lacks_gpu ? devices->host : devices->gpu;
    return STATUS_OK;
}

void devices_close(Devices *devices) {
    wait_for_gpu(devices);
    if (devices->gpu)
        devices->gpu->close(devices->gpu);
    if (devices->host)
        devices->host->close(devices->host);
}

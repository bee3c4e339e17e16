#include "pipeline/run/devices.h"

#include <stdlib.h>

#include "pipeline/run/ranks.h"

// Starts at this rank's own GPU, and passes over any that is unusable, as a busy one in exclusive mode is.
static Status open_any_gpu(Device **gpu) {
    int count;
    Phrase first_failure = {""};
    TRY(gpu_count(&count));
    for (int k = 0; k < count; k++) {
        if (gpu_open((ranks.own_on_node + k) % count, gpu) == STATUS_OK)
            return STATUS_OK;
        first_failure = k ? first_failure : phrase("%s", failure_text());
    }
    return FAIL(STATUS_RESOURCE, "%s", first_failure.text);
}

static void *open_gpu(void *context) {
    Devices *devices = context;
    int ordinal = devices->options->gpu_ordinal;
    if ((ordinal < 0 ? open_any_gpu(&devices->gpu) : gpu_open(ordinal, &devices->gpu)) != STATUS_OK) {
        devices->gpu = NULL;
        devices->failure = phrase("%s", failure_text());
    }
    return NULL;
}

void devices_start(Devices *devices, const RunOptions *options) {
    *devices = (Devices){.options = options, .ranks_on_gpu = 1};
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

// Ordinals do not tell, since each rank may see other GPUs.
static Status count_ranks_on_gpu(Devices *devices) {
    const size_t size = sizeof devices->gpu->uuid;
    char *all = must_realloc(NULL, (size_t)ranks.count * size);
    Status status = ranks_gather(devices->gpu->uuid, (int)size, all);
    for (int rank = 0; status == STATUS_OK && rank < ranks.count; rank++)
        devices->ranks_on_gpu +=
            rank != ranks.own && memcmp(all + (size_t)rank * size, devices->gpu->uuid, size) == 0;
    free(all);
    return status;
}

Status devices_choose(Devices *devices, Notes *notes, Device **chosen) {
    DeviceChoice choice = devices->options->device;
    wait_for_gpu(devices);
    if (!devices->gpu && choice == DEVICE_GPU)
        return FAIL(STATUS_RESOURCE, "no usable GPU: %s; --device cpu runs without one",
                    devices->failure.text);
    int64_t lacks_gpu = !devices->gpu;
    TRY(ranks_max(&lacks_gpu, 1));
    if (lacks_gpu && choice == DEVICE_AUTO)
        note(notes, "running on the CPU, since no GPU is usable: %s",
             devices->gpu ? "another rank has none" : devices->failure.text);
    TRY(cpu_open(devices->options->simd, &devices->host));
    *chosen = lacks_gpu ? devices->host : devices->gpu;
    return lacks_gpu || !devices->gpu ? STATUS_OK : count_ranks_on_gpu(devices);
}

typedef struct {
    _Alignas(16) uint8_t out[256];
    uint8_t stored[256];
    Packet packet;
} Trial;

// Decodes one byte. `trial` is device memory.
static Status decode_trial(Device *gpu, Trial *trial, bool *works) {
    static const uint8_t zlib_stream[] = {0x78, 0x9C, 0x4B, 0x04, 0x00, 0x00, 0x62, 0x00, 0x62}; // "a"
    Trial own = {.packet = {trial->stored + 16, trial->out, sizeof zlib_stream - 6, 1}};
    DecodeArgs args = {.lists[LIST_DEFLATE] = {&trial->packet, 1, 1}};
    memcpy(own.stored + 14, zlib_stream, sizeof zlib_stream);
    TRY(device_copy_now(gpu, trial, &own, sizeof own));
    *works = gpu->decode(gpu, 1, &args, &(bool){false}, &(double){0}) == STATUS_OK;
    return STATUS_OK;
}

Status devices_try_nvcomp(Devices *devices, Notes *notes, bool *works) {
    Device *gpu = devices->gpu;
    void *trial;
    TRY(gpu->allocate(gpu, MEMORY_DEVICE, sizeof(Trial), &trial));
    Status status = decode_trial(gpu, trial, works);
    gpu->release(gpu, MEMORY_DEVICE, trial);
    TRY(status);
    Phrase reason = phrase("%s", *works ? "it fails on another rank" : failure_text());
    int64_t fails = !*works;
    TRY(ranks_max(&fails, 1));
    if (fails)
        note(notes, "the CPU decodes deflate and zstd, since %s does not run on this GPU and driver: %s",
             gpu_nvcomp(), reason.text);
    *works = !fails;
    return STATUS_OK;
}

void devices_close(Devices *devices) {
    wait_for_gpu(devices);
    if (devices->gpu)
        devices->gpu->close(devices->gpu);
    if (devices->host)
        devices->host->close(devices->host);
}

#include "pipeline/run/devices.h"

#include <stdlib.h>

#include "base/os.h"
#include "pipeline/run/ranks.h"

Status devices_open_host(Devices *devices) {
    return cpu_open(devices->options->simd, &devices->host);
}

// Starts at this rank's own GPU, and passes over any that is unusable, as a busy one in exclusive mode is.
static Status open_any_gpu(Devices *devices) {
    int count;
    Phrase first_failure = {""};
    TRY(gpu_count(&count));
    for (int k = 0; k < count && !devices->is_unwanted; k++) {
        if (gpu_open((ranks.own_on_node + k) % count, &devices->gpu) == STATUS_OK)
            return STATUS_OK;
        first_failure = k ? first_failure : phrase("%s", failure_text());
    }
    return FAIL(STATUS_RESOURCE, "%s", first_failure.text);
}

static void *open_gpu(void *context) {
    Devices *devices = context;
    int ordinal = devices->options->gpu_ordinal;
    if ((ordinal < 0 ? open_any_gpu(devices) : gpu_open(ordinal, &devices->gpu)) != STATUS_OK) {
        devices->gpu = NULL;
        devices->failure = phrase("%s", failure_text());
    }
    devices->has_answer = true;
    return NULL;
}

void devices_start_gpu(Devices *devices) {
    if (devices->gpu_asked)
        return;
    devices->gpu_asked = now_seconds();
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
static Status count_ranks_on_gpu(const Device *gpu, int *count) {
    const size_t size = sizeof gpu->uuid;
    char *all = must_realloc(NULL, (size_t)ranks.count * size);
    Status status = ranks_gather(gpu->uuid, (int)size, all);
    *count = 1;
    for (int rank = 0; status == STATUS_OK && rank < ranks.count; rank++)
        *count += rank != ranks.own && memcmp(all + (size_t)rank * size, gpu->uuid, size) == 0;
    free(all);
    return status;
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

// nvCOMP may load and yet have no code for this GPU or driver. Sets *works if it decodes on all ranks.
static Status try_nvcomp(Device *gpu, Notes *notes, bool *works) {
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

void devices_load_nvcomp(Devices *devices) {
    if (!devices->has_tried_nvcomp)
        devices->has_nvcomp = gpu_load_nvcomp();
    devices->has_tried_nvcomp = true;
}

Status devices_adopt_gpu(Devices *devices, Notes *notes, Resources *resources) {
    int sharing;
    wait_for_gpu(devices);
    int64_t lacks[] = {!devices->gpu, !devices->has_nvcomp};
    TRY(ranks_max(lacks, COUNT_OF(lacks)));
    if (lacks[0] && devices->gpu)
        devices->failure = phrase("another rank has none");
    if (lacks[0] || !devices->gpu)
        return STATUS_OK;
    TRY(count_ranks_on_gpu(devices->gpu, &sharing));
    resources->device_bytes = devices->gpu->free_bytes / 10 * 9 / sharing;
    TRY(ranks_min(&resources->device_bytes));
    resources->has_nvcomp = !lacks[1];
    if (resources->has_nvcomp)
        TRY(try_nvcomp(devices->gpu, notes, &resources->has_nvcomp));
    devices->is_adopted = true;
    return STATUS_OK;
}

void devices_close(Devices *devices) {
    devices->is_unwanted = true;
    wait_for_gpu(devices);
    if (devices->gpu)
        devices->gpu->close(devices->gpu);
    if (devices->host)
        devices->host->close(devices->host);
}

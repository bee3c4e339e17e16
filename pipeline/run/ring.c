#include "pipeline/run/ring.h"

#include "base/os.h"

static Status wait_for(const Ring *ring, Span *span) {
    double *seconds = span->seconds;
    span->seconds = NULL;
    return seconds ? ring->device->wait(ring->device, span->start, span->end, seconds) : STATUS_OK;
}

static char *slot_at(const Ring *ring, int slot) {
    return ring->slots + slot * ring->slot_bytes;
}

Status ring_next_slot(Ring *ring, char **slot) {
    *slot = slot_at(ring, ring->next_slot);
    return wait_for(ring, &ring->copies[ring->next_slot]);
}

// Copies to or from the next slot.
static Status start_copy(Ring *ring, Queue queue, void *to, const void *from, int64_t size_bytes) {
    Device *device = ring->device;
    Span *span = &ring->copies[ring->next_slot];
    Status status;
    pthread_mutex_lock(&ring->locks->of_queue[queue]);
    TRY_GOTO(device->record(device, queue, &span->start));
    TRY_GOTO(device->copy(device, queue, to, from, size_bytes));
    TRY_GOTO(device->record(device, queue, &span->end));
    span->seconds = queue == QUEUE_UPLOAD ? &ring->upload_seconds : &ring->download_seconds;
    ring->next_slot = (ring->next_slot + 1) % SLOTS_PER_WORKER;
done:
    pthread_mutex_unlock(&ring->locks->of_queue[queue]);
    return status;
}

Status ring_upload(Ring *ring, void *to, int64_t size_bytes) {
    // The previous tile's kernels are long done by now. Waiting here, not in the queue, blocks nobody else.
    TRY(ring_wait_for_kernels(ring));
    ring->last_upload = &ring->copies[ring->next_slot];
    return start_copy(ring, QUEUE_UPLOAD, to, slot_at(ring, ring->next_slot), size_bytes);
}

static Status wait_for_copies(Ring *ring) {
    ring->last_upload = NULL;
    for (int slot = 0; slot < SLOTS_PER_WORKER; slot++)
        TRY(wait_for(ring, &ring->copies[slot]));
    return STATUS_OK;
}

Status ring_download(Ring *ring, const void *from, int64_t size_bytes, Consumer consume, void *context) {
    TRY(ring_wait_for_kernels(ring));
    if (ring->device->is_host)
        return consume(context, from, size_bytes, 0);
    TRY(wait_for_copies(ring));
    int slot = ring->next_slot;
    for (int64_t done = 0, started = 0; done < size_bytes;
         done += ring->slot_bytes, slot = (slot + 1) % SLOTS_PER_WORKER) {
        for (; started < min64(size_bytes, done + SLOTS_PER_WORKER * ring->slot_bytes);
             started += ring->slot_bytes)
            TRY(start_copy(ring, QUEUE_DOWNLOAD, slot_at(ring, ring->next_slot), (const char *)from + started,
                           min64(ring->slot_bytes, size_bytes - started)));
        TRY(wait_for(ring, &ring->copies[slot]));
        TRY(consume(context, slot_at(ring, slot), min64(ring->slot_bytes, size_bytes - done), done));
    }
    return STATUS_OK;
}

Status ring_enter(Ring *ring, double *seconds) {
    Device *device = ring->device;
    if (ring->charged == seconds)
        return STATUS_OK;
    TRY(ring_leave(ring));
    ring->charged = seconds;
    if (device->is_host) {
        ring->host_start = now_seconds();
        return STATUS_OK;
    }
    if (ring->n_launches == ring->launches.count)
        PUSH(&ring->arena, ring->launches, (Span){0});
    pthread_mutex_lock(&ring->locks->of_queue[QUEUE_COMPUTE]);
    if (ring->last_upload)
        TRY(device->await(device, QUEUE_COMPUTE, ring->last_upload->end));
    ring->last_upload = NULL;
    return device->record(device, QUEUE_COMPUTE, &ring->launches.items[ring->n_launches].start);
}

Status ring_leave(Ring *ring) {
    double *seconds = ring->charged;
    ring->charged = NULL;
    if (seconds && ring->device->is_host)
        *seconds += now_seconds() - ring->host_start;
    if (!seconds || ring->device->is_host)
        return STATUS_OK;
    Span *span = &ring->launches.items[ring->n_launches++];
    Status status = ring->device->record(ring->device, QUEUE_COMPUTE, &span->end);
    span->seconds = status == STATUS_OK ? seconds : NULL;
    pthread_mutex_unlock(&ring->locks->of_queue[QUEUE_COMPUTE]);
    return status;
}

Status ring_wait_for_kernels(Ring *ring) {
    TRY(ring_leave(ring));
    for (; ring->n_launches; ring->n_launches--)
        TRY(wait_for(ring, &ring->launches.items[ring->n_launches - 1]));
    return STATUS_OK;
}

Status ring_drain(Ring *ring) {
    TRY(ring_wait_for_kernels(ring));
    return wait_for_copies(ring);
}

void ring_close(Ring *ring) {
    arena_free(&ring->arena);
}

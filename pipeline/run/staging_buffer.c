#include "pipeline/run/staging_buffer.h"

static Status send_slot(StagingBuffer *staging) {
    if (!staging->slot)
        return STATUS_OK;
    staging->slot = NULL;
    return ring_upload(staging->ring, staging->memory + staging->slot_start,
                       staging->staged_bytes - staging->slot_start);
}

static Status take_room(StagingBuffer *staging, int64_t at, int64_t size_bytes, char **room) {
    if (at + size_bytes > staging->slot_start + staging->ring->slot_bytes)
        TRY(send_slot(staging));
    if (!staging->slot) {
        TRY(ring_next_slot(staging->ring, &staging->slot));
        staging->slot_start = at;
    }
    *room = staging->slot + (at - staging->slot_start);
    staging->staged_bytes = at + size_bytes;
    return STATUS_OK;
}

Status staging_make_room(StagingBuffer *staging, int64_t size_bytes, int skew, char **room, char **landing) {
    int64_t at = round_up(staging->staged_bytes, 16) + skew;
    *landing = staging->memory + at;
    return take_room(staging, at, size_bytes, room);
}

Status staging_add(StagingBuffer *staging, const void *data, int64_t size_bytes, int skew, char **landing) {
    int64_t at = round_up(staging->staged_bytes, 16) + skew;
    *landing = staging->memory + at;
    for (int64_t done = 0; done < size_bytes; done += staging->ring->slot_bytes) {
        int64_t length = min64(staging->ring->slot_bytes, size_bytes - done);
        char *room;
        TRY(take_room(staging, at + done, length, &room));
        memcpy(room, (const char *)data + done, (size_t)length);
    }
    return STATUS_OK;
}

Status staging_land(StagingBuffer *staging) {
    TRY(send_slot(staging));
    staging->staged_bytes = 0;
    return ring_drain(staging->ring);
}

#include "pipeline/run/cargo.h"

static Status send_slot(Cargo *cargo) {
    if (!cargo->slot)
        return STATUS_OK;
    cargo->slot = NULL;
    return ring_upload(cargo->ring, cargo->staging + cargo->slot_start,
                       cargo->staged_bytes - cargo->slot_start);
}

static Status take_room(Cargo *cargo, int64_t at, int64_t size_bytes, char **room) {
    if (at + size_bytes > cargo->slot_start + cargo->ring->slot_bytes)
        TRY(send_slot(cargo));
    if (!cargo->slot) {
        TRY(ring_next_slot(cargo->ring, &cargo->slot));
        cargo->slot_start = at;
    }
    *room = cargo->slot + (at - cargo->slot_start);
    cargo->staged_bytes = at + size_bytes;
    return STATUS_OK;
}

Status cargo_make_room(Cargo *cargo, int64_t size_bytes, int skew, char **room, char **landing) {
    int64_t at = round_up(cargo->staged_bytes, 16) + skew;
    *landing = cargo->staging + at;
    return take_room(cargo, at, size_bytes, room);
}

Status cargo_add(Cargo *cargo, const void *data, int64_t size_bytes, int skew, char **landing) {
    int64_t at = round_up(cargo->staged_bytes, 16) + skew;
    *landing = cargo->staging + at;
    for (int64_t done = 0; done < size_bytes; done += cargo->ring->slot_bytes) {
        int64_t length = min64(cargo->ring->slot_bytes, size_bytes - done);
        char *room;
        TRY(take_room(cargo, at + done, length, &room));
        memcpy(room, (const char *)data + done, (size_t)length);
    }
    return STATUS_OK;
}

Status cargo_land(Cargo *cargo) {
    TRY(send_slot(cargo));
    cargo->staged_bytes = 0;
    return ring_drain(cargo->ring);
}

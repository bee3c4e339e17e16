// Sends a tile's chunks to the GPU as they are stored, with the lists (kernels/decode.h) that say how
// to decode them and where they go. The odd chunk that the GPU cannot take is decoded here, and sent whole.
#pragma once

#include "pipeline/read/feed.h"
#include "pipeline/run/cargo.h"

typedef struct {
    Cargo cargo;
    Reader *reader;
    int workers; // of the sweep
    const ShippingRoom *room;
    char *spare; // device memory, for chunks that are not decoded straight into their place
    int64_t spare_bytes;
    struct {
        char *items;
        int64_t capacity;
    } lists[N_LISTS];
    DecodeArgs args;
    bool decodes_here, is_sound;
} Shipper;

// Like feed_read, with `records` on the device. They are in place when it returns.
MUST_USE Status shipper_read(Shipper *shipper, const Feed *feed, const Selection *selection, char *records);
void shipper_close(Shipper *shipper);

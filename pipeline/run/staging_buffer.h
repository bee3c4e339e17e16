// One worker's bytes on their way to a staging buffer on the GPU, packed into its pinned slots.
#pragma once

#include "pipeline/run/ring.h"

typedef struct {
    Ring *ring;
    char *memory; // on the device
    int64_t staged_bytes;
    char *slot;         // being filled, or NULL
    int64_t slot_start; // where that goes in the staging buffer
} StagingBuffer;

// An item lands `skew` bytes after a multiple of 16. *landing is its address on the device.
enum { STAGING_PADDING = 32 }; // the most that this adds to an item

// Gives room in a slot for an item of up to a slot, to be filled at once.
MUST_USE Status staging_make_room(StagingBuffer *staging, int64_t size_bytes, int skew, char **room,
                                  char **landing);
// Copies an item of any size.
MUST_USE Status staging_add(StagingBuffer *staging, const void *data, int64_t size_bytes, int skew,
                            char **landing);
// Waits until everything has landed. The next item overwrites the first.
MUST_USE Status staging_land(StagingBuffer *staging);

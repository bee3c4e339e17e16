// Sends a tile's chunks to the GPU as they are stored, with the lists (kernels/decode.h) that say how
// to decode them and where they go. The odd chunk that the GPU cannot take is decoded here, and sent whole.
#pragma once

#include "pipeline/read/feed.h"
#include "pipeline/run/staging_buffer.h"

typedef struct {
    StagingBuffer staging;
    Reader *reader;
    int workers; // of the sweep
    const GpuDecodingRoom *room;
    char *spare; // device memory, for chunks that are not decoded straight into their place
    int64_t spare_bytes;
    struct {
        char *items;
        int64_t capacity;
    } lists[N_LISTS];
    DecodeArgs args;
    bool decodes_here, is_sound;
} GpuDecoder;

// Like feed_read, with `records` on the device. They are in place when it returns.
MUST_USE Status gpu_decoder_read(GpuDecoder *decoder, const Feed *feed, const Selection *selection,
                                 char *records);
void gpu_decoder_close(GpuDecoder *decoder);

// Chunks that cross the link as stored, and are decoded and put in place on the GPU.
//
// The GPU only ever says whether all went well. If not, the CPU decodes the same chunks, and it
// alone decides what is damage. So the GPU may refuse more than the CPU does, but never less. zstd is the
// exception, since it has no checksum and nvCOMP checks little.
#pragma once

#include "base/portable.h"

enum { MAX_BIT_BLOCK_BYTES = 48 * 1024, MAX_PLACED_RANK = 6 }; // the first is what shared memory always holds

// One LZ4 block of a bitshuffled chunk (see codecs/bitshuffle.c).
typedef struct {
    const uint8_t *in;
    uint8_t *out;
    int32_t in_bytes;
    uint16_t out_bytes;
    uint16_t width; // of an element; 0 for a chunk's tail, which is stored as it is
} BitBlock;

// A chunk, or a long block of one, that is compressed in one piece. By its list, it is:
// - an LZ4 block, or the bytes themselves if the two sizes are equal;
// - a zlib stream without its two-byte header, and without the checksum, which follows it;
// - a zstd frame.
// For the last two, both addresses are multiples of 16.
typedef struct {
    const uint8_t *in;
    uint8_t *out;
    int64_t in_bytes, out_bytes;
} Packet;

// Copies a box of records, of under 2^32.
typedef struct {
    const char *from;
    char *to;
    int64_t record_bytes;
    int64_t record_step, byte_step; // in `from`: 1 and the chunk's records if it is shuffled
    int64_t rank, count;
    int64_t extent[MAX_PLACED_RANK];
    int64_t from_stride[MAX_PLACED_RANK]; // in records
    int64_t to_stride[MAX_PLACED_RANK];   // in bytes
} Placement;

// The lists, in the order in which they are done.
enum { LIST_BACKGROUNDS, LIST_BLOCKS, LIST_LZ4, LIST_DEFLATE, LIST_ZSTD, LIST_PLACEMENTS, N_LISTS };

// How fast a typical packet is decoded, in bytes a second, as measured on an H200. Each gets one warp.
RULE double packet_rate(int list) {
    return list == LIST_LZ4 ? 80e6 : list == LIST_ZSTD ? 40e6 : 20e6;
}

typedef struct {
    const void *items; // device memory
    int64_t count;
    int64_t largest; // `out_bytes`, or a placement's `count`
} DecodeList;

typedef struct {
    DecodeList lists[N_LISTS];
} DecodeArgs;

RULE void place_record(const Placement *placement, uint32_t record) {
    int64_t from = 0, to = 0;
    for (int a = (int)placement->rank - 1; a >= 0; a--) {
        uint32_t rest = a ? record / (uint32_t)placement->extent[a] : 0,
                 index = record - rest * (uint32_t)placement->extent[a];
        from += index * placement->from_stride[a];
        to += index * placement->to_stride[a];
        record = rest;
    }
    for (int64_t k = 0; k < placement->record_bytes; k++)
        placement->to[to + k] = placement->from[from * placement->record_step + k * placement->byte_step];
}

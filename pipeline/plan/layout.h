// Sizes a sweep: its tiles, its workers and their memory.
#pragma once

#include "pipeline/plan/gpu_decoding.h"
#include "pipeline/plan/tiling.h"

enum { SLOTS_PER_WORKER = 2 };

typedef struct {
    Tiling tiling;
    Tiling strips; // of a tile, if the program runs in strips
    int workers;
    bool assigns_blocks; // see scheduler.h
    int64_t range_units, range_bytes;
    int64_t worker_bytes, scratch_offset; // of each worker's memory on the device
    GpuDecodingRoom gpu_decoding;
    int64_t slot_bytes;   // of each pinned slot
    int64_t reader_bytes; // for all workers' decoding and encoding
    int64_t host_bytes;   // in all, with `held_bytes` and the cache
    int64_t cache_bytes;  // the most that decoded chunks may take while they wait
    bool may_spill;       // they will want more, and go to a scratch file
} Layout;

// Also places the program's registers. Fails with STATUS_RESOURCE, saying what it would take.
MUST_USE Status layout_choose(const Program *program, const Resources *resources, Layout *layout);

// Cuts one tile's selection of a load into the parts that fill a pinned slot each.
void layout_slots(const SourceInfo *source, const Selection *selection, Tiling *parts);

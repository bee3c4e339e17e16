// Sizes a sweep: its tiles, its workers and their memory.
#pragma once

#include "pipeline/plan/program.h"
#include "pipeline/plan/tiling.h"

typedef struct {
    bool on_host;
    int threads, ranks; // the rest is for each rank

    int64_t batch_bytes;  // 0 to let the planner choose
    int64_t host_bytes;   // `memory`
    int64_t held_bytes;   // of that, what results already take
    int64_t device_bytes; // free on the GPU
} Resources;

enum { SLOTS_PER_WORKER = 2 };

typedef struct {
    Tiling tiling;
    int workers;
    bool deals_blocks; // see dealer.h
    int64_t hand, hand_bytes;
    int64_t worker_bytes, scratch_offset; // of each worker's registers and scratch, on the device
    int64_t slot_bytes;                   // of each pinned slot
    int64_t reader_bytes;                 // for all workers' decoding
    int64_t host_bytes;                   // in all, with `held_bytes` and the cache
    int64_t cache_bytes;                  // the most that decoded chunks may take while they wait
    bool may_spill;                       // they will want more, and go to a scratch file
} Layout;

// Also places the program's registers. Fails with STATUS_RESOURCE, saying what it would take.
MUST_USE Status layout_choose(const Program *program, const Resources *resources, Layout *layout);

// Cuts one tile's selection of a load into the parts that fill a pinned slot each.
void layout_slots(const SourceInfo *source, const Selection *selection, Tiling *parts);

// Decides which loads share a cache of decoded chunks, and sizes what waits in the caches.
//
// Slices of one source that move in step, such as `1:` and `:-1`, share one. A chunk then waits from the
// first tile that needs it to the last. Slices that are too far apart for that each decode their own.
#pragma once

#include "pipeline/plan/program.h"
#include "pipeline/plan/tiling.h"

typedef struct {
    int64_t waiting_bytes; // in all caches
    int64_t lag_records;   // the most that a shared cache keeps for later blocks
} ChunkSharing;

// Sets each load's `cache`. Sharing never makes more than `spare_bytes` wait, unless as much would without
// it.
ChunkSharing chunk_sharing_choose(const Program *program, const Tiling *tiling, int workers,
                                  int64_t spare_bytes);

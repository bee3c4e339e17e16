// Walks a tile's lanes in runs whose state entries are adjacent, and guards shared state.
//
// A large state exists once per process. It is guarded page by page, so threads that work on
// different lanes do not wait for each other.
#pragma once

#include "kernels/column.h"

enum { PAGE_LANES = 2048 };

typedef struct {
    int64_t offset; // in the tile, of the first lane's first element
    int64_t count;  // of lanes: at most PAGE_LANES
    int64_t state;  // the first lane's state entry
    int64_t next;   // the lane after this run
} Run;

// Lanes of a run are rows, one after another, if lanes->inner is 1; otherwise adjacent columns.
// Start with a zeroed Run. With `shared`, the run's page is locked until the next call.
bool run_next(const Lanes *lanes, bool shared, Run *run);

// Locks the page that holds a state entry.
void page_lock(int64_t entry);
void page_unlock(int64_t entry);

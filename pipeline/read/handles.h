// Opens stores when workers need them, and keeps few open at once: within the limit on descriptors, and
// within the catalog's room in memory.
#pragma once

#include "pipeline/read/store.h"

// Call when all stores are described. Returns the part of `memory` that reading keeps for itself.
int64_t handles_start(Catalog *catalog);
// Releases all that the catalog holds.
void handles_close(Catalog *catalog);

// Opens a store for the calling thread. To stay within the limits it closes idle ones, or waits for one to
// become idle, so a thread must not call it while it holds another.
MUST_USE Status store_acquire(Catalog *catalog, Store *store);
// Never waits. *is_acquired is false if there is no room.
MUST_USE Status store_try_acquire(Catalog *catalog, Store *store, bool *is_acquired);
void store_release(Catalog *catalog, Store *store);

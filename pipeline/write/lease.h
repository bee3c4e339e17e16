// Tells whether the runs that have used a folder are still alive, also where locks are lacking or hold
// only within a node.
//
// A run's lease is an empty file, "lease.<token>.<host>.<process>", whose time it renews every second.
// Another run is alive if its lease is renewed, and dead if it has none, or its process on this host is gone.
// Otherwise it is silent: killed on another host, or only stalled.
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include "base/arena.h"

typedef struct {
    uint64_t token;
    const char *path;
    int64_t renewed_ns;
} SilentRun;

typedef struct {
    const char *path; // NULL unless it is held
    VECTOR(SilentRun) silent;
    pthread_t renewer;
    sem_t released;
    bool has_renewer;
} Lease;

// Watches the other leases for a few seconds, if there are any, and removes those of the dead. Returns 0,
// EBUSY if another run is alive, or another errno. lease_release follows in any case.
MUST_USE int lease_take(Arena *arena, const char *folder, uint64_t token, Lease *lease);
void lease_release(Lease *lease);

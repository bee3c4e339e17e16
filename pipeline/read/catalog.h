// What all the inputs of a job share: the files that they read, the stores that are open, and the memory that
// reading takes besides the workers' buffers.
#pragma once

#include <pthread.h>

#include "base/notes.h"
#include "base/table.h"
#include "pipeline/h5/h5.h"

typedef struct Store Store;

enum { N_RECENT_SCALES = 16 };

typedef struct {
    Arena *arena;
    Notes *notes;
    bool force_library;
    VECTOR(Store *) stores;
    int n_sources;
    const char *recent_scales[N_RECENT_SCALES]; // netcdf.c's guesses at the path of a dimension scale
    int n_scales_named;

    // Kept by identity.c. While workers run, the HDF5 lock guards these.
    Arena file_arena;
    Table identities;
    VECTOR(const char *) paths; // every file that is read, or that a link leads through
    const char *kept_path;      // of the file that identity_open_and_keep has open, or NULL
    hid_t kept_file;

    int64_t memory_bytes;       // `memory`
    int64_t room_bytes;         // for the open stores together, unless one alone needs more
    int64_t arena_start_bytes;  // what the arena held before the inputs were described
    int64_t largest_need_bytes; // see catalog_need
    int most_open, most_descriptors;
    bool all_fit; // so that no store is ever closed

    pthread_mutex_t lock; // for handles.c: guards what follows, and the stores' handles
    pthread_cond_t released;
    Store **open;
    int n_open, n_descriptors;
    int64_t open_bytes, kept_bytes; // of open stores, and of the chunk indexes of closed ones
} Catalog;

// The catalog must not move afterwards.
void catalog_init(Catalog *catalog, Arena *arena, Notes *notes, bool force_library, int64_t memory_bytes);

// What the descriptions so far and `size_bytes` more count against `memory`.
int64_t catalog_counted_bytes(const Catalog *catalog, int64_t size_bytes);
// Fails with STATUS_RESOURCE unless the descriptions so far fit in `memory`, with `size_bytes` more that
// `label` takes just now for `purpose`.
MUST_USE Status catalog_fits(const Catalog *catalog, int64_t size_bytes, const char *label,
                             const char *purpose);
// The same for memory that it takes at some time during the run.
MUST_USE Status catalog_need(Catalog *catalog, int64_t size_bytes, const char *label, const char *purpose);

// One dataset in one file: where its bytes are, and how to get at them.
//
// libhdf5 does everything under one lock, decoding included. So it is asked once where the bytes
// are, and the workers read and decode them. Whatever is out of the ordinary is left to H5Dread.
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/notes.h"
#include "kernels/codecs/codecs.h"
#include "pipeline/h5/h5.h"

typedef enum {
    STORE_MEMORY, // an attribute
    STORE_FILL,   // never written
    STORE_CONTIGUOUS,
    STORE_CHUNKED,
    STORE_LIBRARY, // H5Dread
} StoreKind;

typedef struct {
    int64_t number; // in C order over the grid of chunks
    int64_t offset, size_bytes;
    uint32_t skipped_filters;
} ChunkEntry;

typedef struct {
    StoreKind kind;
    const char *label;         // "run.h5: /data"
    const char *path, *name;   // how to open it again
    const char *own_path;      // of the file that holds the bytes
    const char *why_library;   // for `check`
    const char *lacked_filter; // a message for when H5Dread fails, or NULL
    const char *external_prefix;
    Shape shape;
    hid_t record_type; // only for kinds that may call H5Dread
    int64_t record_bytes, storage_bytes;
    const char *fill; // one record
    const char *memory;
    int64_t offset; // of contiguous data, or what to add to a chunk's address

    Shape chunk; // of rank 0 unless it is read a chunk at a time
    int n_filters;
    Filter *filters;
    bool edges_unfiltered;
    bool reads_in_place; // unfiltered chunks with long rows, of which any part is cheap to read
    bool wants_index;    // otherwise H5Dread_chunk fetches each chunk, under the lock

    // While it is open. `index` is NULL if there is none, and lists only the written chunks.
    atomic_bool is_open;
    int users, fd;
    hid_t dataset;
    ChunkEntry *index;
    int64_t n_indexed;
} Store;

// What all the stores of a job share.
typedef struct {
    Arena *arena;
    Notes *notes;
    bool force_library;
    VECTOR(Store *) stores;
    VECTOR(const char *) paths; // every file that is read
    pthread_mutex_t lock;       // guards what follows, and the stores' handles
    Store **open;
    int n_open, most_open;
} Catalog;

void catalog_init(Catalog *catalog, Arena *arena, Notes *notes, bool force_library);
void catalog_close(Catalog *catalog);

// A new store that is read through H5Dread.
MUST_USE Status store_new(Catalog *catalog, hid_t dataset, const char *path, const char *name,
                          hid_t record_type, Store **store);
// Finds the fastest way to read a store that is not virtual. With `why_library`, H5Dread it must be.
MUST_USE Status store_describe(Catalog *catalog, hid_t dataset, const char *why_library, Store *store);
// Makes ready for H5Dread to meet a dataset's filters and external files. May set store->lacked_filter.
MUST_USE Status store_prepare_library(Catalog *catalog, hid_t dataset, Store *store);
Phrase store_method(const Store *store);
// The CODEC_ that a GPU needs for its chunks, or 0 if only the CPU can decode them.
unsigned store_codec(const Store *store);

// Opens a store for the calling thread, closing idle ones to stay within the descriptor limit.
MUST_USE Status store_acquire(Catalog *catalog, Store *store);
void store_release(Catalog *catalog, Store *store);

static inline int64_t store_chunk_bytes(const Store *store) {
    return size_mul(shape_count(&store->chunk), store->record_bytes);
}

// Whether listing a dataset's chunks is quick and can be trusted.
bool chunk_index_is_usable(hid_t dataset, const Store *store);
// Leaves store->index NULL if anything about the list is doubtful. Needs the HDF5 lock.
void chunk_index_load(hid_t dataset, Store *store);
// NULL for an unwritten chunk.
const ChunkEntry *chunk_index_find(const Store *store, int64_t number);
int64_t chunk_number(const Store *store, const int64_t *origin);

// Lets H5Dread use ppipe's own decoder for a filter that has no plugin. False if there is neither.
bool filter_offer_to_library(const Filter *filter);

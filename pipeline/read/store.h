// One dataset in one file: where its bytes are, and how to get at them.
//
// libhdf5 does everything under one lock, decoding included. So it is asked once where the bytes
// are, and the workers read and decode them. Whatever is out of the ordinary is left to H5Dread.
#pragma once

#include <stdatomic.h>

#include "kernels/codecs/codecs.h"
#include "pipeline/read/identity.h"
#include "pipeline/read/memory_array.h"

typedef enum {
    STORE_ABSENT, // a source of a virtual dataset that cannot be read; its label says why
    STORE_MEMORY, // an attribute
    STORE_ARRAY,  // a MemoryArray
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

enum { MOST_CACHE_BYTES = 32 * 1024 * 1024 };

struct Store {
    StoreKind kind;
    const char *label;         // "run.h5: /data"
    const char *path, *name;   // how to open it again
    hobj_ref_t reference;      // in `file`, to open it without a look-up; or 0
    const FileIdentity *file;  // that holds the bytes
    const char *why_library;   // for `check`
    const char *lacked_filter; // a message for when H5Dread fails, or NULL
    const char *external_prefix;
    bool is_virtual, has_live_source;
    const struct VirtualMap *map; // of a virtual source of a virtual dataset, unless it is complete
    int64_t series_gap;           // at least as many numbered sources in a row as it lacks
    Shape shape;
    hid_t record_type; // only for kinds that may call H5Dread
    int64_t record_bytes, storage_bytes;
    const char *fill;   // one record
    const char *memory; // of an attribute
    const MemoryArray *array;
    int64_t offset; // of contiguous data, or what to add to a chunk's address

    Shape chunk; // of rank 0 unless it is read a chunk at a time
    int n_filters;
    Filter *filters;
    bool edges_unfiltered;
    bool reads_in_place;        // unfiltered chunks with long rows, of which any part is cheap to read
    bool wants_index;           // otherwise H5Dread_chunk fetches each chunk, under the lock
    bool keeps_index;           // it is short, and in the arena
    const Shape *stored_chunk;  // as libhdf5 sees it, also if `chunk` has rank 0; NULL if it is not chunked
    int64_t stored_chunk_bytes; // decoded, in the file's type
    int64_t cache_bytes;        // for libhdf5's chunk cache

    // What it takes while it is open.
    int64_t open_bytes;
    int n_descriptors;

    // While it is open. `index` is NULL if there is none, and lists only the written chunks.
    atomic_bool is_open;
    int users, fd;
    hid_t dataset;
    ChunkEntry *index;
    int64_t n_indexed;
};

// A new store that is read through H5Dread. If it is virtual, its shape is left to virtual.h.
MUST_USE Status store_new(Catalog *catalog, hid_t dataset, const char *path, const char *name,
                          hid_t record_type, Store **store);
// Finds the fastest way to read a store that is not virtual. With `why_library`, H5Dread it must be.
MUST_USE Status store_describe(Catalog *catalog, hid_t dataset, const char *why_library, Store *store);
// Makes ready for H5Dread to meet a dataset's filters and external files. May set store->lacked_filter.
MUST_USE Status store_prepare_library(Catalog *catalog, hid_t dataset, Store *store);
Phrase store_method(const Store *store);
// The CODEC_ that a GPU needs for its chunks, or 0 if only the CPU can decode them.
unsigned store_codec(const Store *store);

// The most that libhdf5 takes for the open dataset, with a chunk cache of `cache_bytes`.
int64_t store_handle_bytes(const Store *store, int64_t cache_bytes);

static inline int64_t store_chunk_bytes(const Store *store) {
    return size_mul(shape_count(&store->chunk), store->record_bytes);
}

// The most that a list of the dataset's chunks takes. -1 if listing them is slow or cannot be trusted, or the
// list would take more than `most_bytes`.
int64_t chunk_index_bytes(hid_t dataset, const Store *store, int64_t most_bytes);
// Leaves store->index NULL if anything about the list is doubtful. Needs the HDF5 lock.
void chunk_index_load(hid_t dataset, Store *store);
// NULL for an unwritten chunk.
const ChunkEntry *chunk_index_find(const Store *store, int64_t number);
int64_t chunk_number(const Store *store, const int64_t *origin);

// Fills `filters`, which has room for MAX_FILTERS, from a dataset's creation list. Returns how many there
// are.
int filters_read(hid_t creation, Filter *filters);
// Lets H5Dread use ppipe's own decoder for a filter that has no plugin. False if there is neither.
bool filter_offer_to_library(const Filter *filter);
// For a dataset whose chunks come encoded. A filter that the program around the job has registered stays.
herr_t filter_add_for_writing(hid_t creation, const Filter *filter);
// Whether the dataset describes such chunks, whatever that filter has made of its values.
bool filters_are_as_written(hid_t dataset, const Filter *filters, int count);

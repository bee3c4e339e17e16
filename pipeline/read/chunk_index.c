// Lists where a dataset's chunks are in its file, so that workers can read them without libhdf5.
#include <stdlib.h>
#include <string.h>

#include "pipeline/read/store.h"

static int64_t grid_count(const Store *store) {
    int64_t count = 1;
    for (int a = 0; a < store->shape.rank; a++)
        count *= ceil_div(store->shape.extent[a], store->chunk.extent[a]);
    return count;
}

int64_t chunk_number(const Store *store, const int64_t *origin) {
    int64_t number = 0;
    for (int a = 0; a < store->shape.rank; a++)
        number = number * ceil_div(store->shape.extent[a], store->chunk.extent[a]) +
                 origin[a] / store->chunk.extent[a];
    return number;
}

int64_t chunk_index_bytes(hid_t dataset, const Store *store, int64_t most_bytes) {
    SCOPED hid_t space = H5Dget_space(dataset);
    hsize_t limits[H5S_MAX_RANK], written = 0;
    int unlimited = 0;
    H5Sget_simple_extent_dims(space, NULL, limits);
    for (int a = 0; a < store->shape.rank; a++)
        unlimited += limits[a] == H5S_UNLIMITED;
    // With one unlimited axis that is not the first, libhdf5 lists chunks at wrong coordinates.
    if (unlimited == 1 && limits[0] != H5S_UNLIMITED)
        return -1;
    // Without H5Dchunk_iter, listing takes quadratic time. It still pays for a very sparse dataset.
    int64_t count = grid_count(store), most = most_bytes / (int64_t)sizeof(ChunkEntry);
    if (count <= (HAVE_H5DCHUNK_ITER ? most : 1024))
        return count * (int64_t)sizeof(ChunkEntry);
    bool is_usable =
        H5Dget_num_chunks(dataset, space, &written) >= 0 && written <= (hsize_t)most &&
        (HAVE_H5DCHUNK_ITER || written <= 1024 || (written <= 16384 && (int64_t)written < count / 64));
    return is_usable ? (int64_t)(written * sizeof(ChunkEntry)) : -1;
}

typedef struct {
    hid_t dataset;
    const Store *store;
    bool in_chunks, unit_is_known; // some versions give offsets in chunks, not elements
    ChunkEntry *entries;
    int64_t count, capacity;
} Listing;

static bool is_at(const Listing *listing, const hsize_t *offset, bool in_chunks, haddr_t address) {
    hsize_t origin[H5S_MAX_RANK], size = 0;
    haddr_t found = HADDR_UNDEF;
    unsigned mask;
    for (int a = 0; a < listing->store->shape.rank; a++)
        origin[a] = offset[a] * (in_chunks ? (hsize_t)listing->store->chunk.extent[a] : 1);
    return H5Dget_chunk_info_by_coord(listing->dataset, origin, &mask, &found, &size) >= 0 &&
           found == address;
}

static int add_chunk(const hsize_t *offset, unsigned skipped_filters, haddr_t address, hsize_t size_bytes,
                     void *context) {
    Listing *listing = context;
    const Store *store = listing->store;
    int64_t origin[MAX_RANK];
    bool inside = true;
    for (int a = 0; a < store->shape.rank && !listing->unit_is_known; a++) {
        if (offset[a] == 0 || store->chunk.extent[a] == 1)
            continue;
        listing->unit_is_known = true;
        listing->in_chunks =
            offset[a] % (hsize_t)store->chunk.extent[a] || !is_at(listing, offset, false, address);
        if (listing->in_chunks && !is_at(listing, offset, true, address))
            return H5_ITER_ERROR;
    }
    for (int a = 0; a < store->shape.rank; a++) {
        origin[a] =
            size_mul((int64_t)(offset[a] & INT64_MAX), listing->in_chunks ? store->chunk.extent[a] : 1);
        inside &= origin[a] < store->shape.extent[a];
        if (inside && origin[a] % store->chunk.extent[a])
            return H5_ITER_ERROR;
    }
    if (!inside) // left over from a larger extent
        return H5_ITER_CONT;
    if (address > INT64_MAX / 2 || size_bytes > INT64_MAX / 4)
        return H5_ITER_ERROR;
    if (listing->count == listing->capacity)
        listing->entries =
            must_realloc(listing->entries, (size_t)(listing->capacity *= 2) * sizeof(ChunkEntry));
    listing->entries[listing->count++] = (ChunkEntry){
        chunk_number(store, origin), (int64_t)address + store->offset, (int64_t)size_bytes, skipped_filters};
    return H5_ITER_CONT;
}

static bool list_chunks(Listing *listing) {
    SCOPED hid_t space = H5Dget_space(listing->dataset);
    hsize_t count = 0;
    if (H5Dget_num_chunks(listing->dataset, space, &count) < 0)
        return false;
    listing->capacity = clamp64((int64_t)(count & INT64_MAX), 1,
                                max64(1, listing->store->open_bytes / (int64_t)sizeof(ChunkEntry)));
    listing->entries = must_realloc(NULL, (size_t)listing->capacity * sizeof(ChunkEntry));
#if HAVE_H5DCHUNK_ITER
    return count == 0 || H5Dchunk_iter(listing->dataset, H5P_DEFAULT, add_chunk, listing) >= 0;
#else
    listing->unit_is_known = true;
    for (hsize_t k = 0; k < count; k++) {
        hsize_t offset[H5S_MAX_RANK], size_bytes;
        haddr_t address;
        unsigned mask;
        if (H5Dget_chunk_info(listing->dataset, space, k, offset, &mask, &address, &size_bytes) < 0 ||
            add_chunk(offset, mask, address, size_bytes, listing) < 0)
            return false;
    }
    return true;
#endif
}

static int compare_entries(const void *a, const void *b) {
    int64_t x = ((const ChunkEntry *)a)->number, y = ((const ChunkEntry *)b)->number;
    return (x > y) - (x < y);
}

// Every kind of index lists its chunks in C order, so anything else is damage.
void chunk_index_load(hid_t dataset, Store *store) {
    Listing listing = {.dataset = dataset, .store = store};
    bool sound = list_chunks(&listing);
    for (int64_t k = 1; sound && k < listing.count; k++)
        sound = listing.entries[k - 1].number < listing.entries[k].number;
    if (!sound)
        free(listing.entries);
    store->index = sound ? listing.entries : NULL;
    store->n_indexed = sound ? listing.count : 0;
    store->wants_index = sound;
}

const ChunkEntry *chunk_index_find(const Store *store, int64_t number) {
    if (number < store->n_indexed && store->index[number].number == number)
        return &store->index[number];
    return bsearch(&(ChunkEntry){.number = number}, store->index, (size_t)store->n_indexed,
                   sizeof(ChunkEntry), compare_entries);
}

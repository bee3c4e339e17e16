#include "pipeline/read/handles.h"

#include <fcntl.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool needs_handles(const Store *store) {
    return store->kind >= STORE_CONTIGUOUS;
}

// Closed stores may keep their chunk indexes up to this, so that the next pass need not list them again.
static int64_t most_kept_bytes(const Catalog *catalog) {
    return catalog->room_bytes / 4;
}

int64_t handles_start(Catalog *catalog) {
    int64_t count = 0, descriptors = 0, size_bytes = 0;
    identity_close_kept(catalog);
    EACH (store, catalog->stores) {
        if (!needs_handles(*store))
            continue;
        count++;
        descriptors += (*store)->n_descriptors;
        size_bytes = size_add(size_bytes, (*store)->open_bytes);
    }
    catalog->all_fit = count <= catalog->most_open && descriptors <= catalog->most_descriptors &&
                       size_bytes <= catalog->room_bytes;
    if (catalog->stores.count)
        malloc_trim(0); // what libhdf5 took while the inputs were described
    int64_t open_bytes = max64(catalog->largest_need_bytes, min64(size_bytes, catalog->room_bytes));
    int64_t kept_bytes = catalog->all_fit ? 0 : min64(size_bytes, most_kept_bytes(catalog));
    return catalog_counted_bytes(catalog, open_bytes + kept_bytes);
}

static void close_store(Store *store) {
    if (store->fd >= 0)
        close(store->fd);
    if (store->dataset > 0) {
        h5_lock();
        h5_close(store->dataset);
        h5_unlock();
    }
    store->fd = -1;
    store->dataset = H5I_INVALID_HID;
    atomic_store(&store->is_open, false);
}

void handles_close(Catalog *catalog) {
    identity_close_kept(catalog);
    EACH (store, catalog->stores) {
        close_store(*store);
        h5_close((*store)->record_type);
        if (!(*store)->keeps_index)
            free((*store)->index);
    }
    free(catalog->open);
    arena_free(&catalog->file_arena);
    *catalog = (Catalog){0};
}

// The file stays open for as long as its dataset does.
static Status open_dataset(Catalog *catalog, Store *store) {
    SCOPED hid_t file = H5I_INVALID_HID;
    TRY(identity_open(catalog, store->reference ? store->file->path : store->path,
                      store->has_live_source ? OPEN_TO_READ_LIVE : OPEN_TO_READ, &file));
    SCOPED hid_t access = identity_link_access(catalog);
    H5Pset_chunk_cache(access, (size_t)clamp64(store->cache_bytes / (4 * KIB), 1, 12421) | 1,
                       (size_t)store->cache_bytes, 1);
    H5Pset_virtual_printf_gap(access, (hsize_t)store->series_gap);
    if (store->external_prefix)
        H5Pset_efile_prefix(access, store->external_prefix);
    store->dataset = store->reference ? H5Rdereference2(file, access, H5R_OBJECT, &store->reference)
                                      : H5Dopen2(file, store->name, access);
    Phrase reason = h5_reason();
    TRY(identity_check(store->file));
    if (store->dataset < 0)
        return FAIL(STATUS_INPUT, "%s can no longer be opened: %s", store->label, reason.text);
    if (store->wants_index)
        chunk_index_load(store->dataset, store);
    if (store->index) {
        h5_close(store->dataset);
        store->dataset = H5I_INVALID_HID;
    }
    return STATUS_OK;
}

static Status open_store(Catalog *catalog, Store *store) {
    if (store->kind != STORE_CONTIGUOUS && !store->index) {
        h5_lock();
        Status status = open_dataset(catalog, store);
        h5_unlock();
        TRY(status);
    }
    if (store->dataset <= 0) {
        TRY(identity_open_bytes(store->file, &store->fd));
        posix_fadvise(store->fd, 0, 0, POSIX_FADV_SEQUENTIAL);
    }
    atomic_store(&store->is_open, true);
    return STATUS_OK;
}

static int64_t kept_index_bytes(const Store *store) {
    return store->index && !store->keeps_index ? store->n_indexed * (int64_t)sizeof(ChunkEntry) : 0;
}

static bool close_oldest_idle(Catalog *catalog) {
    int k = 0;
    while (k < catalog->n_open && catalog->open[k]->users)
        k++;
    if (k == catalog->n_open)
        return false;
    Store *store = catalog->open[k];
    close_store(store);
    if (catalog->kept_bytes + kept_index_bytes(store) > most_kept_bytes(catalog)) {
        free(store->index);
        store->index = NULL;
    }
    catalog->kept_bytes += kept_index_bytes(store);
    catalog->open_bytes -= store->open_bytes;
    catalog->n_descriptors -= store->n_descriptors;
    memmove(&catalog->open[k], &catalog->open[k + 1], (size_t)(--catalog->n_open - k) * sizeof(Store *));
    return true;
}

static bool has_room_for(const Catalog *catalog, const Store *store) {
    return atomic_load(&store->is_open) || catalog->n_open == 0 ||
           (catalog->n_open < catalog->most_open &&
            catalog->n_descriptors + store->n_descriptors <= catalog->most_descriptors &&
            catalog->open_bytes + store->open_bytes <= catalog->room_bytes);
}

static Status admit(Catalog *catalog, Store *store) {
    int64_t was_kept_bytes = kept_index_bytes(store);
    Status status = open_store(catalog, store);
    if (status != STATUS_OK) {
        close_store(store);
        return status;
    }
    catalog->open = must_realloc(catalog->open, (size_t)(catalog->n_open + 1) * sizeof(Store *));
    catalog->open[catalog->n_open++] = store;
    catalog->kept_bytes -= was_kept_bytes;
    catalog->open_bytes += store->open_bytes;
    catalog->n_descriptors += store->n_descriptors;
    return STATUS_OK;
}

static Status acquire(Catalog *catalog, Store *store, bool waits, bool *is_acquired) {
    *is_acquired = !needs_handles(store) || (catalog->all_fit && atomic_load(&store->is_open));
    if (*is_acquired)
        return STATUS_OK;
    pthread_mutex_lock(&catalog->lock);
    while (!has_room_for(catalog, store)) {
        if (close_oldest_idle(catalog))
            continue;
        if (!waits)
            break;
        pthread_cond_wait(&catalog->released, &catalog->lock);
    }
    Status status =
        atomic_load(&store->is_open) || !has_room_for(catalog, store) ? STATUS_OK : admit(catalog, store);
    *is_acquired = atomic_load(&store->is_open);
    store->users += *is_acquired;
    pthread_mutex_unlock(&catalog->lock);
    return status;
}

Status store_acquire(Catalog *catalog, Store *store) {
    return acquire(catalog, store, true, &(bool){false});
}

Status store_try_acquire(Catalog *catalog, Store *store, bool *is_acquired) {
    return acquire(catalog, store, false, is_acquired);
}

void store_release(Catalog *catalog, Store *store) {
    if (!needs_handles(store) || catalog->all_fit)
        return;
    pthread_mutex_lock(&catalog->lock);
    if (--store->users == 0)
        pthread_cond_broadcast(&catalog->released);
    pthread_mutex_unlock(&catalog->lock);
}

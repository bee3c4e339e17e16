// Opens stores when workers need them, and keeps few open at once.
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "pipeline/read/store.h"

enum { MOST_OPEN = 128 };

void catalog_init(Catalog *catalog, Arena *arena, Notes *notes, bool force_library) {
    struct rlimit limit = {256, 256};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max > 65536 && limit.rlim_cur <= 65536 ? 65536
                     : limit.rlim_max > 65536                          ? limit.rlim_cur
                                                                       : limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    *catalog = (Catalog){.arena = arena,
                         .notes = notes,
                         .force_library = force_library,
                         .lock = PTHREAD_MUTEX_INITIALIZER,
                         .most_open = (int)clamp64((int64_t)(limit.rlim_cur / 8), 1, MOST_OPEN)};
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

void catalog_close(Catalog *catalog) {
    EACH (store, catalog->stores) {
        close_store(*store);
        h5_close((*store)->record_type);
        free((*store)->index);
    }
    free(catalog->open);
    *catalog = (Catalog){0};
}

// The file stays open for as long as its dataset does.
static Status open_dataset(Store *store) {
    SCOPED hid_t file = H5I_INVALID_HID;
    TRY(h5_open(store->path, &file));
    SCOPED hid_t access = H5Pcreate(H5P_DATASET_ACCESS);
    if (store->kind == STORE_LIBRARY && store->chunk.rank == 0)
        H5Pset_chunk_cache(access, 12421, 32 * MIB, 1);
    if (store->external_prefix)
        H5Pset_efile_prefix(access, store->external_prefix);
    store->dataset = H5Dopen2(file, store->name, access);
    if (store->dataset < 0)
        return FAIL(STATUS_INPUT, "%s can no longer be opened: %s", store->label, h5_reason().text);
    if (store->wants_index)
        chunk_index_load(store->dataset, store);
    if (store->index) {
        h5_close(store->dataset);
        store->dataset = H5I_INVALID_HID;
    }
    return STATUS_OK;
}

static Status open_store(Store *store) {
    if (store->kind != STORE_CONTIGUOUS && !store->index) {
        h5_lock();
        Status status = open_dataset(store);
        h5_unlock();
        TRY(status);
    }
    if (store->dataset <= 0)
        store->fd = open(store->own_path, O_RDONLY | O_CLOEXEC);
    if (store->dataset <= 0 && store->fd < 0)
        return FAIL(STATUS_INPUT, "%s: cannot open it: %s", store->own_path, strerror(errno));
    atomic_store(&store->is_open, true);
    return STATUS_OK;
}

static void close_oldest_idle(Catalog *catalog) {
    for (int k = 0; k < catalog->n_open; k++) {
        Store *store = catalog->open[k];
        if (store->users)
            continue;
        close_store(store);
        if (store->n_indexed > 4096) { // a long list is worth its memory only while in use
            free(store->index);
            store->index = NULL;
        }
        memmove(&catalog->open[k], &catalog->open[k + 1], (size_t)(--catalog->n_open - k) * sizeof(Store *));
        return;
    }
}

static bool needs_handles(const Store *store) {
    return store->kind != STORE_MEMORY && store->kind != STORE_FILL;
}

// When all fit, none is ever closed, and so the users need no counting.
static bool all_fit(const Catalog *catalog) {
    return catalog->stores.count <= catalog->most_open;
}

Status store_acquire(Catalog *catalog, Store *store) {
    if (!needs_handles(store) || (all_fit(catalog) && atomic_load(&store->is_open)))
        return STATUS_OK;
    Status status = STATUS_OK;
    pthread_mutex_lock(&catalog->lock);
    if (!atomic_load(&store->is_open)) {
        if (catalog->n_open >= catalog->most_open)
            close_oldest_idle(catalog);
        status = open_store(store);
        catalog->open = must_realloc(catalog->open, (size_t)(catalog->n_open + 1) * sizeof(Store *));
        catalog->open[catalog->n_open] = store;
        catalog->n_open += status == STATUS_OK;
    }
    store->users += status == STATUS_OK;
    pthread_mutex_unlock(&catalog->lock);
    return status;
}

void store_release(Catalog *catalog, Store *store) {
    if (!needs_handles(store) || all_fit(catalog))
        return;
    pthread_mutex_lock(&catalog->lock);
    store->users--;
    pthread_mutex_unlock(&catalog->lock);
}

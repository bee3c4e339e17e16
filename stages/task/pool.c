#include "stages/task/pool.h"

#include <stdlib.h>

#include "base/arena.h"

struct Allocation {
    Allocation *next;
    Place place;
    int64_t size_bytes;
    void *data;
};

void pool_init(Pool *pool, Device *device, Budget *budget) {
    *pool = (Pool){.device = device, .budget = budget, .lock = PTHREAD_MUTEX_INITIALIZER};
}

static Status obtain(const Pool *pool, Allocation *allocation, const char *purpose) {
    if (allocation->place == ON_HOST)
        return budget_alloc(pool->budget, allocation->size_bytes, purpose, &allocation->data);
    bool pinned = allocation->place == ON_HOST_PINNED;
    int64_t charge = pinned ? allocation->size_bytes : 0;
    TRY(budget_take(pool->budget, charge, purpose));
    Status status = pool->device->allocate(pool->device, pinned ? MEMORY_PINNED : MEMORY_DEVICE,
                                           allocation->size_bytes, &allocation->data);
    if (status == STATUS_OK)
        return STATUS_OK;
    budget_return(pool->budget, charge);
    return FAIL(status, "%s does not fit on the device: %s", purpose, failure_text());
}

Status pool_alloc(Pool *pool, Place place, int64_t size_bytes, const char *purpose, void *data) {
    Allocation obtained = {.place = pool->device->is_host ? ON_HOST : place, .size_bytes = size_bytes};
    TRY(obtain(pool, &obtained, purpose));
    Allocation *allocation = must_realloc(NULL, sizeof *allocation);
    pthread_mutex_lock(&pool->lock);
    *allocation = obtained;
    allocation->next = pool->allocations;
    pool->allocations = allocation;
    pthread_mutex_unlock(&pool->lock);
    memcpy(data, &obtained.data, sizeof obtained.data);
    return STATUS_OK;
}

static Status mirror(Pool *pool, Place place, const void *data, int64_t size_bytes, const char *purpose,
                     void *there) {
    void *copy = NULL;
    if (data && !pool->device->is_host) {
        TRY(pool_alloc(pool, place, size_bytes, purpose, &copy));
        TRY(device_copy_now(pool->device, copy, data, size_bytes));
        data = copy;
    }
    memcpy(there, &data, sizeof data);
    return STATUS_OK;
}

Status pool_upload(Pool *pool, const void *data, int64_t size_bytes, const char *purpose, void *on_device) {
    return mirror(pool, ON_DEVICE, data, size_bytes, purpose, on_device);
}

Status pool_download(Pool *pool, const void *data, int64_t size_bytes, const char *purpose, void *on_host) {
    return mirror(pool, ON_HOST, data, size_bytes, purpose, on_host);
}

static Status move_piece(Device *device, char *data, int64_t size_bytes, char *bounce, Stream *stream) {
    if (device->is_host)
        return stream_move(stream, data, size_bytes);
    if (!stream->reads)
        TRY(device_copy_now(device, bounce, data, size_bytes));
    TRY(stream_move(stream, bounce, size_bytes));
    return stream->reads ? device_copy_now(device, data, bounce, size_bytes) : STATUS_OK;
}

Status pool_move(Pool *pool, void *data, int64_t size_bytes, Stream *stream) {
    Buffer bounce = {0};
    Status status = pool->device->is_host ? STATUS_OK : buffer_reserve(&bounce, min64(size_bytes, MIB));
    for (int64_t done = 0; done < size_bytes && status == STATUS_OK; done += MIB)
        status =
            move_piece(pool->device, (char *)data + done, min64(MIB, size_bytes - done), bounce.data, stream);
    buffer_free(&bounce);
    return status;
}

static void release(const Pool *pool, Allocation *allocation) {
    if (allocation->place == ON_HOST)
        free(allocation->data);
    else
        pool->device->release(pool->device, allocation->place == ON_DEVICE ? MEMORY_DEVICE : MEMORY_PINNED,
                              allocation->data);
    if (allocation->place != ON_DEVICE)
        budget_return(pool->budget, allocation->size_bytes);
    free(allocation);
}

void pool_free(Pool *pool, void *data) {
    pthread_mutex_lock(&pool->lock);
    Allocation **link = &pool->allocations;
    while (*link && (*link)->data != data)
        link = &(*link)->next;
    Allocation *found = *link;
    if (found)
        *link = found->next;
    pthread_mutex_unlock(&pool->lock);
    if (found)
        release(pool, found);
}

void pool_close(Pool *pool) {
    while (pool->allocations)
        pool_free(pool, pool->allocations->data);
}

// Bulk allocations that end together. Host memory is charged to the budget. Thread-safe.
#pragma once

#include <pthread.h>

#include "base/budget.h"
#include "base/stream.h"
#include "kernels/device.h"

typedef enum { ON_DEVICE, ON_HOST, ON_HOST_PINNED } Place;

typedef struct Allocation Allocation;
typedef struct {
    Device *device;
    Budget *budget;
    pthread_mutex_t lock;
    Allocation *allocations;
} Pool;

void pool_init(Pool *pool, Device *device, Budget *budget);

// `data` is the address of any pointer. `purpose` names the memory in a failure's message.
MUST_USE Status pool_alloc(Pool *pool, Place place, int64_t size_bytes, const char *purpose, void *data);

// Host data that kernels can read: a copy, or on the host device the data itself.
MUST_USE Status pool_upload(Pool *pool, const void *data, int64_t size_bytes, const char *purpose,
                            void *on_device);
// The other way.
MUST_USE Status pool_download(Pool *pool, const void *data, int64_t size_bytes, const char *purpose,
                              void *on_host);

// Moves device memory through a stream.
MUST_USE Status pool_move(Pool *pool, void *data, int64_t size_bytes, Stream *stream);

// Nothing that is still queued may use the memory.
void pool_free(Pool *pool, void *data);
void pool_close(Pool *pool);

// Accounts for bulk host memory against the `memory` setting. Thread-safe.
#pragma once

#include <stdatomic.h>

#include "base/status.h"

typedef struct {
    int64_t limit_bytes;
    _Atomic int64_t used_bytes;
} Budget;

// Fails with STATUS_RESOURCE, naming `purpose` and the total that it would take.
MUST_USE Status budget_take(Budget *budget, int64_t size_bytes, const char *purpose);
void budget_return(Budget *budget, int64_t size_bytes);

// Takes from the budget and allocates; the memory is not zeroed.
MUST_USE Status budget_alloc(Budget *budget, int64_t size_bytes, const char *purpose, void **data);
void budget_free(Budget *budget, void *data, int64_t size_bytes);

// Memory aligned for any vector load, on huge pages when it is large. Release it with free().
void *bulk_alloc(int64_t size_bytes);

// A buffer that one thread reuses, growing it as needed. Growing discards the contents.
typedef struct {
    char *data;
    int64_t size_bytes;
} Buffer;

MUST_USE Status buffer_reserve(Buffer *buffer, int64_t size_bytes);
void buffer_free(Buffer *buffer);

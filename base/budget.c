#include "base/budget.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "base/text.h"

Status budget_take(Budget *budget, int64_t size_bytes, const char *purpose) {
    int64_t used = atomic_load(&budget->used_bytes);
    do {
        if (size_add(used, size_bytes) > budget->limit_bytes)
            return FAIL(STATUS_RESOURCE,
                        "%s does not fit in memory: the job needs %s or more, and `memory` is %s", purpose,
                        bytes_text(size_add(used, size_bytes)).text, bytes_text(budget->limit_bytes).text);
    } while (!atomic_compare_exchange_weak(&budget->used_bytes, &used, used + size_bytes));
    return STATUS_OK;
}

void budget_return(Budget *budget, int64_t size_bytes) {
    atomic_fetch_sub(&budget->used_bytes, size_bytes);
}

void *bulk_alloc(int64_t size_bytes) {
    bool huge = size_bytes >= 2 * MIB;
    void *data = NULL;
    if (posix_memalign(&data, huge ? 2 * MIB : 256, (size_t)max64(size_bytes, 1)) != 0)
        return NULL;
    if (huge)
        madvise(data, (size_t)size_bytes, MADV_HUGEPAGE);
    return data;
}

Status budget_alloc(Budget *budget, int64_t size_bytes, const char *purpose, void **data) {
    TRY(budget_take(budget, size_bytes, purpose));
    *data = bulk_alloc(size_bytes);
    if (*data)
        return STATUS_OK;
    budget_return(budget, size_bytes);
    return FAIL(STATUS_RESOURCE, "the system refused %s of memory for %s", bytes_text(size_bytes).text,
                purpose);
}

void budget_free(Budget *budget, void *data, int64_t size_bytes) {
    if (data)
        budget_return(budget, size_bytes);
    free(data);
}

Status buffer_reserve(Buffer *buffer, int64_t size_bytes) {
    if (buffer->data && size_bytes <= buffer->size_bytes)
        return STATUS_OK;
    buffer_free(buffer);
    size_bytes = size_add(size_bytes, size_bytes / 16); // compressed chunks vary a little in size
    buffer->data = bulk_alloc(size_bytes);
    if (!buffer->data)
        return FAIL(STATUS_RESOURCE, "the system refused %s of memory for a buffer",
                    bytes_text(size_bytes).text);
    buffer->size_bytes = size_bytes;
    return STATUS_OK;
}

void buffer_free(Buffer *buffer) {
    free(buffer->data);
    *buffer = (Buffer){0};
}

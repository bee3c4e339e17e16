#include "pipeline/read/catalog.h"

#include <sys/resource.h>

enum { MOST_OPEN = 128 };

// Reading may take this much without counting against `memory`. It is part of the 40 MiB that the manual
// allows for the program and its libraries.
static const int64_t UNCOUNTED_BYTES = 10 * MIB;
// What libhdf5 keeps for the datatype of each store.
static const int64_t TYPE_BYTES = KIB;

void catalog_init(Catalog *catalog, Arena *arena, Notes *notes, bool force_library, int64_t memory_bytes) {
    struct rlimit limit = {256, 256};
    getrlimit(RLIMIT_NOFILE, &limit);
    int64_t descriptors = limit.rlim_cur > INT32_MAX ? INT32_MAX : (int64_t)limit.rlim_cur;
    *catalog = (Catalog){.arena = arena,
                         .notes = notes,
                         .force_library = force_library,
                         .memory_bytes = memory_bytes,
                         .room_bytes = 6 * MIB + memory_bytes / 8,
                         .arena_start_bytes = arena_bytes(arena),
                         .most_open = (int)clamp64(descriptors / 8, 1, MOST_OPEN),
                         .most_descriptors = (int)(descriptors / 2),
                         .lock = PTHREAD_MUTEX_INITIALIZER,
                         .released = PTHREAD_COND_INITIALIZER};
}

int64_t catalog_counted_bytes(const Catalog *catalog, int64_t size_bytes) {
    int64_t described_bytes = arena_bytes(catalog->arena) - catalog->arena_start_bytes +
                              arena_bytes(&catalog->file_arena) + catalog->stores.count * TYPE_BYTES;
    return max64(0, size_add(described_bytes, size_bytes) - UNCOUNTED_BYTES);
}

Status catalog_fits(const Catalog *catalog, int64_t size_bytes, const char *label, const char *purpose) {
    int64_t counted_bytes = catalog_counted_bytes(catalog, size_bytes);
    return counted_bytes <= catalog->memory_bytes
               ? STATUS_OK
               : FAIL(STATUS_RESOURCE,
                      "%s: %s does not fit in memory: the job needs %s or more, and `memory` is %s", label,
                      purpose, bytes_text(counted_bytes).text, bytes_text(catalog->memory_bytes).text);
}

Status catalog_need(Catalog *catalog, int64_t size_bytes, const char *label, const char *purpose) {
    catalog->largest_need_bytes = max64(catalog->largest_need_bytes, size_bytes);
    return catalog_fits(catalog, size_bytes, label, purpose);
}

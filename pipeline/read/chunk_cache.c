#include "pipeline/read/chunk_cache.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/os.h"
#include "base/table.h"

void cache_init(ChunkCache *cache, CacheRoom *room, int64_t chunk_bytes) {
    *cache = (ChunkCache){.room = room,
                          .chunk_bytes = chunk_bytes,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .changed = PTHREAD_COND_INITIALIZER,
                          .furthest = {-1, -1},
                          .scratch_fd = -1};
}

static void free_entries(const ChunkCache *cache, CachedChunk *entry) {
    for (CachedChunk *next; entry; entry = next) {
        next = entry->next;
        budget_free(cache->room->budget, entry->data, cache->chunk_bytes);
        free(entry);
    }
}

void cache_close(ChunkCache *cache) {
    for (int64_t k = 0; k < cache->n_buckets; k++)
        free_entries(cache, cache->buckets[k]);
    free_entries(cache, cache->unused);
    free(cache->buckets);
    if (cache->scratch_fd >= 0)
        close(cache->scratch_fd);
}

static bool is_after(ChunkKey a, ChunkKey b) {
    return a.part != b.part ? a.part > b.part : a.number > b.number;
}

// The link to the key's entry, or the one that ends its bucket.
static CachedChunk **find(const ChunkCache *cache, ChunkKey key) {
    CachedChunk **link = &cache->buckets[hash_bytes(&key, sizeof key) % (uint64_t)cache->n_buckets];
    while (*link && ((*link)->key.part != key.part || (*link)->key.number != key.number))
        link = &(*link)->next;
    return link;
}

static void link_in(ChunkCache *cache, CachedChunk *entry) {
    entry->next = NULL;
    *find(cache, entry->key) = entry;
}

static void grow(ChunkCache *cache) {
    CachedChunk **old = cache->buckets;
    int64_t n_old = cache->n_buckets;
    cache->n_buckets = 2 * n_old + 61;
    size_t size = (size_t)cache->n_buckets * sizeof(CachedChunk *);
    cache->buckets = memset(must_realloc(NULL, size), 0, size);
    for (int64_t k = 0; k < n_old; k++)
        for (CachedChunk *entry = old[k], *next; entry; entry = next) {
            next = entry->next;
            link_in(cache, entry);
        }
    free(old);
}

static CachedChunk *new_entry(ChunkCache *cache) {
    CachedChunk *entry = must_realloc(NULL, sizeof *entry);
    CacheRoom *room = cache->room;
    *entry = (CachedChunk){.scratch_offset = cache->scratch_bytes};
    void *data;
    if (atomic_fetch_add(&room->used_bytes, cache->chunk_bytes) + cache->chunk_bytes <= room->limit_bytes &&
        budget_alloc(room->budget, cache->chunk_bytes, "a chunk", &data) == STATUS_OK)
        entry->data = data;
    else
        cache->scratch_bytes += cache->chunk_bytes;
    return entry;
}

static void retire(ChunkCache *cache, CachedChunk **link) {
    CachedChunk *entry = *link;
    assert(entry);
    *link = entry->next;
    entry->next = cache->unused;
    cache->unused = entry;
    cache->n_ahead -= entry->is_ahead;
    cache->count--;
}

bool cache_has_grown(ChunkCache *cache) {
    pthread_mutex_lock(&cache->lock);
    bool has_grown = cache->count > cache->tidy_at;
    pthread_mutex_unlock(&cache->lock);
    return has_grown;
}

void cache_drop_passed(ChunkCache *cache, bool (*is_passed)(const void *context, ChunkKey key),
                       const void *context) {
    pthread_mutex_lock(&cache->lock);
    for (int64_t k = 0; k < cache->n_buckets; k++)
        for (CachedChunk **link = &cache->buckets[k]; *link;)
            if ((*link)->state == CHUNK_READY && !(*link)->users && is_passed(context, (*link)->key))
                retire(cache, link);
            else
                link = &(*link)->next;
    cache->tidy_at = cache->count + cache->count / 4;
    pthread_mutex_unlock(&cache->lock);
}

static CachedChunk *add(ChunkCache *cache, ChunkKey key, int64_t wanted, bool is_ahead) {
    CachedChunk *entry = cache->unused ? cache->unused : new_entry(cache);
    cache->unused = entry->next;
    entry->key = key;
    entry->state = CHUNK_DECODING;
    entry->wanted = wanted;
    entry->is_ahead = is_ahead;
    cache->n_ahead += is_ahead;
    if (cache->count++ >= cache->n_buckets)
        grow(cache);
    link_in(cache, entry);
    return entry;
}

CachedChunk *cache_claim(ChunkCache *cache, ChunkKey key, int64_t wanted, int64_t taken, bool *is_new) {
    pthread_mutex_lock(&cache->lock);
    cache->furthest = is_after(key, cache->furthest) ? key : cache->furthest;
    CachedChunk *entry = cache->count ? *find(cache, key) : NULL;
    *is_new = !entry && taken < wanted;
    if (*is_new)
        entry = add(cache, key, wanted, false);
    if (entry)
        entry->users++;
    if (entry && entry->is_ahead) {
        entry->is_ahead = false;
        cache->n_ahead--;
    }
    pthread_mutex_unlock(&cache->lock);
    return entry;
}

CachedChunk *cache_claim_known(ChunkCache *cache, ChunkKey key) {
    bool is_new;
    return cache_claim(cache, key, 0, 0, &is_new);
}

bool cache_may_go_ahead(ChunkCache *cache, const CachedChunk *awaited, ChunkKey *furthest) {
    pthread_mutex_lock(&cache->lock);
    bool worthwhile = awaited->state == CHUNK_DECODING && cache->n_ahead < cache->room->most_ahead;
    *furthest = cache->furthest;
    pthread_mutex_unlock(&cache->lock);
    return worthwhile;
}

CachedChunk *cache_claim_ahead(ChunkCache *cache, ChunkKey key, int64_t wanted) {
    pthread_mutex_lock(&cache->lock);
    CachedChunk *entry = is_after(key, cache->furthest) ? add(cache, key, wanted, true) : NULL;
    cache->furthest = entry ? key : cache->furthest;
    pthread_mutex_unlock(&cache->lock);
    return entry;
}

static Status spill(ChunkCache *cache, const CachedChunk *entry, Reader *reader, const Store *store,
                    const int64_t *origin) {
    TRY(buffer_reserve(&reader->chunk, store_chunk_bytes(store)));
    TRY(chunk_fetch(reader, store, origin, reader->chunk.data));
    pthread_mutex_lock(&cache->lock);
    if (cache->scratch_fd < 0)
        cache->scratch_fd = open_scratch_file(cache->room->scratch_folder);
    int fd = cache->scratch_fd, error = errno;
    pthread_mutex_unlock(&cache->lock);
    error =
        fd < 0 ? error : write_fully(fd, reader->chunk.data, store_chunk_bytes(store), entry->scratch_offset);
    return !error ? STATUS_OK
                  : FAIL(STATUS_OUTPUT,
                         "cannot write decoded chunks to a scratch file in %s: %s; with more `memory` none "
                         "is needed",
                         cache->room->scratch_folder, strerror(error));
}

void cache_settle(ChunkCache *cache, CachedChunk *entry, Status status) {
    pthread_mutex_lock(&cache->lock);
    entry->state = status == STATUS_OK ? CHUNK_READY : CHUNK_FAILED;
    pthread_cond_broadcast(&cache->changed);
    pthread_mutex_unlock(&cache->lock);
}

Status cache_fill(ChunkCache *cache, CachedChunk *entry, Reader *reader, const Store *store,
                  const int64_t *origin) {
    Status status = entry->data ? chunk_fetch(reader, store, origin, entry->data)
                                : spill(cache, entry, reader, store, origin);
    cache_settle(cache, entry, status);
    return status;
}

bool cache_wait(ChunkCache *cache, const CachedChunk *entry) {
    pthread_mutex_lock(&cache->lock);
    while (entry->state == CHUNK_DECODING)
        pthread_cond_wait(&cache->changed, &cache->lock);
    bool ready = entry->state == CHUNK_READY;
    pthread_mutex_unlock(&cache->lock);
    return ready;
}

Status cache_take(ChunkCache *cache, CachedChunk *entry, int64_t taken, Reader *reader, const Piece *piece,
                  const Shape *chunk) {
    int64_t from_inputs = reader->totals.bytes_read;
    if (entry->data)
        piece_copy(piece, chunk, entry->data);
    else
        TRY(piece_pread(reader, piece, chunk, cache->scratch_fd, entry->scratch_offset, "the scratch file"));
    reader->totals.bytes_read = from_inputs;
    pthread_mutex_lock(&cache->lock);
    entry->wanted -= taken;
    if (--entry->users == 0 && entry->wanted <= 0)
        retire(cache, find(cache, entry->key));
    pthread_mutex_unlock(&cache->lock);
    return STATUS_OK;
}

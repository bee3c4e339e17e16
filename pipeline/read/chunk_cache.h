// Decoded chunks that several tiles need. Each knows how many of its records are still wanted, and
// goes when the last is taken, so that no chunk is decoded twice and none stays longer than it must.
// Beyond the memory allowed, chunks wait in a scratch file. Thread-safe.
#pragma once

#include "pipeline/read/piece.h"

// What the caches of a sweep share.
typedef struct {
    Budget *budget;
    int64_t limit_bytes;
    _Atomic int64_t used_bytes;
    const char *scratch_folder;
    int most_ahead; // chunks that may be decoded before anyone has asked for them
    // Other ranks, or an earlier run, take some of the records, so a count may never reach 0. Chunks
    // then also go once the sweep has passed them.
    bool is_partial;
} CacheRoom;

// Chunks are ordered by part, then number.
typedef struct {
    int64_t part, number;
} ChunkKey;

// What the whole sweep takes from a chunk.
typedef struct {
    int64_t records;
    int64_t end; // a flat index in the source that is beyond them all
} ChunkNeed;

typedef struct CachedChunk CachedChunk;
struct CachedChunk {
    CachedChunk *next;
    ChunkKey key;
    enum { CHUNK_DECODING, CHUNK_READY, CHUNK_FAILED } state;
    bool is_ahead;
    int users;
    ChunkNeed need;
    char *data; // or NULL if it is in the scratch file
    int64_t scratch_offset;
};

typedef struct {
    CacheRoom *room;
    int64_t chunk_bytes;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    CachedChunk **buckets, *unused; // an unused entry keeps its memory or its place in the file
    int64_t n_buckets, count, tidy_at;
    ChunkKey furthest; // that has been claimed; none after it has been touched
    int n_ahead;
    int scratch_fd;
    int64_t scratch_bytes;
} ChunkCache;

void cache_init(ChunkCache *cache, CacheRoom *room, int64_t chunk_bytes);
void cache_close(ChunkCache *cache);

// For `taken` records, of a tile that starts at flat index `position`. Gives NULL if the sweep needs no
// others, and the caller should decode the chunk for itself. Sets *is_new if the caller must fill the entry.
CachedChunk *cache_claim(ChunkCache *cache, ChunkKey key, ChunkNeed need, int64_t taken, int64_t position,
                         bool *is_new);

// Instead of waiting for `awaited`, a thread can decode the chunk after the furthest. The first
// says whether that is worthwhile; the second gives an entry to fill, unless another thread was quicker.
bool cache_may_go_ahead(ChunkCache *cache, const CachedChunk *awaited, ChunkKey *furthest);
CachedChunk *cache_claim_ahead(ChunkCache *cache, ChunkKey key, ChunkNeed need);

// Decodes a claimed chunk. Its store must be acquired.
MUST_USE Status cache_fill(ChunkCache *cache, CachedChunk *entry, Reader *reader, const Store *store,
                           const int64_t *origin);
// False if its decoding failed on another thread.
bool cache_wait(ChunkCache *cache, const CachedChunk *entry);
MUST_USE Status cache_take(ChunkCache *cache, CachedChunk *entry, Reader *reader, const Piece *piece,
                           const Shape *chunk);

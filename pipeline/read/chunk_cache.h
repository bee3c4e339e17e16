// Decoded chunks that several tiles or slices need. Each knows how many of its records are still wanted, and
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
} CacheRoom;

// Chunks are ordered by part, then number.
typedef struct {
    int64_t part, number;
} ChunkKey;

typedef struct CachedChunk CachedChunk;
struct CachedChunk {
    CachedChunk *next;
    ChunkKey key;
    enum { CHUNK_DECODING, CHUNK_READY, CHUNK_FAILED } state;
    bool is_ahead;
    int users;
    int64_t wanted; // records that the sweep has yet to take, each as often as it is broadcast
    char *data;     // or NULL if it is in the scratch file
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

// For `taken` of the `wanted` records that the whole sweep takes from a chunk. Gives NULL if that is all of
// them, and the caller should decode the chunk for itself. Sets *is_new if the caller must fill the entry.
CachedChunk *cache_claim(ChunkCache *cache, ChunkKey key, int64_t wanted, int64_t taken, bool *is_new);
// Claims a chunk only if it has an entry.
CachedChunk *cache_claim_known(ChunkCache *cache, ChunkKey key);

// Where some of the wanted records are never taken, chunks must be dropped once the sweep has passed them.
// The first says whether the cache has grown enough for another look. A chunk that is needed after all is
// only decoded again.
bool cache_has_grown(ChunkCache *cache);
void cache_drop_passed(ChunkCache *cache, bool (*is_passed)(const void *context, ChunkKey key),
                       const void *context);

// Instead of waiting for `awaited`, a thread can decode the chunk after the furthest. The first
// says whether that is worthwhile; the second gives an entry to fill, unless another thread was quicker.
bool cache_may_go_ahead(ChunkCache *cache, const CachedChunk *awaited, ChunkKey *furthest);
CachedChunk *cache_claim_ahead(ChunkCache *cache, ChunkKey key, int64_t wanted);

// Decodes a claimed chunk. Its store must be acquired.
MUST_USE Status cache_fill(ChunkCache *cache, CachedChunk *entry, Reader *reader, const Store *store,
                           const int64_t *origin);
// Ends the wait for an entry that the caller had to fill. cache_fill does so itself.
void cache_settle(ChunkCache *cache, CachedChunk *entry, Status status);
// False if its decoding failed on another thread.
bool cache_wait(ChunkCache *cache, const CachedChunk *entry);
MUST_USE Status cache_take(ChunkCache *cache, CachedChunk *entry, int64_t taken, Reader *reader,
                           const Piece *piece, const Shape *chunk);

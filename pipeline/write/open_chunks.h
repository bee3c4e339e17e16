// The chunks of a compressed result that have some of their elements. A chunk starts as zeros and no element
// is written twice, so the parts that two ranks have of it combine by OR. Not thread-safe. Zero-initialise it
// to start.
#pragma once

#include "base/arena.h"
#include "base/stream.h"

typedef struct {
    int64_t first;          // the flat index of its first element
    int64_t size_bytes;     // as it is stored, with any padding
    int64_t filled, wanted; // elements
} ChunkPlace;

typedef struct {
    ChunkPlace place;
    char *data;
} OpenChunk;

typedef struct {
    Arena arena;
    VECTOR(OpenChunk) list;
    VECTOR(char *) spares; // the memory of earlier chunks, zeroed again
} OpenChunks;

static inline bool chunk_is_whole(const OpenChunk *chunk) {
    return chunk->place.filled == chunk->place.wanted;
}

// The chunk at that place, which is opened if need be. It moves when another is opened or removed; its data
// does not.
OpenChunk *open_chunks_find(OpenChunks *chunks, ChunkPlace place);
// The caller then owns the data, and frees it or hands it to open_chunks_reuse.
OpenChunk open_chunks_remove(OpenChunks *chunks, OpenChunk *chunk);
void open_chunks_reuse(OpenChunks *chunks, char *zeroed);

// Writes them all, or adds those that it reads, which may make some whole.
MUST_USE Status open_chunks_serialize(OpenChunks *chunks, Stream *stream);
void open_chunks_clear(OpenChunks *chunks);

// Which bytes of a saved result have been written, and their CRC-32, so that a resumed run can tell
// whether they are still what they were. Not thread-safe. Zero-initialise it to start.
#pragma once

#include "base/arena.h"
#include "base/stream.h"

typedef struct {
    int64_t offset, size_bytes;
    uint64_t crc;
} Extent;

typedef struct {
    Arena arena;
    VECTOR(Extent) list; // by offset
} Extents;

// Joins it to its neighbours, up to a size that still lets many threads share the checking.
void extents_add(Extents *extents, Extent extent);
// Writes them all, or adds those that it reads.
MUST_USE Status extents_serialize(Extents *extents, Stream *stream);
void extents_clear(Extents *extents);

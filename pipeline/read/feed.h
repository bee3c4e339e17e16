// Reads one source during a sweep, a tile at a time, from any number of threads.
#pragma once

#include "pipeline/read/chunk_cache.h"
#include "pipeline/read/source.h"

typedef struct {
    const Source *source;
    Selection all;   // what the sweep will ask for,
    bool takes_once; // and whether it takes each record of that exactly once, as the cache needs
    ChunkCache cache;
} Feed;

void feed_open(Feed *feed, const SourceInfo *source, const Selection *all, bool takes_once, CacheRoom *room);
void feed_close(Feed *feed);

// Writes the selected records densely, in C order, each source->record_bytes apart.
MUST_USE Status feed_read(Feed *feed, Reader *reader, const Selection *selection, char *records);

// For a source that a GPU can decode: what feed_read would copy, and from where.
typedef struct {
    const Store *store;    // acquired
    const int64_t *origin; // of the chunk, in whose coordinates `piece` is; NULL for the fill value
    const Piece *piece;
    bool is_background; // later pieces cover some of it
} StoredPiece;

typedef Status (*PieceVisitor)(void *context, const StoredPiece *stored);
MUST_USE Status feed_visit(const Feed *feed, const Selection *selection, char *records, PieceVisitor visit,
                           void *context);

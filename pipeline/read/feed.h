// Reads one source during a sweep, a tile at a time, from any number of threads.
#pragma once

#include "base/picks.h"
#include "pipeline/read/chunk_cache.h"
#include "pipeline/read/source.h"

typedef struct Feed Feed;
struct Feed {
    const Source *source;
    Selection all;          // what the sweep will ask for,
    int64_t repeats;        // and how often: the sum of feed_read's `repeats` for each record
    const Picking *picking; // or NULL: see picked.h
    int picked_axis;
    // Feeds that share a cache form a list. The cache is the first one's.
    Feed *first, *next;
    ChunkCache own_cache;
    // What it takes from the oldest tile under way, and from that tile's block. Only feed_drop_passed reads
    // them.
    Selection oldest_tile, oldest_block;
};

// A source of row numbers is no more than its description.
static inline const SourceInfo *feed_info(const Feed *feed) {
    return (const SourceInfo *)feed->source;
}

void feed_open(Feed *feed, const SourceInfo *source, const Selection *all, int64_t repeats, CacheRoom *room);
// Makes a feed use the cache of another of its source.
void feed_share(Feed *feed, Feed *first);
void feed_close(Feed *feed);

// For a sweep that leaves some tiles out. Drops the chunks that no feed of the list needs from its oldest
// tile on.
void feed_drop_passed(Feed *first);

// Writes the selected records densely, in C order, each source->record_bytes apart. Each counts as taken
// `repeats` times.
MUST_USE Status feed_read(Feed *feed, Reader *reader, const Selection *selection, int64_t repeats,
                          char *records);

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

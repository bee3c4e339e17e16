#include "pipeline/read/feed.h"

#include <string.h>

#include "pipeline/read/handles.h"

void feed_open(Feed *feed, const SourceInfo *source, const Selection *all, bool takes_once, CacheRoom *room) {
    *feed = (Feed){
        .source = (const Source *)source, .all = *all, .takes_once = takes_once && source->chunk_bytes};
    cache_init(&feed->cache, room, source->chunk_bytes);
}

void feed_close(Feed *feed) {
    cache_close(&feed->cache);
}

// What a selection of the joined array takes from one part, and the offset at which that goes.
// False if nothing.
static bool piece_of_part(const Part *part, const Selection *selection, const int64_t *stride, Piece *piece,
                          int64_t *offset) {
    const Store *store = part->store;
    piece->record_bytes = store->record_bytes;
    piece->from.shape.rank = store->shape.rank;
    for (int a = 0; a < store->shape.rank; a++) {
        piece->from.start[a] = part->store_origin[a];
        piece->from.step[a] = piece->from.shape.extent[a] = 1;
        piece->to_stride[a] = 0;
    }
    *offset = 0;
    for (int a = 0; a < selection->shape.rank; a++) {
        Shared shared = part_shared(part, selection, a);
        int own = part->store_axis[a];
        if (shared.count == 0)
            return false;
        *offset += shared.first * stride[a];
        if (own < 0)
            continue;
        int64_t store_step = part_step(part, a).store_step;
        piece->from.start[own] += shared.own_first * store_step;
        piece->from.step[own] = shared.count > 1 ? shared.own_period * store_step : 1;
        piece->from.shape.extent[own] = shared.count;
        piece->to_stride[own] = stride[a] * shared.period;
    }
    return true;
}

// What the whole sweep takes from a part.
static bool all_of_part(const Feed *feed, const Part *part, Piece *all) {
    static const int64_t no_stride[MAX_RANK] = {0};
    int64_t offset;
    return piece_of_part(part, &feed->all, no_stride, all, &offset);
}

// Moves `origin` to the next chunk that a selection touches, in C order, or with `restart` to the first.
static bool next_chunk(const Store *store, const Selection *from, int64_t *origin, bool restart) {
    for (int a = store->chunk.rank - 1; a >= 0; a--) {
        int64_t chunk = store->chunk.extent[a], first = 0;
        bool moves = !restart && positions_within(from->start[a], from->step[a], from->shape.extent[a],
                                                  origin[a] + chunk, INT64_MAX, &first);
        origin[a] = (from->start[a] + (moves ? first * from->step[a] : 0)) / chunk * chunk;
        if (moves)
            return true;
    }
    return restart;
}

// The part of a piece within one chunk, in the chunk's own coordinates.
static void piece_of_chunk(const Store *store, const Piece *piece, const int64_t *origin, Piece *local) {
    const Selection *from = &piece->from;
    local->from.shape.rank = from->shape.rank;
    assert(from->shape.rank == store->chunk.rank);
    local->record_bytes = piece->record_bytes;
    int64_t offset = 0, first;
    for (int a = 0; a < from->shape.rank; a++) {
        local->from.shape.extent[a] = positions_within(from->start[a], from->step[a], from->shape.extent[a],
                                                       origin[a], origin[a] + store->chunk.extent[a], &first);
        local->from.start[a] = from->start[a] + first * from->step[a] - origin[a];
        local->from.step[a] = from->step[a];
        local->to_stride[a] = piece->to_stride[a];
        offset += first * piece->to_stride[a];
    }
    local->to = piece->to ? piece->to + offset : NULL;
}

// Of a record of a part, in the joined array.
static int64_t flat_index(const Feed *feed, const Part *part, const int64_t *in_store) {
    const Shape *whole = &feed->source->info.shape;
    int64_t index = 0;
    for (int a = 0; a < whole->rank; a++) {
        int own = part->store_axis[a];
        PartStep step = part_step(part, a);
        index = index * whole->extent[a] + part->box.origin[a] +
                (own < 0 ? 0 : (in_store[own] - part->store_origin[own]) / step.store_step * step.step);
    }
    return index;
}

static ChunkNeed need_of_chunk(const Feed *feed, const Part *part, const Piece *all, const int64_t *origin) {
    Piece local;
    int64_t last[MAX_RANK];
    piece_of_chunk(part->store, all, origin, &local);
    for (int a = 0; a < local.from.shape.rank; a++)
        last[a] = origin[a] + local.from.start[a] + (local.from.shape.extent[a] - 1) * local.from.step[a];
    return (ChunkNeed){shape_count(&local.from.shape), flat_index(feed, part, last) + 1};
}

static bool is_unwritten(const Store *store, const int64_t *origin) {
    return store->index && !chunk_index_find(store, chunk_number(store, origin));
}

// Decodes the first chunk after `key` that the sweep will need. *found is false if there is none.
static Status decode_ahead(Feed *feed, Reader *reader, ChunkKey key, bool *found) {
    const Parts *parts = &feed->source->parts;
    int64_t origin[MAX_RANK];
    Piece all = {0};
    Store *store = parts->items[key.part].store;
    for (int a = store->chunk.rank - 1; a >= 0; a--) {
        int64_t across = ceil_div(store->shape.extent[a], store->chunk.extent[a]);
        origin[a] = key.number % across * store->chunk.extent[a];
        key.number /= across;
    }
    *found = all_of_part(feed, &parts->items[key.part], &all) && next_chunk(store, &all.from, origin, false);
    if (!*found && ++key.part < parts->count) {
        store = parts->items[key.part].store;
        *found = store->chunk.rank && !store->reads_in_place &&
                 all_of_part(feed, &parts->items[key.part], &all) &&
                 next_chunk(store, &all.from, origin, true);
    }
    if (*found)
        TRY(store_try_acquire(feed->source->catalog, store, found));
    if (!*found)
        return STATUS_OK;
    key.number = chunk_number(store, origin);
    *found = !is_unwritten(store, origin);
    CachedChunk *entry =
        *found
            ? cache_claim_ahead(&feed->cache, key, need_of_chunk(feed, &parts->items[key.part], &all, origin))
            : NULL;
    Status status = entry ? cache_fill(&feed->cache, entry, reader, store, origin) : STATUS_OK;
    store_release(feed->source->catalog, store);
    return status;
}

static Status decode_alone(Reader *reader, const Store *store, const int64_t *origin, const Piece *local) {
    if (shape_equal(&local->from.shape, &store->chunk) && piece_is_dense(local))
        return chunk_fetch(reader, store, origin, local->to);
    TRY(buffer_reserve(&reader->chunk, store_chunk_bytes(store)));
    TRY(chunk_fetch(reader, store, origin, reader->chunk.data));
    piece_copy(local, &store->chunk, reader->chunk.data);
    return STATUS_OK;
}

static Status decode_shared(Feed *feed, Reader *reader, const Part *part, const Piece *all, int64_t position,
                            const int64_t *origin, const Piece *local) {
    const Store *store = part->store;
    ChunkKey key = {part - feed->source->parts.items, chunk_number(store, origin)};
    bool is_new;
    CachedChunk *entry = cache_claim(&feed->cache, key, need_of_chunk(feed, part, all, origin),
                                     shape_count(&local->from.shape), position, &is_new);
    if (is_new)
        TRY(cache_fill(&feed->cache, entry, reader, store, origin));
    // Neighbouring tiles wait for the same chunk. Decoding the next ones keeps their threads busy.
    for (bool found = true; entry && found && cache_may_go_ahead(&feed->cache, entry, &key);)
        TRY(decode_ahead(feed, reader, key, &found));
    if (entry && cache_wait(&feed->cache, entry))
        return cache_take(&feed->cache, entry, reader, local, &store->chunk);
    return decode_alone(reader, store, origin,
                        local); // after another thread's failure, this finds its message
}

// Whether a selection takes all of a chunk that the dataset has, so that no other tile needs it.
static bool takes_whole_chunk(const Store *store, const Selection *from, const int64_t *origin) {
    for (int a = 0; a < from->shape.rank; a++) {
        int64_t end = min64(store->shape.extent[a], origin[a] + store->chunk.extent[a]);
        if ((from->step[a] > 1 && end - origin[a] > 1) || from->start[a] > origin[a] ||
            from->start[a] + (from->shape.extent[a] - 1) * from->step[a] < end - 1)
            return false;
    }
    return true;
}

// Takes a small chunk in one read with those after it that the selection wants next, as far as they follow
// one another in the file. Larger unfiltered chunks are better read straight to their place.
static Status read_neighbours(Reader *reader, const Store *store, const Selection *from,
                              const int64_t *origin, const ChunkEntry *entry) {
    if (entry->size_bytes > (store->reads_in_place ? 16 * KIB : READ_AHEAD_BYTES / 2) ||
        chunk_at_hand(reader, store, entry) || !takes_whole_chunk(store, from, origin))
        return STATUS_OK;
    int64_t next[MAX_RANK], end = entry->offset + entry->size_bytes;
    memcpy(next, origin, (size_t)from->shape.rank * sizeof *next);
    while (next_chunk(store, from, next, false) && takes_whole_chunk(store, from, next)) {
        const ChunkEntry *later = chunk_index_find(store, chunk_number(store, next));
        if (!later || later->offset != end || end + later->size_bytes - entry->offset > READ_AHEAD_BYTES)
            break;
        end += later->size_bytes;
    }
    return end > entry->offset + entry->size_bytes ? chunks_read_together(reader, store, entry->offset, end)
                                                   : STATUS_OK;
}

static Status read_chunks(Feed *feed, Reader *reader, const Part *part, const Piece *piece) {
    const Store *store = part->store;
    int64_t origin[MAX_RANK];
    Piece all, local;
    all.to = NULL;
    bool shares = feed->takes_once && !store->reads_in_place && all_of_part(feed, part, &all);
    for (bool first = true; next_chunk(store, &piece->from, origin, first); first = false) {
        piece_of_chunk(store, piece, origin, &local);
        const ChunkEntry *entry = store->index ? chunk_index_find(store, chunk_number(store, origin)) : NULL;
        if (entry)
            TRY(read_neighbours(reader, store, &piece->from, origin, entry));
        bool is_in_place = entry && store->reads_in_place && entry->size_bytes == store_chunk_bytes(store);
        const char *at_hand = is_in_place ? chunk_at_hand(reader, store, entry) : NULL;
        if (store->index && !entry)
            piece_fill(&local, store->fill);
        else if (at_hand)
            piece_copy(&local, &store->chunk, at_hand);
        else if (is_in_place)
            TRY(piece_pread(reader, &local, &store->chunk, store->fd, entry->offset, store->label));
        else {
            TRY(shares ? decode_shared(feed, reader, part, &all, flat_index(feed, part, piece->from.start),
                                       origin, &local)
                       : decode_alone(reader, store, origin, &local));
            continue;
        }
        reader->totals.bytes_decoded += shape_count(&local.from.shape) * store->record_bytes;
    }
    return STATUS_OK;
}

typedef struct {
    Feed *feed;
    Reader *reader;
} Reading;

static Status read_piece(void *context, const Part *part, const Piece *piece) {
    Feed *feed = ((Reading *)context)->feed;
    Reader *reader = ((Reading *)context)->reader;
    const Store *store = part->store;
    if (store->chunk.rank)
        return read_chunks(feed, reader, part, piece);
    if (!part->is_background && store->kind != STORE_MEMORY)
        reader->totals.bytes_decoded += shape_count(&piece->from.shape) * store->record_bytes;
    switch (store->kind) {
    case STORE_MEMORY: piece_copy(piece, &store->shape, store->memory); return STATUS_OK;
    case STORE_FILL: piece_fill(piece, store->fill); return STATUS_OK;
    case STORE_CONTIGUOUS:
        return piece_pread(reader, piece, &store->shape, store->fd, store->offset, store->label);
    default: return piece_h5dread(reader, piece, store);
    }
}

static Status each_part(const Source *source, const Selection *selection, char *records,
                        Status (*visit)(void *context, const Part *part, const Piece *piece), void *context) {
    const Part *parts = source->parts.items;
    if (shape_count(&selection->shape) == 0 || !parts)
        return STATUS_OK;
    int64_t stride[MAX_RANK], offset, top = 0, bottom = 0;
    shape_strides(&selection->shape, source->info.record_bytes, stride);
    if (selection->shape.rank) {
        top = selection->start[0];
        bottom = top + (selection->shape.extent[0] - 1) * selection->step[0];
    }
    for (int k = last_at_or_before(&parts->reach, sizeof(Part), source->parts.count, top);
         k < source->parts.count && parts[k].box.origin[0] <= bottom; k++) {
        Piece piece;
        if (!piece_of_part(&parts[k], selection, stride, &piece, &offset))
            continue;
        piece.to = records + offset;
        Store *store = parts[k].store;
        if (store->kind == STORE_ABSENT)
            return FAIL(STATUS_INPUT, "%s", store->label);
        TRY(store_acquire(source->catalog, store));
        Status status = visit(context, &parts[k], &piece);
        store_release(source->catalog, store);
        if (status == STATUS_INPUT && store->file) // what looks like damage may be a change
            TRY(identity_check(store->file));
        TRY(status);
    }
    return STATUS_OK;
}

Status feed_read(Feed *feed, Reader *reader, const Selection *selection, char *records) {
    const Source *source = feed->source;
    TRY(each_part(source, selection, records, read_piece, &(Reading){feed, reader}));
    return source->times ? joined_times_apply(source->times, selection, source->info.record_bytes, records)
                         : STATUS_OK;
}

typedef struct {
    PieceVisitor visit;
    void *context;
} Visiting;

static Status visit_chunks(void *context, const Part *part, const Piece *piece) {
    const Visiting *visiting = context;
    const Store *store = part->store;
    if (store->kind == STORE_FILL)
        return visiting->visit(visiting->context, &(StoredPiece){store, NULL, piece, part->is_background});
    int64_t origin[MAX_RANK];
    Piece local;
    for (bool first = true; next_chunk(store, &piece->from, origin, first); first = false) {
        piece_of_chunk(store, piece, origin, &local);
        TRY(visiting->visit(visiting->context,
                            &(StoredPiece){store, is_unwritten(store, origin) ? NULL : origin, &local}));
    }
    return STATUS_OK;
}

Status feed_visit(const Feed *feed, const Selection *selection, char *records, PieceVisitor visit,
                  void *context) {
    return each_part(feed->source, selection, records, visit_chunks, &(Visiting){visit, context});
}

#include "pipeline/read/feed.h"

#include <string.h>

#include "pipeline/read/handles.h"

void feed_open(Feed *feed, const SourceInfo *source, const Selection *all, int64_t repeats, CacheRoom *room) {
    *feed = (Feed){.source = (const Source *)source, .all = *all, .repeats = repeats, .first = feed};
    cache_init(&feed->own_cache, room, source->chunk_bytes);
}

void feed_share(Feed *feed, Feed *first) {
    assert(first->first == first && feed->source == first->source);
    feed->first = first;
    feed->next = first->next;
    first->next = feed;
}

void feed_close(Feed *feed) {
    cache_close(&feed->own_cache);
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

static void chunk_origin(const Store *store, int64_t number, int64_t *origin) {
    for (int a = store->chunk.rank - 1; a >= 0; a--) {
        int64_t across = ceil_div(store->shape.extent[a], store->chunk.extent[a]);
        origin[a] = number % across * store->chunk.extent[a];
        number /= across;
    }
}

// How many records the whole sweep takes from a chunk through one feed, and which.
static int64_t all_of_chunk(const Feed *feed, const Part *part, const int64_t *origin, Piece *local) {
    Piece all;
    all.to = NULL;
    if (!all_of_part(feed, part, &all))
        return 0;
    piece_of_chunk(part->store, &all, origin, local);
    return shape_count(&local->from.shape);
}

static int64_t wanted_of_chunk(const Feed *feed, const Part *part, const int64_t *origin) {
    int64_t wanted = 0;
    Piece local;
    for (feed = feed->first; feed; feed = feed->next)
        wanted += feed->repeats * all_of_chunk(feed, part, origin, &local);
    return wanted;
}

// Where the last record of a piece of a chunk lies in the joined array.
static void last_position(const Part *part, const int64_t *origin, const Selection *local,
                          int64_t *position) {
    for (int a = 0; a < part->box.shape.rank; a++) {
        int own = part->store_axis[a];
        position[a] = part->box.origin[a];
        if (own < 0)
            continue;
        PartStep step = part_step(part, a);
        int64_t in_store =
            origin[own] + local->start[own] + (local->shape.extent[own] - 1) * local->step[own];
        position[a] += (in_store - part->store_origin[own]) / step.store_step * step.step;
    }
}

static bool is_beyond(const int64_t *position, const Selection *box, int axis) {
    return position[axis] > box->start[axis] + (box->shape.extent[axis] - 1) * box->step[axis];
}

// Whether a position comes before a box, in the C order of a grid of such boxes.
static bool is_before(const int64_t *position, const Selection *box) {
    for (int a = 0; a < box->shape.rank && !is_beyond(position, box, a); a++)
        if (position[a] < box->start[a])
            return true;
    return false;
}

static bool has_passed(const Feed *feed, const int64_t *position) {
    bool is_in_block = true;
    for (int a = 0; a < feed->all.shape.rank; a++)
        is_in_block &= !is_beyond(position, &feed->oldest_block, a);
    return is_before(position, is_in_block ? &feed->oldest_tile : &feed->oldest_block);
}

static bool all_have_passed(const void *first, ChunkKey key) {
    const Part *part = &((const Feed *)first)->source->parts.items[key.part];
    int64_t origin[MAX_RANK], last[MAX_RANK] = {0};
    Piece local;
    chunk_origin(part->store, key.number, origin);
    for (const Feed *feed = first; feed; feed = feed->next) {
        if (!all_of_chunk(feed, part, origin, &local))
            continue;
        last_position(part, origin, &local.from, last);
        if (!has_passed(feed, last))
            return false;
    }
    return true;
}

void feed_drop_passed(Feed *first) {
    cache_drop_passed(&first->own_cache, all_have_passed, first);
}

static bool is_unwritten(const Store *store, const int64_t *origin) {
    return store->index && !chunk_index_find(store, chunk_number(store, origin));
}

// Decodes the first chunk after `key` that a list's first feed will need. *found is false if there is none.
static Status decode_ahead(Feed *feed, Reader *reader, ChunkKey key, bool *found) {
    const Parts *parts = &feed->source->parts;
    int64_t origin[MAX_RANK];
    Piece all = {0};
    Store *store = parts->items[key.part].store;
    chunk_origin(store, key.number, origin);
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
    // After another feed's chunk, the next may be one that no feed wants.
    int64_t wanted = is_unwritten(store, origin) ? 0 : wanted_of_chunk(feed, &parts->items[key.part], origin);
    *found = wanted > 0;
    CachedChunk *entry = *found ? cache_claim_ahead(&feed->own_cache, key, wanted) : NULL;
    Status status = entry ? cache_fill(&feed->own_cache, entry, reader, store, origin) : STATUS_OK;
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
    if (!entry || entry->size_bytes > (store->reads_in_place ? 16 * KIB : READ_AHEAD_BYTES / 2) ||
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

typedef struct {
    Feed *feed;
    Reader *reader;
    int64_t repeats;
} Reading;

// Copies `local` from a chunk that has to be decoded. `stored` is its entry in the index, if there is one.
static Status read_decoded(const Reading *reading, const Part *part, const Selection *from,
                           const int64_t *origin, const ChunkEntry *stored, const Piece *local) {
    Feed *feed = reading->feed;
    Reader *reader = reading->reader;
    const Store *store = part->store;
    int64_t taken = reading->repeats * shape_count(&local->from.shape);
    ChunkCache *cache = &feed->first->own_cache;
    ChunkKey key = {part - feed->source->parts.items, chunk_number(store, origin)};
    bool is_new = false;
    // Counting for every feed of a list is left to whichever comes first.
    CachedChunk *entry = feed->first->next ? cache_claim_known(cache, key) : NULL;
    if (!entry && feed->source->info.chunk_bytes && !store->reads_in_place)
        entry = cache_claim(cache, key, wanted_of_chunk(feed, part, origin), taken, &is_new);
    if (!entry || is_new) {
        Status status = read_neighbours(reader, store, from, origin, stored);
        if (status != STATUS_OK && entry)
            cache_settle(cache, entry, status);
        TRY(status);
    }
    if (is_new)
        TRY(cache_fill(cache, entry, reader, store, origin));
    // Neighbouring tiles wait for the same chunk. Decoding the next ones keeps their threads busy.
    for (bool found = true; entry && found && cache_may_go_ahead(cache, entry, &key);)
        TRY(decode_ahead(feed->first, reader, key, &found));
    if (entry && cache_wait(cache, entry))
        return cache_take(cache, entry, taken, reader, local, &store->chunk);
    // After another thread's failure, this finds its message.
    return decode_alone(reader, store, origin, local);
}

static Status read_chunks(const Reading *reading, const Part *part, const Piece *piece) {
    Reader *reader = reading->reader;
    const Store *store = part->store;
    int64_t origin[MAX_RANK];
    Piece local;
    for (bool first = true; next_chunk(store, &piece->from, origin, first); first = false) {
        piece_of_chunk(store, piece, origin, &local);
        const ChunkEntry *entry = store->index ? chunk_index_find(store, chunk_number(store, origin)) : NULL;
        if (store->index && !entry) {
            piece_fill(&local, store->fill);
        } else if (entry && store->reads_in_place && entry->size_bytes == store_chunk_bytes(store)) {
            TRY(read_neighbours(reader, store, &piece->from, origin, entry));
            const char *at_hand = chunk_at_hand(reader, store, entry);
            if (at_hand)
                piece_copy(&local, &store->chunk, at_hand);
            else
                TRY(piece_pread(reader, &local, &store->chunk, store->fd, entry->offset, store->label));
        } else {
            TRY(read_decoded(reading, part, &piece->from, origin, entry, &local));
            continue;
        }
        reader->totals.bytes_decoded += shape_count(&local.from.shape) * store->record_bytes;
    }
    return STATUS_OK;
}

static Status read_piece(void *context, const Part *part, const Piece *piece) {
    Reader *reader = ((Reading *)context)->reader;
    const Store *store = part->store;
    if (store->chunk.rank)
        return read_chunks(context, part, piece);
    if (!part->is_background && store->kind != STORE_MEMORY)
        reader->totals.bytes_decoded += shape_count(&piece->from.shape) * store->record_bytes;
    switch (store->kind) {
    case STORE_MEMORY: piece_copy(piece, &store->shape, store->memory); return STATUS_OK;
    case STORE_ARRAY: piece_copy_array(piece, store->array); return STATUS_OK;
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

Status feed_read(Feed *feed, Reader *reader, const Selection *selection, int64_t repeats, char *records) {
    const Source *source = feed->source;
    TRY(each_part(source, selection, records, read_piece, &(Reading){feed, reader, repeats}));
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

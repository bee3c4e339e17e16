#include "pipeline/read/sample.h"

#include "pipeline/read/handles.h"
#include "pipeline/read/piece.h"

static const int64_t MOST_SAMPLED_BYTES = 64 * MIB; // since `check` must stay quick

// The middle one, since data often starts with blank frames or margins.
static Status read_middle_chunk(Reader *reader, const Store *store, ChunkEntry *entry) {
    int64_t origin[MAX_RANK];
    for (int a = 0; a < store->shape.rank; a++)
        origin[a] = store->shape.extent[a] / 2 / store->chunk.extent[a] * store->chunk.extent[a];
    if (!store->index) {
        TRY(chunk_locate(reader, store, origin, entry));
    } else if (store->n_indexed) {
        *entry = store->index[store->n_indexed / 2];
        TRY(buffer_reserve(&reader->stored, entry->size_bytes));
        TRY(chunk_read(reader, store, entry, reader->stored.data));
    }
    return STATUS_OK;
}

static void profile_chunk(const uint8_t *stored, int64_t stored_bytes, Lz4Profile *profile) {
    Lz4Walk walk;
    int64_t sequences = 0;
    if (!lz4_walk_start(&walk, stored, stored_bytes))
        return;
    while (lz4_walk_next(&walk) && walk.size)
        sequences += walk.stored == walk.size ? 0 : lz4_count_sequences(stored + walk.at, walk.stored);
    if (walk.done && walk.done == walk.out_bytes)
        *profile = (Lz4Profile){min64(walk.block_bytes, walk.out_bytes), sequences * MIB / walk.out_bytes};
}

Lz4Profile sample_lz4(const Source *source) {
    Lz4Profile profile = {source->info.chunk_bytes, MIB / 4};
    Store *store = NULL;
    for (int k = 0; k < source->parts.count && !(store && k > source->parts.count / 2); k++)
        if (store_codec(source->parts.items[k].store) == CODEC_LZ4)
            store = source->parts.items[k].store;
    if (!store || store_chunk_bytes(store) > MOST_SAMPLED_BYTES ||
        store_acquire(source->catalog, store) != STATUS_OK)
        return profile;
    Reader reader = {0};
    ChunkEntry entry = {0};
    if (read_middle_chunk(&reader, store, &entry) == STATUS_OK && !entry.skipped_filters)
        profile_chunk((const uint8_t *)reader.stored.data, entry.size_bytes, &profile);
    reader_free(&reader);
    store_release(source->catalog, store);
    return profile;
}

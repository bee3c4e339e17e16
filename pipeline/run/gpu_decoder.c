#include "pipeline/run/gpu_decoder.h"

#include <stdlib.h>

#include "pipeline/read/picked.h"
#include "pipeline/run/trace.h"

static const int64_t item_bytes[N_LISTS] = {
    [LIST_BACKGROUNDS] = sizeof(Placement),
    [LIST_BLOCKS] = sizeof(BitBlock),
    [LIST_LZ4] = sizeof(Packet),
    [LIST_DEFLATE] = sizeof(Packet),
    [LIST_ZSTD] = sizeof(Packet),
    [LIST_PLACEMENTS] = sizeof(Placement),
};

static void *add_item(GpuDecoder *decoder, int list, int64_t size) {
    DecodeList *held = &decoder->args.lists[list];
    if (held->count == decoder->lists[list].capacity) {
        decoder->lists[list].capacity = 2 * held->count + 64;
        decoder->lists[list].items = must_realloc(decoder->lists[list].items,
                                                  (size_t)(decoder->lists[list].capacity * item_bytes[list]));
    }
    held->largest = max64(held->largest, size);
    return decoder->lists[list].items + held->count++ * item_bytes[list];
}

static int64_t lists_bytes(const GpuDecoder *decoder) {
    int64_t total = 0;
    for (int list = 0; list < N_LISTS; list++)
        total += decoder->args.lists[list].count * item_bytes[list];
    return total;
}

static Status flush(GpuDecoder *decoder) {
    Device *device = decoder->staging.ring->device;
    DecodeArgs args = decoder->args;
    bool is_sound = false;
    decoder->args = (DecodeArgs){0};
    decoder->spare_bytes = 0;
    for (int list = 0; list < N_LISTS; list++) {
        char *landing;
        TRY(staging_add(&decoder->staging, decoder->lists[list].items,
                        args.lists[list].count * item_bytes[list], 0, &landing));
        args.lists[list].items = landing;
    }
    TRY(staging_land(&decoder->staging));
    TRY(TRACED("decode", device->decode(device, decoder->workers, &args, &is_sound,
                                        &decoder->reader->totals.decode_seconds)));
    decoder->is_sound &= is_sound;
    return STATUS_OK;
}

// Half of the lists' room stays free for the next chunk's blocks.
static Status make_room(GpuDecoder *decoder, int64_t stored_bytes, int64_t spare_bytes) {
    const GpuDecodingRoom *room = decoder->room;
    bool fits = decoder->staging.staged_bytes + stored_bytes + STAGING_PADDING <=
                    room->staging_bytes - DECODE_LISTS_BYTES &&
                decoder->spare_bytes + spare_bytes <= room->spare_bytes &&
                lists_bytes(decoder) < DECODE_LISTS_BYTES / 2 - 4 * KIB;
    return fits ? STATUS_OK : flush(decoder);
}

// `chunk` is NULL for a single record that fills the piece.
static void add_placement(GpuDecoder *decoder, int list, const Piece *piece, const Shape *chunk,
                          const char *from, bool is_shuffled) {
    const Selection *part = &piece->from;
    int64_t stride[MAX_RANK] = {0};
    if (chunk)
        shape_strides(chunk, 1, stride);
    Placement placement = {.to = piece->to,
                           .record_bytes = piece->record_bytes,
                           .record_step = is_shuffled ? 1 : piece->record_bytes,
                           .byte_step = is_shuffled ? shape_count(chunk) : 1,
                           .count = shape_count(&part->shape)};
    for (int a = 0; a < part->shape.rank; a++) {
        int64_t extent = part->shape.extent[a], from_stride = stride[a] * part->step[a],
                last = placement.rank - 1;
        from += part->start[a] * stride[a] * placement.record_step;
        if (extent == 1)
            continue;
        if (last >= 0 && placement.from_stride[last] == extent * from_stride &&
            placement.to_stride[last] == extent * piece->to_stride[a])
            extent *= placement.extent[--placement.rank];
        placement.extent[placement.rank] = extent;
        placement.from_stride[placement.rank] = from_stride;
        placement.to_stride[placement.rank++] = piece->to_stride[a];
    }
    placement.from = from;
    *(Placement *)add_item(decoder, list, placement.count) = placement;
}

static Status send_fill(GpuDecoder *decoder, const StoredPiece *stored) {
    const Store *store = stored->store;
    char *landing;
    TRY(make_room(decoder, store->record_bytes, 0));
    TRY(staging_add(&decoder->staging, store->fill, store->record_bytes, 0, &landing));
    add_placement(decoder, stored->is_background ? LIST_BACKGROUNDS : LIST_PLACEMENTS, stored->piece, NULL,
                  landing, false);
    if (!stored->is_background)
        decoder->reader->totals.bytes_decoded +=
            shape_count(&stored->piece->from.shape) * store->record_bytes;
    return STATUS_OK;
}

static Status send_decoded(GpuDecoder *decoder, const StoredPiece *stored) {
    Reader *reader = decoder->reader;
    int64_t chunk_bytes = store_chunk_bytes(stored->store);
    char *landing;
    TRY(buffer_reserve(&reader->chunk, chunk_bytes));
    TRY(chunk_fetch(reader, stored->store, stored->origin, reader->chunk.data));
    TRY(make_room(decoder, chunk_bytes, 0));
    TRY(staging_add(&decoder->staging, reader->chunk.data, chunk_bytes, 0, &landing));
    add_placement(decoder, LIST_PLACEMENTS, stored->piece, &stored->store->chunk, landing, false);
    return STATUS_OK;
}

// A chunk as stored, here and on the device.
typedef struct {
    const uint8_t *bytes, *landing;
    int64_t size_bytes;
    uint8_t *out;
} StagedChunk;

static bool lists_hold(int list, int64_t out_bytes, int64_t block_bytes) {
    return block_bytes == 0 || (out_bytes / block_bytes + 2) * item_bytes[list] <= DECODE_LISTS_BYTES / 2;
}

// These give false, having listed nothing, for a chunk that is not for the GPU.

static bool list_blocks(GpuDecoder *decoder, const Store *store, const StagedChunk *chunk) {
    BitWalk walk;
    DecodeList before = decoder->args.lists[LIST_BLOCKS];
    if (!bit_walk_start(&walk, store->filters, chunk->bytes, chunk->size_bytes) ||
        walk.out_bytes != store_chunk_bytes(store) || walk.block_bytes > MAX_BIT_BLOCK_BYTES ||
        !lists_hold(LIST_BLOCKS, walk.out_bytes, walk.block_bytes))
        return false;
    while (bit_walk_next(&walk) && walk.stored <= 2 * MAX_BIT_BLOCK_BYTES) {
        int64_t size = walk.size ? walk.size : walk.out_bytes - walk.done;
        if (size)
            *(BitBlock *)add_item(decoder, LIST_BLOCKS, size) =
                (BitBlock){chunk->landing + walk.at, chunk->out + walk.done, (int32_t)walk.stored,
                           (uint16_t)size, (uint16_t)(walk.size ? walk.width : 0)};
        if (walk.size == 0)
            return true;
    }
    decoder->args.lists[LIST_BLOCKS] = before;
    return false;
}

static bool list_lz4(GpuDecoder *decoder, const Store *store, const StagedChunk *chunk) {
    Lz4Walk walk;
    DecodeList before = decoder->args.lists[LIST_LZ4];
    if (!lz4_walk_start(&walk, chunk->bytes, chunk->size_bytes) ||
        walk.out_bytes != store_chunk_bytes(store) || chunk->size_bytes > GIB ||
        !lists_hold(LIST_LZ4, walk.out_bytes, walk.block_bytes))
        return false;
    while (lz4_walk_next(&walk)) {
        if (walk.size == 0)
            return true;
        *(Packet *)add_item(decoder, LIST_LZ4, walk.size) =
            (Packet){chunk->landing + walk.at, chunk->out + walk.done, walk.stored, walk.size};
    }
    decoder->args.lists[LIST_LZ4] = before;
    return false;
}

// The header names deflate, a window of at most 32 KiB and no dictionary, and is a multiple of 31.
static bool list_deflate(GpuDecoder *decoder, const Store *store, const StagedChunk *chunk) {
    if (chunk->size_bytes < 8 || (chunk->bytes[0] & 0x8F) != 8 || chunk->bytes[1] & 0x20 ||
        big_endian(chunk->bytes, 2) % 31)
        return false;
    *(Packet *)add_item(decoder, LIST_DEFLATE, store_chunk_bytes(store)) =
        (Packet){chunk->landing + 2, chunk->out, chunk->size_bytes - 6, store_chunk_bytes(store)};
    return true;
}

static bool list_zstd(GpuDecoder *decoder, const Store *store, const StagedChunk *chunk) {
    if (!zstd_is_plain_frame(chunk->bytes, chunk->size_bytes, store_chunk_bytes(store)))
        return false;
    *(Packet *)add_item(decoder, LIST_ZSTD, store_chunk_bytes(store)) =
        (Packet){chunk->landing, chunk->out, chunk->size_bytes, store_chunk_bytes(store)};
    return true;
}

static bool list_chunk(GpuDecoder *decoder, const Store *store, const StagedChunk *chunk) {
    switch (store_codec(store)) {
    case CODEC_LZ4: return list_lz4(decoder, store, chunk);
    case CODEC_DEFLATE: return list_deflate(decoder, store, chunk);
    case CODEC_ZSTD: return list_zstd(decoder, store, chunk);
    default: return list_blocks(decoder, store, chunk);
    }
}

// Straight from the file into a pinned slot, if it fits one.
static Status load_chunk(GpuDecoder *decoder, const Store *store, const ChunkEntry *entry, int skew,
                         StagedChunk *chunk) {
    Reader *reader = decoder->reader;
    char *bytes, *landing;
    if (store->index && entry->size_bytes <= decoder->staging.ring->slot_bytes) {
        TRY(staging_make_room(&decoder->staging, entry->size_bytes, skew, &bytes, &landing));
        TRY(chunk_read(reader, store, entry, bytes));
    } else {
        if (store->index) {
            TRY(buffer_reserve(&reader->stored, entry->size_bytes));
            TRY(chunk_read(reader, store, entry, reader->stored.data));
        }
        bytes = reader->stored.data;
        TRY(staging_add(&decoder->staging, bytes, entry->size_bytes, skew, &landing));
    }
    *chunk = (StagedChunk){(uint8_t *)bytes, (uint8_t *)landing, entry->size_bytes};
    return STATUS_OK;
}

static Status send_piece(void *context, const StoredPiece *stored) {
    GpuDecoder *decoder = context;
    const Store *store = stored->store;
    ChunkEntry entry = {0};
    if (!stored->origin)
        return send_fill(decoder, stored);
    if (!decoder->decodes_here)
        TRY(chunk_locate(decoder->reader, store, stored->origin, &entry));
    if (entry.size_bytes == 0 || entry.skipped_filters)
        return send_decoded(decoder, stored);

    unsigned codec = store_codec(store);
    bool is_shuffled = store->n_filters == 2;
    bool is_direct = !(codec & NVCOMP_CODECS) && !is_shuffled &&
                     shape_equal(&stored->piece->from.shape, &store->chunk) && piece_is_dense(stored->piece);
    int64_t spare_bytes = is_direct ? 0 : round_up(store_chunk_bytes(store), 256);
    StagedChunk chunk;
    TRY(make_room(decoder, entry.size_bytes, spare_bytes));
    TRY(load_chunk(decoder, store, &entry, codec == CODEC_DEFLATE ? 14 : 0, &chunk));
    chunk.out = (uint8_t *)(is_direct ? stored->piece->to : decoder->spare + decoder->spare_bytes);
    if (!list_chunk(decoder, store, &chunk))
        return send_decoded(decoder, stored);
    decoder->spare_bytes += spare_bytes;
    if (!is_direct)
        add_placement(decoder, LIST_PLACEMENTS, stored->piece, &store->chunk, (char *)chunk.out, is_shuffled);
    decoder->reader->totals.bytes_decoded += chunk_records(store, stored->origin) * store->record_bytes;
    return STATUS_OK;
}

static Status send_all(GpuDecoder *decoder, const Feed *feed, const Selection *selection, char *records,
                       bool decodes_here) {
    decoder->decodes_here = decodes_here;
    decoder->is_sound = true;
    TRY(picked_visit(feed, selection, records, send_piece, decoder));
    return flush(decoder);
}

static Status try_to_decode(void *reader, const StoredPiece *stored) {
    Buffer *chunk = &((Reader *)reader)->chunk;
    if (!stored->origin)
        return STATUS_OK;
    TRY(buffer_reserve(chunk, store_chunk_bytes(stored->store)));
    return chunk_fetch(reader, stored->store, stored->origin, chunk->data);
}

Status gpu_decoder_read(GpuDecoder *decoder, const Feed *feed, const Selection *selection, char *records) {
    int64_t decoded_before = decoder->reader->totals.bytes_decoded;
    Status status = send_all(decoder, feed, selection, records, false);
    if (status == STATUS_OK && !decoder->is_sound) {
        decoder->reader->totals.bytes_decoded = decoded_before;
        status = send_all(decoder, feed, selection, records, true);
    }
    // Damage can bring down nvCOMP, and the GPU's context with it. Then the damage is what to report.
    if (status == STATUS_RESOURCE && feed->source->info.codecs & NVCOMP_CODECS) {
        Phrase failure = phrase("%s", failure_text());
        TRY(picked_visit(feed, selection, records, try_to_decode, decoder->reader));
        failure_set("%s", failure.text);
    }
    return status;
}

void gpu_decoder_close(GpuDecoder *decoder) {
    for (int list = 0; list < N_LISTS; list++)
        free(decoder->lists[list].items);
}

#include "tests/device/test_decode.h"

#include "kernels/codecs/codecs.h"

static void place(const DecodeList *list) {
    const Placement *placements = list->items;
    for (int64_t k = list->count - 1; k >= 0; k--) // a GPU keeps no order within a list
        for (int64_t record = 0; record < placements[k].count; record++)
            place_record(&placements[k], (uint32_t)record);
}

static bool decode_block(const BitBlock *block) {
    uint8_t rows[MAX_BIT_BLOCK_BYTES];
    if (block->width == 0) {
        memcpy(block->out, block->in, block->out_bytes);
        return true;
    }
    if (!lz4_block(block->in, block->in_bytes, rows, block->out_bytes))
        return false;
    int count = block->out_bytes / block->width;
    memset(block->out, 0, block->out_bytes);
    for (int bit = 0; bit < 8 * block->width; bit++)
        for (int i = 0; i < count; i++)
            block->out[i * block->width + bit / 8] |=
                (uint8_t)((rows[(bit * count + i) / 8] >> i % 8 & 1) << bit % 8);
    return true;
}

static bool decode_packet(int list, const Packet *packet) {
    if (list == LIST_LZ4 && packet->in_bytes == packet->out_bytes)
        return memcpy(packet->out, packet->in, (size_t)packet->out_bytes);
    if (list == LIST_LZ4)
        return lz4_block(packet->in, packet->in_bytes, packet->out, packet->out_bytes);
    Decoder decoder = {0};
    bool is_zlib = list == LIST_DEFLATE;
    bool is_sound = (uintptr_t)packet->in % 16 == 0 && (uintptr_t)packet->out % 16 == 0 &&
                    chunk_decode(&decoder, &(Filter){.id = is_zlib ? FILTER_DEFLATE : FILTER_ZSTD}, 1, 0,
                                 packet->in - (is_zlib ? 2 : 0), packet->in_bytes + (is_zlib ? 6 : 0),
                                 packet->out, packet->out_bytes) == STATUS_OK;
    decoder_free(&decoder);
    return is_sound;
}

bool test_decode(const DecodeArgs *args) {
    const DecodeList *blocks = &args->lists[LIST_BLOCKS];
    bool is_sound = true;
    place(&args->lists[LIST_BACKGROUNDS]);
    for (int64_t k = 0; k < blocks->count; k++)
        is_sound &= decode_block((const BitBlock *)blocks->items + k);
    for (int list = LIST_LZ4; list <= LIST_ZSTD; list++)
        for (int64_t k = 0; k < args->lists[list].count; k++)
            is_sound &= decode_packet(list, (const Packet *)args->lists[list].items + k);
    place(&args->lists[LIST_PLACEMENTS]);
    return is_sound;
}

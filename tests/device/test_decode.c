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

static bool decode_stream(const ZlibStream *stream) {
    Decoder decoder = {0};
    bool is_sound = (uintptr_t)stream->in % 16 == 0 && (uintptr_t)stream->out % 16 == 0 &&
                    chunk_decode(&decoder, &(Filter){.id = FILTER_DEFLATE}, 1, 0, stream->in - 2,
                                 stream->in_bytes + 6, stream->out, stream->out_bytes) == STATUS_OK;
    decoder_free(&decoder);
    return is_sound;
}

bool test_decode(const DecodeArgs *args) {
    const DecodeList *blocks = &args->lists[LIST_BLOCKS], *streams = &args->lists[LIST_STREAMS];
    bool is_sound = true;
    place(&args->lists[LIST_BACKGROUNDS]);
    for (int64_t k = 0; k < blocks->count; k++)
        is_sound &= decode_block((const BitBlock *)blocks->items + k);
    for (int64_t k = 0; k < streams->count; k++)
        is_sound &= decode_stream((const ZlibStream *)streams->items + k);
    place(&args->lists[LIST_PLACEMENTS]);
    return is_sound;
}

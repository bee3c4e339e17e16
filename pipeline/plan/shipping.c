#include "pipeline/plan/shipping.h"

#include "kernels/decode.h"

// Rates are in decoded bytes a second, measured on H200 nodes with the standard job (docs/performance.md).
// Other data moves a core's rate and a packet's together, and so moves the crossover little.
typedef struct {
    int list;
    double core_rate, gpu_rate;
} PacketCodec;

static const PacketCodec DEFLATE = {LIST_DEFLATE, 0.26e9, 22e9}, LZ4 = {LIST_LZ4, 1e9, 50e9};
static const double CORE_READ_RATE = 6e9, START_SECONDS = 0.01;
static const int64_t PACKET_BYTES_UNDER_WAY = 8 * GIB; // over all workers

// Bitshuffle+LZ4 pays as soon as it outweighs setting up. Its tiles are large, to spread the cost of
// launches.
static const int64_t LEAST_BITSHUFFLED_BYTES = 64 * MIB, BITSHUFFLED_TILE_BYTES = 128 * MIB;

static int64_t packet_tile_bytes(const Resources *resources) {
    return min64(GIB, min64(PACKET_BYTES_UNDER_WAY, resources->device_bytes / 8) / resources->threads);
}

static bool pays(const SourceInfo *source, int64_t size_bytes, const Resources *resources) {
    if (source->codecs == CODEC_BITSHUFFLE_LZ4)
        return size_bytes >= LEAST_BITSHUFFLED_BYTES;
    const PacketCodec *codec = source->codecs & CODEC_DEFLATE ? &DEFLATE : &LZ4;
    double own_bytes = (double)size_bytes / resources->ranks, threads = resources->threads;
    double tile_bytes =
        (double)(resources->batch_bytes ? resources->batch_bytes : packet_tile_bytes(resources));
    double chunks_under_way = fmax(1, fmin(own_bytes, tile_bytes * threads) / (double)source->chunk_bytes);
    double gpu_seconds = START_SECONDS + own_bytes / (CORE_READ_RATE * threads) +
                         own_bytes / fmin(codec->gpu_rate, packet_rate(codec->list) * chunks_under_way);
    return gpu_seconds < own_bytes / (codec->core_rate * threads);
}

static const char *why_not_wanted(const SourceInfo *source, int64_t size_bytes, const Resources *resources) {
    if (resources->decode == DECODE_CPU)
        return "`decode` says so";
    if (!source->codecs)
        return "the GPU takes only bitshuffle+LZ4; and LZ4, deflate or zstd, with or without shuffle";
    if (source->codecs & CODEC_ZSTD && resources->decode != DECODE_GPU_UNCHECKED)
        return "the GPU can miss damage in zstd, and takes it only with `decode: gpu-unchecked`";
    if (resources->decode == DECODE_AUTO && !pays(source, size_bytes, resources))
        return "that is faster for so few chunks";
    return NULL;
}

bool shipping_may_need_nvcomp(const SourceInfo *source, const Resources *resources) {
    return source->codecs & NVCOMP_CODECS &&
           !why_not_wanted(source, shape_count(&source->shape) * source->record_bytes, resources);
}

static const char *why_not_shipped(const Load *load, const Shape *domain, const Resources *resources) {
    const char *why_not = why_not_wanted(load->source, load_bytes(load, domain), resources);
    if (!why_not && load->source->codecs & NVCOMP_CODECS && !resources->has_nvcomp)
        return "the GPU needs nvCOMP for deflate and zstd";
    return why_not;
}

void shipping_choose(const Program *program, const Resources *resources) {
    EACH (each, program->loads) {
        Load *load = *each;
        bool is_candidate = !resources->on_host && load->source->chunk_bytes;
        load->why_not = is_candidate ? why_not_shipped(load, &program->domain, resources) : NULL;
        load->is_shipped = is_candidate && !load->why_not;
    }
}

int64_t shipping_tile_bytes(const Program *program, const Resources *resources) {
    int64_t wanted = 0;
    EACH (load, program->loads) {
        if (!(*load)->is_shipped)
            continue;
        int64_t share =
            ceil_div(load_bytes(*load, &program->domain), (int64_t)resources->threads * resources->ranks);
        wanted = max64(wanted, (*load)->source->codecs == CODEC_BITSHUFFLE_LZ4
                                   ? clamp64(share / 8, 4 * MIB, BITSHUFFLED_TILE_BYTES)
                                   : min64(share, packet_tile_bytes(resources)));
    }
    return wanted;
}

// Either may fill before the tile is done, but each holds at least one chunk; a stored one may be twice its
// size.
ShippingRoom shipping_room(const Program *program, const Shape *tile, int64_t offset_bytes) {
    ShippingRoom room = {.offset_bytes = round_up(offset_bytes, 256)};
    EACH (load, program->loads) {
        int64_t chunk_bytes = (*load)->source->chunk_bytes, tile_bytes = load_bytes(*load, tile);
        if (!(*load)->is_shipped)
            continue;
        room.staging_bytes =
            max64(room.staging_bytes,
                  round_up(max64(tile_bytes, 2 * chunk_bytes + 2 * MIB), 256) + SHIPPED_LISTS_BYTES);
        room.spare_bytes = max64(room.spare_bytes, round_up(tile_bytes + tile_bytes / 8 + chunk_bytes, 256));
    }
    return room;
}

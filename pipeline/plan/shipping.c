#include "pipeline/plan/shipping.h"

#include "kernels/decode.h"

// Measured on an H200 node with shuffled uint16 (docs/performance.md), in bytes a second and in seconds.
static const double CORE_INFLATE_RATE = 0.33e9, CORE_READ_RATE = 6e9, GPU_INFLATE_RATE = 22e9;
static const double INFLATER_START_SECONDS = 0.02;
static const int64_t INFLATING_BYTES = 8 * GIB; // under way at once, over all workers

// Bitshuffle+LZ4 pays as soon as it outweighs setting up. Its tiles are large, to spread the cost of
// launches.
static const int64_t LEAST_BITSHUFFLED_BYTES = 64 * MIB, BITSHUFFLED_TILE_BYTES = 128 * MIB;

static int64_t inflating_tile_bytes(const Resources *resources) {
    return min64(GIB, min64(INFLATING_BYTES, resources->device_bytes / 8) / resources->threads);
}

static bool inflating_pays(const SourceInfo *source, int64_t size_bytes, const Resources *resources) {
    double own_bytes = (double)size_bytes / resources->ranks, threads = resources->threads;
    double tile_bytes =
        (double)(resources->batch_bytes ? resources->batch_bytes : inflating_tile_bytes(resources));
    double chunks_under_way = fmax(1, fmin(own_bytes, tile_bytes * threads) / (double)source->chunk_bytes);
    double gpu_seconds = INFLATER_START_SECONDS + own_bytes / (CORE_READ_RATE * threads) +
                         own_bytes / fmin(GPU_INFLATE_RATE, WARP_INFLATE_RATE * chunks_under_way);
    return gpu_seconds < own_bytes / (CORE_INFLATE_RATE * threads);
}

bool shipping_may_inflate(const SourceInfo *source, const Resources *resources) {
    return source->codecs & CODEC_DEFLATE && resources->decode != DECODE_CPU &&
           (resources->decode == DECODE_GPU ||
            inflating_pays(source, shape_count(&source->shape) * source->record_bytes, resources));
}

static const char *why_not_shipped(const Load *load, const Shape *domain, const Resources *resources) {
    const SourceInfo *source = load->source;
    int64_t size_bytes = load_bytes(load, domain);
    bool inflates = source->codecs & CODEC_DEFLATE;
    if (resources->decode == DECODE_CPU)
        return "`decode` says so";
    if (!source->codecs)
        return "the GPU takes only bitshuffle+LZ4, and deflate with or without shuffle";
    if (resources->decode == DECODE_AUTO &&
        (inflates ? !inflating_pays(source, size_bytes, resources) : size_bytes < LEAST_BITSHUFFLED_BYTES))
        return "that is faster for so few chunks";
    if (inflates && !resources->gpu_inflates)
        return "deflate on the GPU needs nvCOMP";
    return NULL;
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
        wanted = max64(wanted, (*load)->source->codecs & CODEC_DEFLATE
                                   ? min64(share, inflating_tile_bytes(resources))
                                   : clamp64(share / 8, 4 * MIB, BITSHUFFLED_TILE_BYTES));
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

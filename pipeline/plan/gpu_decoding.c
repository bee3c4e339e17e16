#include "pipeline/plan/gpu_decoding.h"

#include "kernels/decode.h"

// Rates are in decoded bytes a second, measured on H200 nodes with the standard job (docs/performance.md).
typedef struct {
    double packet_bytes;
    double packet_rate, core_rate; // of decoding, by one warp and by one core
    double gpu_rate;               // of a full GPU
} Costs;

static const double CORE_READ_RATE = 7e9, LINK_AND_STAGES_RATE = 70e9, START_SECONDS = 0.003;
static const double LINK_RATE = 40e9, BITSHUFFLED_RATE = 200e9;
static const int64_t PACKET_BYTES_UNDER_WAY = 8 * GIB; // over all workers

// Bitshuffle+LZ4 pays as soon as it outweighs setting up. Its tiles are large, to spread the cost of
// launches.
static const int64_t LEAST_BITSHUFFLED_BYTES = 64 * MIB, BITSHUFFLED_TILE_BYTES = 128 * MIB;

// nvCOMP takes three times as much again for zstd.
static int64_t packet_tile_bytes(const SourceInfo *source, const Resources *resources) {
    int64_t under_way = min64(PACKET_BYTES_UNDER_WAY, resources->device_bytes / 8);
    return min64(GIB, under_way / (source->codecs & CODEC_ZSTD ? 4 : 1) / resources->threads);
}

// Other data moves deflate's two rates together. Not so LZ4's: a sequence costs a warp 90 times what it costs
// a core.
static Costs costs_of(const SourceInfo *source) {
    if (source->codecs & CODEC_DEFLATE)
        return (Costs){(double)source->chunk_bytes, packet_rate(LIST_DEFLATE), 0.25e9, 22e9};
    double sequences_per_byte = (double)source->lz4.sequences_per_mib / MIB;
    return (Costs){(double)source->lz4.block_bytes, 1 / (1 / 300e6 + sequences_per_byte * 475e-9),
                   1 / (1 / 1.35e9 + sequences_per_byte * 5.3e-9), 45e9};
}

// Of a rank that decodes its share of `size_bytes` on the GPU.
static double rate_on_gpu(const SourceInfo *source, int64_t size_bytes, const Resources *resources) {
    if (source->codecs == CODEC_BITSHUFFLE_LZ4)
        return BITSHUFFLED_RATE;
    Costs costs = costs_of(source);
    double own_bytes = (double)size_bytes / resources->ranks, threads = resources->threads;
    int64_t tile_bytes =
        resources->batch_bytes ? resources->batch_bytes : packet_tile_bytes(source, resources);
    double bytes_under_way = fmin(own_bytes, (double)max64(tile_bytes, source->chunk_bytes) * threads);
    double gpu_rate = 1 / (1 / (CORE_READ_RATE * threads) + 1 / LINK_AND_STAGES_RATE +
                           1 / (costs.packet_rate * fmax(1, bytes_under_way / costs.packet_bytes)));
    return fmin(gpu_rate, costs.gpu_rate);
}

static bool pays(const SourceInfo *source, int64_t size_bytes, const Resources *resources) {
    if (source->codecs == CODEC_BITSHUFFLE_LZ4)
        return size_bytes >= LEAST_BITSHUFFLED_BYTES;
    double own_bytes = (double)size_bytes / resources->ranks;
    return START_SECONDS + own_bytes / rate_on_gpu(source, size_bytes, resources) <
           own_bytes / (costs_of(source).core_rate * resources->threads);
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

bool gpu_decoding_may_need_nvcomp(const SourceInfo *source, const Resources *resources) {
    return source->codecs & NVCOMP_CODECS &&
           !why_not_wanted(source, shape_count(&source->shape) * source->record_bytes, resources);
}

static const char *why_not_on_gpu(const Load *load, const Shape *domain, const Resources *resources) {
    const char *why_not = why_not_wanted(load->source, load_bytes(load, domain), resources);
    if (!why_not && load->source->codecs & NVCOMP_CODECS && !resources->has_nvcomp)
        return "the GPU needs nvCOMP for deflate and zstd";
    if (!why_not && load->picked && (load->picked->axis > 0 || load->source->chunk[0] > 1))
        return "`take` keeps only parts of its chunks";
    return why_not;
}

void gpu_decoding_choose(const Program *program, const Resources *resources) {
    EACH (each, program->loads) {
        Load *load = *each;
        bool is_candidate = !resources->on_host && load->source->chunk_bytes;
        load->why_not = is_candidate ? why_not_on_gpu(load, &program->domain, resources) : NULL;
        load->decodes_on_gpu = is_candidate && !load->why_not;
    }
}

GpuIntake gpu_decoding_intake(const Program *program, const Resources *resources) {
    double seconds = 0, chunked_bytes = 0, decoded_bytes = 0;
    EACH (load, program->loads) {
        const SourceInfo *source = (*load)->source;
        int64_t size_bytes = load_bytes(*load, &program->domain);
        bool decodes = source->chunk_bytes && !why_not_on_gpu(*load, &program->domain, resources);
        seconds += (double)size_bytes / (decodes ? rate_on_gpu(source, size_bytes, resources) : LINK_RATE);
        chunked_bytes += source->chunk_bytes ? (double)size_bytes : 0;
        decoded_bytes += decodes ? (double)size_bytes : 0;
    }
    return (GpuIntake){seconds, decoded_bytes / fmax(chunked_bytes, 1)};
}

int64_t gpu_decoding_tile_bytes(const Program *program, const Resources *resources) {
    int64_t wanted = 0;
    EACH (load, program->loads) {
        if (!(*load)->decodes_on_gpu)
            continue;
        int64_t share =
            ceil_div(load_bytes(*load, &program->domain), (int64_t)resources->threads * resources->ranks);
        wanted = max64(wanted, (*load)->source->codecs == CODEC_BITSHUFFLE_LZ4
                                   ? clamp64(share / 8, 4 * MIB, BITSHUFFLED_TILE_BYTES)
                                   : min64(share, packet_tile_bytes((*load)->source, resources)));
    }
    return wanted;
}

// Either may fill before the tile is done, but each holds at least one chunk; a stored one may be twice its
// size.
GpuDecodingRoom gpu_decoding_room(const Program *program, const Shape *tile, int64_t offset_bytes) {
    GpuDecodingRoom room = {.offset_bytes = size_add(offset_bytes, 255) / 256 * 256};
    EACH (load, program->loads) {
        int64_t chunk_bytes = (*load)->source->chunk_bytes, tile_bytes = load_bytes(*load, tile);
        if (!(*load)->decodes_on_gpu)
            continue;
        room.staging_bytes =
            max64(room.staging_bytes,
                  round_up(max64(tile_bytes, 2 * chunk_bytes + 2 * MIB), 256) + DECODE_LISTS_BYTES);
        room.spare_bytes = max64(room.spare_bytes, round_up(tile_bytes + tile_bytes / 8 + chunk_bytes, 256));
    }
    return room;
}

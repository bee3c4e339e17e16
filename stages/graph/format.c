#include "stages/graph/format.h"

// A frame up to the first size is never cut, which is the size of libhdf5's chunk cache. Small frames, and
// the rows of a table, are put together up to the other two.
static const int64_t MOST_CHUNK_BYTES = MIB, FRAMES_BYTES = 64 * KIB, ROWS_BYTES = 256 * KIB;
// What a rank may hold of chunks that it shares: one at each end of a tile range, and one that it receives.
static const int64_t SHARED_CHUNKS_PER_ROUND = 3, MOST_SHARED_BYTES = 256 * MIB;

// The first of these that is written. Of a filter or a scan, `save` decides which that is.
static Result *main_result(Stage *stage) {
    static const char *const names[] = {"value", "values", "counts", "points", "record_values", "count"};
    for (int k = 0; k < COUNT_OF(names); k++) {
        Result *result = stage_result(stage, names[k]);
        if (result && !result->is_unwritten)
            return result;
    }
    return NULL;
}

// A float's marker is rounded, as an input's is.
static bool fit_fill(ElemType type, Scalar given, Scalar *fill) {
    if (!type_is_float(type))
        return type_floor(type, given, false, fill) && scalar_compare(given, *fill) == ORDER_EQUAL;
    *fill = scalar_is_missing(given) ? scalar_real(NAN)
            : type == TYPE_F32       ? scalar_round_to_f32(given)
                                     : scalar_real(scalar_to_real(given));
    return !isinf(fill->f) || isinf(scalar_to_real(given));
}

Status format_bind(Graph *graph, Stage *stage) {
    const Value *dtype = value_get(stage->options, "dtype"), *fill = value_get(stage->options, "fill"),
                *compress = value_get(stage->options, "compress");
    Compression compression = compress ? (Compression)compress->number.i : COMPRESS_NONE;
    if (!dtype && !fill && !compression)
        return STATUS_OK;
    if (compress && compression_lacks(compression))
        return FAIL_AT(STATUS_CONFIG, compress->at,
                       "%sthis ppipe was built without %s, so it cannot write %s; gzip is in every build",
                       stage->owner, compression_lacks(compression), compress->text);
    Result *result = main_result(stage);
    if (!result) {
        note(graph->notes, "%sit saves no values, so `dtype`, `fill` and `compress` do nothing; see `save`",
             stage->owner);
        return STATUS_OK;
    }
    Format format = {dtype ? (ElemType)dtype->number.i : result->type, compression, fill != NULL};
    if (fill && !fit_fill(format.type, fill->number, &format.fill))
        return FAIL_AT(dtype ? STATUS_CONFIG : STATUS_INPUT, fill->at,
                       "%s\"fill\" is %.200s, which %s cannot hold; change it, or \"dtype\"", stage->owner,
                       fill->text, type_name(format.type));
    result->format = arena_copy(graph->arena, &format, sizeof format);
    return STATUS_OK;
}

ChunkGrid format_chunks(const Result *result) {
    ChunkGrid grid = {result->shape.rank ? result->shape : (Shape){1, {1}}};
    int64_t size = type_size(written_type(result)), inner = 1, *extent = grid.shape.extent;
    for (int a = 0; a < grid.shape.rank; a++)
        extent[a] = extent[a] < 0 && a == 0 ? INT64_MAX : max64(extent[a], 1);
    int cut = grid.shape.rank - 1;
    while (cut > 0 && size_mul(inner * size, extent[cut]) <= MOST_CHUNK_BYTES)
        inner *= extent[cut--];
    int64_t length = extent[cut], row_bytes = inner * size;
    if (cut == 0) {
        extent[0] = clamp64((grid.shape.rank > 2 ? FRAMES_BYTES : ROWS_BYTES) / row_bytes, 1, length);
    } else {
        int64_t bands = (length - 1) / (MOST_CHUNK_BYTES / row_bytes) + 1;
        extent[cut] = (length - 1) / bands + 1;
    }
    for (int a = 0; a < cut; a++)
        extent[a] = 1;
    grid.count = extent[cut] * inner;
    grid.size_bytes = grid.count * size;
    grid.span = size_mul(length, inner);
    return grid;
}

static bool shares_chunks(const Result *result) {
    return written_compression(result) && result->storage != RESULT_HELD;
}

int64_t format_shared_chunk_bytes(const Stage *stage) {
    int64_t total = 0;
    EACH_RESULT (result, stage)
        total += shares_chunks(result) ? format_chunks(result).size_bytes : 0;
    return total;
}

// A thread works on one result at a time. Its tile leaves a chunk unfinished at each end, and one more waits
// for tiles that have not begun.
int64_t format_threads_bytes(const Stage *stage, int threads) {
    int64_t own_bytes = 0, held_bytes = 0;
    EACH_RESULT (result, stage) {
        Compression compression = written_compression(result);
        int64_t chunk_bytes = compression ? format_chunks(result).size_bytes : 0;
        own_bytes = max64(own_bytes, compression      ? encoder_bytes(compression, chunk_bytes)
                                     : result->format ? CAST_PIECE_BYTES
                                                      : 0);
        held_bytes = max64(held_bytes, shares_chunks(result) ? 0 : chunk_bytes);
    }
    return threads * (own_bytes + held_bytes) + (2 * threads + 1) * format_shared_chunk_bytes(stage);
}

int64_t format_most_rounds(const Graph *graph) {
    int64_t n_streamed = 0;
    EACH (stage, graph->stages)
        EACH_RESULT (result, *stage)
            n_streamed += shares_chunks(result);
    return n_streamed ? max64(1, min64(graph->memory_bytes / 8, MOST_SHARED_BYTES) /
                                     (n_streamed * SHARED_CHUNKS_PER_ROUND * MOST_CHUNK_BYTES))
                      : INT64_MAX;
}

int64_t format_ranks_bytes(const Graph *graph, const Stage *stage) {
    int64_t chunk_bytes = format_shared_chunk_bytes(stage);
    return chunk_bytes ? (SHARED_CHUNKS_PER_ROUND * format_most_rounds(graph) + 1) * chunk_bytes : 0;
}

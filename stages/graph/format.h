// `dtype`, `fill` and `compress`: how a stage's main result is written, the shape of its chunks, and the
// memory that writing it takes. pipeline/write/sink.h does the writing.
#pragma once

#include "stages/graph/graph.h"

// After the stage's own `bind`.
MUST_USE Status format_bind(Graph *graph, Stage *stage);

// Whether its elements change on their way to the file.
static inline bool format_casts(const Result *result) {
    return result->format && (result->format->type != result->type || result->format->has_fill);
}

static inline ElemType written_type(const Result *result) {
    return result->format ? result->format->type : result->type;
}

// What a missing element is written as.
static inline Scalar written_fill(const Result *result) {
    return result->format && result->format->has_fill
               ? result->format->fill
               : type_fill_value(written_type(result), result->fills_high);
}

// A single value has no chunks, and so is never compressed.
static inline Compression written_compression(const Result *result) {
    return result->format && result->shape.rank ? result->format->compression : COMPRESS_NONE;
}

// A chunk is a run of the C order: whole frames, or a band of one. Its shape follows from the result's and
// the written type alone. An undecided first axis counts as endless, which changes only a sole chunk.
typedef struct {
    Shape shape;
    int64_t count, size_bytes;
    int64_t span; // the elements from the axis that is cut on; the last chunk of each span may be short
} ChunkGrid;

ChunkGrid format_chunks(const Result *result);

// Elements that are cast, and not compressed, are written in pieces of this size.
enum { CAST_PIECE_BYTES = 256 * 1024 };

// Of a chunk of each compressed result that the stage streams, which several tiles may fill.
int64_t format_shared_chunk_bytes(const Stage *stage);
// For that many threads to write the stage's main results.
int64_t format_threads_bytes(const Stage *stage, int threads);
// The ranks put together the chunks that they share after this many rounds of tile ranges at the most, and
// take that much memory for them.
int64_t format_most_rounds(const Graph *graph);
int64_t format_ranks_bytes(const Graph *graph, const Stage *stage);

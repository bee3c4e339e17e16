// Moves records from one store into memory. The store must be acquired.
#pragma once

#include "pipeline/read/store.h"

typedef struct {
    int64_t bytes_read, bytes_decoded;
    double read_seconds, decode_seconds;
} ReadTotals;

// What one reading thread keeps. Zero-initialise it to start.
typedef struct {
    ReadTotals totals;
    Decoder decoder;
    Buffer stored, chunk, bounce;
    Buffer rows; // that some are picked from
    // The bytes of a file that `bounce` holds, from chunks_read_together. Any other use of `bounce` ends
    // that.
    struct {
        const Store *store; // NULL if it holds none
        int64_t offset, end;
    } span;
} Reader;

void reader_free(Reader *reader);

// Some records of an array, and where they go.
typedef struct {
    Selection from;
    char *to;
    int64_t to_stride[MAX_RANK]; // in bytes
    int64_t record_bytes;
} Piece;

// Whether its destination is one run of memory, in C order.
bool piece_is_dense(const Piece *piece);

void piece_fill(const Piece *piece, const char *record);
// From a dense array of `shape` in memory, or at `offset` in a file.
void piece_copy(const Piece *piece, const Shape *shape, const char *array);
MUST_USE Status piece_pread(Reader *reader, const Piece *piece, const Shape *shape, int fd, int64_t offset,
                            const char *label);
// If the array has a mask, each record ends with its byte of that.
void piece_copy_array(const Piece *piece, const MemoryArray *array);
MUST_USE Status piece_h5dread(Reader *reader, const Piece *piece, const Store *store);

// Finds a written chunk of a STORE_CHUNKED. Without an index it is fetched as well, into reader->stored.
// Leaves entry->size_bytes 0 if only H5Dread can get it. Marks all filters skipped for a raw edge chunk.
MUST_USE Status chunk_locate(Reader *reader, const Store *store, const int64_t *origin, ChunkEntry *entry);
// With an index: reads it as stored.
MUST_USE Status chunk_read(Reader *reader, const Store *store, const ChunkEntry *entry, char *stored);
// Reads the bytes [offset, end) of an indexed store's file, at most READ_AHEAD_BYTES, for the calls of
// chunk_fetch that follow.
MUST_USE Status chunks_read_together(Reader *reader, const Store *store, int64_t offset, int64_t end);
// The chunk as stored, if the reader still has it from that call; or NULL.
const char *chunk_at_hand(const Reader *reader, const Store *store, const ChunkEntry *entry);
// Its records within the dataset.
int64_t chunk_records(const Store *store, const int64_t *origin);

// Reads and decodes the whole chunk that starts at `origin`.
MUST_USE Status chunk_fetch(Reader *reader, const Store *store, const int64_t *origin, char *chunk);

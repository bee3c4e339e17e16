// The spool of a compressed result: its chunks in any order, each after a header. The extents say which
// stretches of the file hold them, so nothing is remembered of each chunk. libhdf5 gets them at the end.
#pragma once

#include "pipeline/h5/h5.h"
#include "pipeline/write/extents.h"
#include "stages/graph/format.h"

typedef struct {
    int64_t first;      // the flat index of the chunk's first element
    int64_t size_bytes; // that follow
} ChunkHeader;

// Where a rank appends. The ranks take segments of the file in turn, so they need not ask each other, and
// share no page. Not thread-safe.
typedef struct {
    int64_t next, end; // of its segment
    int64_t segment_bytes, others_bytes;
} SpoolCursor;

// Beyond `written`, which every rank must give alike.
SpoolCursor spool_cursor(const Extents *written, int rank, int n_ranks, int64_t page_bytes);
// Gives the offset for that many bytes.
int64_t spool_take(SpoolCursor *cursor, int64_t size_bytes);

// Copies all chunks to the result's dataset, which is in the file `to_fd`. Fails with STATUS_OUTPUT and the
// reason alone.
MUST_USE Status spool_copy_chunks(int fd, const Extents *extents, const Result *result, hid_t dataset,
                                  int to_fd);

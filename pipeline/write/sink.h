// Where a saved result goes while the workers run, past libhdf5. One of known size has a contiguous dataset
// set aside, and is written at its offset. Any other goes to a spool, and is copied in at the end. So does a
// compressed one: whichever thread completes a chunk compresses it (chunk_spool.h).
// Failures are STATUS_OUTPUT, unless an element cannot be cast (cast.h) or memory is refused.
#pragma once

#include <pthread.h>

#include "kernels/codecs/encode.h"
#include "pipeline/write/cast.h"
#include "pipeline/write/chunk_spool.h"
#include "pipeline/write/fragments.h"
#include "pipeline/write/open_chunks.h"

// What a thread borrows to cast or to compress.
typedef struct Workbench Workbench;
struct Workbench {
    Encoder encoder;
    Buffer out;
    Workbench *next;
};

// Those that no thread has. All sinks of a rank share them.
typedef struct {
    pthread_mutex_t lock;
    Workbench *idle;
} Workbenches;

// What a rank remembers of its writes.
typedef struct {
    pthread_mutex_t lock; // guards the rest while several threads write
    Extents extents;
    Fragments fragments;
    FillCounts counts; // of what has been cast
    OpenChunks chunks;
    SpoolCursor cursor;
} WriteLog;

// The ranks that write the files.
typedef struct {
    int own, count;
    int64_t page_bytes; // that they must not share; 1 for a single rank
} Writers;

typedef struct Sink Sink;
struct Sink {
    Result *result;
    const char *target; // for messages
    bool is_spool;
    bool is_late; // its shape is undecided, so its dataset is only created at the end
    int fd;
    int64_t offset; // of the dataset in the result file
    Writers writers;
    WriteLog *log;
    Workbenches *benches;
};

Sink *sink_new(Arena *arena, Result *result, const char *target, Writers writers, Workbenches *benches);
// Without compression.
int64_t sink_bytes(const Sink *sink);
// Forgets all writes, and frees what they took.
void sink_reset(const Sink *sink);

// Writes `count` elements of the result's own type, from flat index `first` on. Each must be written once, by
// one rank. `valid` is NULL, or has a 0 for each missing integer. Thread-safe.
MUST_USE Status sink_write(const Sink *sink, const void *data, const uint8_t *valid, int64_t first,
                           int64_t count);
// Every rank calls this once the stage is done and the first has all logs. That one writes a held result, or
// a last chunk that is short.
MUST_USE Status sink_finish(const Sink *sink, int threads);

// Gives this rank's log away; or adds the one that it reads, and compresses the chunks that are then whole.
MUST_USE Status sink_combine(const Sink *sink, int threads, Stream *stream);
// For the first rank, once it has all logs: writes the pages that nobody had in full.
MUST_USE Status sink_flush(const Sink *sink);

// The log of a sink that has been flushed, for a checkpoint.
MUST_USE Status sink_serialize(const Sink *sink, Stream *stream);
// Reads an extent back, and compares its checksum. Returns 0 or an errno. Thread-safe.
MUST_USE int sink_check(const Sink *sink, const Extent *extent, bool *is_intact);
// Goes on from a log that every rank has read, and only the first then keeps.
void sink_resume(const Sink *sink);

// Copies one of `n_shares` shares of a spool to its dataset in `to_fd`. Share 0 has the pages at both ends,
// which the dataset may share with its neighbours. With `frees`, the spool loses what has been copied.
MUST_USE Status sink_copy_spool(const Sink *sink, int to_fd, int share, int n_shares, bool frees);
// For the first rank, in place of that, if the result is compressed.
MUST_USE Status sink_copy_chunks(const Sink *sink, hid_t dataset, int to_fd);

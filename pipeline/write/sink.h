// Where a saved result goes while the workers run, past libhdf5. One of known size has a contiguous dataset
// set aside, and is written at its offset. Any other goes to a spool, and is copied in at the end.
// Failures are STATUS_OUTPUT.
#pragma once

#include <pthread.h>

#include "pipeline/write/extents.h"
#include "pipeline/write/fragments.h"
#include "stages/graph/graph.h"

// What a rank remembers of its writes.
typedef struct {
    pthread_mutex_t lock; // held by sink_write for the other two
    Extents extents;
    Fragments fragments;
} WriteLog;

typedef struct Sink Sink;
struct Sink {
    Result *result;
    const char *target; // for messages
    bool is_spool;
    int fd;
    int64_t offset;     // of the dataset in the result file
    int64_t page_bytes; // that ranks must not share; 1 for a single rank
    WriteLog *log;
};

Sink *sink_new(Arena *arena, Result *result, const char *target, int64_t page_bytes);
int64_t sink_bytes(const Sink *sink);
// Forgets all writes, and frees what they took.
void sink_reset(const Sink *sink);

// Each byte of the result must be written once, by one rank. Thread-safe.
MUST_USE Status sink_write(const Sink *sink, const void *data, int64_t size_bytes, int64_t offset_bytes);
// Gives this rank's log away, or adds the one that it reads.
MUST_USE Status sink_combine(const Sink *sink, Stream *stream);
// For the first rank, once it has all logs: writes the pages that nobody had in full.
MUST_USE Status sink_flush(const Sink *sink);

// Reads an extent back, and compares its checksum. Returns 0 or an errno. Thread-safe.
MUST_USE int sink_check(const Sink *sink, const Extent *extent, bool *is_intact);

// Copies one of `n_shares` shares of a spool to its dataset in `to_fd`. Share 0 has the pages at both ends,
// which the dataset may share with its neighbours. With `frees`, the spool loses what has been copied.
MUST_USE Status sink_copy_spool(const Sink *sink, int to_fd, int share, int n_shares, bool frees);

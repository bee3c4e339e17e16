// The result file's life. It is built under a temporary name beside the target, synced and renamed,
// so the target is always a whole file. Failures are STATUS_OUTPUT.
//
// Saved results bypass libhdf5 while the workers run. Those of known size have a contiguous dataset
// set aside, and are written at its offset. The others go to a spool, and are copied in at the end.
#pragma once

#include "pipeline/config/config.h"
#include "pipeline/read/inputs.h"
#include "stages/graph.h"

typedef struct Sink Sink;
struct Sink {
    Result *result;
    const char *target; // for messages
    bool is_spool;
    int fd;
    int64_t offset; // of the dataset in the result file
};

typedef struct {
    Arena *arena;
    const char *target, *folder;
    const char *temporary; // while it exists
    bool force;
    int fd;
    VECTOR(Sink *) sinks;
} Output;

// Refuses what may not be overwritten. Touches nothing.
MUST_USE Status output_check(Arena *arena, const char *path, bool force, const Config *config,
                             const Inputs *inputs, Output *output);

// Creates the temporary file, and gives each saved result its sink. `created` is told the file's
// name at once, for a signal handler's sake.
MUST_USE Status output_begin(Output *output, const Graph *graph, void (*created)(const char *path));

// Thread-safe.
MUST_USE Status sink_write(const Sink *sink, const void *data, int64_t size_bytes, int64_t offset_bytes);

// Writes /results; then `describe` adds the rest, so that its timings cover nearly everything.
MUST_USE Status output_commit(Output *output, const Graph *graph, bool (*describe)(hid_t file, void *context),
                              void *context);

// Removes the temporary file, unless it was committed.
void output_close(Output *output);

// A skyline under way: the front so far, the rows that have got past the prefilter since, and the
// pruners that the prefilter uses. Since sky(A + B) = sky(sky(A) + B), it may be solved at any time;
// it is whenever the waiting rows outnumber the front several times, or memory is short.
#pragma once

#include "stages/task/pool.h"

enum { N_PROBES = 256 };

typedef struct {
    Pool *pool;
    const char *purpose;
    int threads;
    bool keep_duplicates;
    int64_t total_rows; // that will ever be offered
    Portion portion;    // of the next solve

    pthread_mutex_t lock; // guards all that follows, up to the pruners
    Rows rows;            // on the device
    char *workspace;
    int64_t count, capacity, solved, solve_at;
    int64_t offered;  // to the prefilter since the last solve
    uint64_t *probes; // [column][N_PROBES], ascending: a sample of the data, to rank pruners by

    pthread_mutex_t pruner_lock;
    void *pruners; // on the device; strongest first
    int n_pruners;
} Front;

// Host or device memory for a front of `capacity` rows.
int64_t front_bytes(int64_t capacity, int columns, bool wide);

// The fields above the lock, and rows.columns and rows.wide, must be set.
MUST_USE Status front_open(Front *front);

// These need the lock. `offered` is how many rows the prefilter took to leave these `count`.
MUST_USE Status front_append(Front *front, const Rows *rows, int64_t count, int64_t offered);
MUST_USE Status front_solve(Front *front, bool is_final);

// Writes the rows, solved or not, or appends those that it reads.
MUST_USE Status front_serialize(Front *front, Stream *stream);

// Copies the pruners to device memory with room for MAX_PRUNERS.
MUST_USE Status front_copy_pruners(Front *front, void *to, int *n_pruners);

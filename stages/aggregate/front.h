// A skyline under way: the front so far, and the rows that have got past the prefilter since. Since
// sky(A + B) = sky(sky(A) + B), it may be solved at any time; it is whenever the waiting rows outnumber the
// front several times, or memory is short. The same holds for the first N fronts, and for each group's.
#pragma once

#include "stages/aggregate/pruners.h"

typedef struct {
    Pool *pool;
    const char *purpose;
    int threads;
    bool keep_duplicates;
    int32_t fronts;                   // that are wanted: 1 unless the rows are ranked
    int64_t n_groups;                 // 1 unless they are grouped
    int64_t total_rows;               // that will ever be offered
    Portion portion;                  // of the next solve
    _Atomic double *deferred_seconds; // kept at what a CPU would need for that

    pthread_mutex_t lock; // guards all that follows, up to the pruners
    Rows rows;            // on the device
    int32_t *ranks;       // likewise, right after a solve; NULL unless the rows are ranked
    char *workspace;
    int64_t count, capacity, solved, solve_at;
    int64_t offered;    // to the prefilter since the last solve
    double row_seconds; // that a CPU takes to solve each row

    Pruners pruners;
} Front;

// Host or device memory for a front of `capacity` rows.
int64_t front_bytes(int64_t capacity, const Rows *form);

// The fields above the lock, and the form of the rows, must be set.
MUST_USE Status front_open(Front *front);

// These need the lock. `offered` is how many rows the prefilter took to leave these `count`.
MUST_USE Status front_append(Front *front, const Rows *rows, int64_t count, int64_t offered);
MUST_USE Status front_solve(Front *front, bool is_final);

// Writes the rows, solved or not, or appends those that it reads.
MUST_USE Status front_serialize(Front *front, Stream *stream);

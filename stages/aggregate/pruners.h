// The strong rows that a skyline's prefilter tests each tile against: a few for each group. They come from
// the last front that is wanted, so whatever they dominate is in none.
#pragma once

#include "stages/task/pool.h"

typedef struct {
    Pool *pool;
    const char *purpose;
    Rows form;
    int64_t n_groups;
    int room;         // for each group; 0 if there are never any
    uint64_t *probes; // [column][N_PROBES], ascending: a sample of the data, to judge strength by

    pthread_rwlock_t lock; // a prefilter holds it for reading while it is launched
    void *keys;            // on the device, as PrefilterArgs has them; strongest first
    int count;             // for each group
} Pruners;

// Rows on the device, and room there for a copy of their keys.
typedef struct {
    Rows rows;
    const int32_t *ranks; // or NULL
    int64_t count;
    void *scratch;
} Candidates;

// With `pool`, `purpose`, `form` and `n_groups` set. If `rows` are too few for that many groups, it keeps
// none.
MUST_USE Status pruners_open(Pruners *pruners, int64_t rows);

// One thread at a time may call these, on one or more rows.
MUST_USE Status pruners_sample_data(Pruners *pruners, Candidates data);
// Takes up to `most` for each group, of the rows of rank `fronts` - 1. Short of memory, it keeps those that
// it had.
MUST_USE Status pruners_choose(Pruners *pruners, Candidates solved, int32_t fronts, int most);

// What a stage accumulates over a sweep: flat typed arrays ("planes") of one length.
//
// Merging is associative and commutative, so the result cannot depend on how the work was cut.
// CPU threads get a copy each while that is small; a large state, and any state on a GPU, exists once.
#pragma once

#include "stages/pool.h"

enum { MAX_PLANES = N_SUM_PLANES + 1 };

typedef enum {
    MERGE_ADD,   // int64 planes that start at 0
    MERGE_BEST,  // plane 0 holds values and plane 1 their indices, as in ExtremeArgs
    MERGE_CARRY, // plane 0 holds values and plane 1 flags, as in ScanArgs; tiles use one copy, in ticket
                 // order
} MergeRule;

typedef struct {
    MergeRule rule;
    int64_t length;
    ElemType type;           // of the values, unless they are added
    bool wanted[MAX_PLANES]; // with MERGE_ADD, the planes to start with; state_require adds more
    int later_planes;        // how many of those to plan memory for
} StateSpec;

typedef struct {
    void *plane[MAX_PLANES];
} Planes;

typedef struct {
    StateSpec spec;
    Pool *pool;
    const char *purpose;
    int n_copies;
    bool shared; // several threads update one copy
    Planes *copies;
    pthread_mutex_t lock; // guards the plane pointers
    Planes merged;        // on the host, after state_collect
} State;

// Of one copy.
int64_t state_bytes(const StateSpec *spec);
int state_copies(const StateSpec *spec, int workers, bool on_host);

MUST_USE Status state_open(State *state, const StateSpec *spec, Pool *pool, int workers, const char *purpose);
// Makes sure that an added plane exists in every copy.
MUST_USE Status state_require(State *state, int plane);
Planes state_planes(State *state, int worker);

// For these, no kernel may be updating the state.

// Writes the state, which stays as it is; or merges one that it reads. A carry is replaced instead.
MUST_USE Status state_move(State *state, Stream *stream);
// Sets `merged`.
MUST_USE Status state_collect(State *state);
void state_close(State *state);

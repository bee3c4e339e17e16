// A flat state: arrays ("planes") that each have an item for every entry.
//
// Combining is associative and commutative, so the result cannot depend on how the work was cut.
// CPU threads get a copy each while that is small; a large state, and any state on a GPU, exists once.
#pragma once

#include "stages/task/pool.h"

typedef struct {
    ElemType type;
    int width;      // values in an item; 0 if there is no such plane
    Scalar initial; // of each
} PlaneLayout;

typedef struct StateLayout StateLayout;
struct StateLayout {
    int64_t n_entries;
    ElemType type; // of the elements that are aggregated
    PlaneLayout planes[MAX_PLANES];
    // Takes `count` entries of `from` into those of `into`, on the host.
    void (*combine)(const StateLayout *layout, int64_t count, const Planes *into, const Planes *from);
};

typedef struct {
    StateLayout layout;
    Pool *pool;
    const char *purpose;
    int workers, n_copies;
    bool shared; // several threads update one copy
    Planes *copies;
} State;

int64_t state_entry_bytes(const StateLayout *layout);
// Of one copy.
int64_t state_bytes(const StateLayout *layout);
int state_copies(const StateLayout *layout, int workers, bool on_host);
// The kernel that sets `count` entries of one plane to their initial value.
MapArgs state_clearing(const StateLayout *layout, int plane, void *data, int64_t count);

// The memory is the pool's.
MUST_USE Status state_open(State *state, const StateLayout *layout, Pool *pool, int workers,
                           const char *purpose);

static inline const Planes *state_planes(const State *state, int worker) {
    return &state->copies[worker % state->n_copies];
}

// For these, no kernel may be updating the state.

// Writes the state, which stays as it is; or combines it with one that it reads.
MUST_USE Status state_serialize(State *state, Stream *stream);
// Combines the copies into the first, which alone is left.
void state_collect(State *state);

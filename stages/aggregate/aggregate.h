// An aggregate: a state that tiles update in any order, and that combines with another of its kind. It knows
// nothing of how groups are made. Threads, ranks and checkpoints reach a stage's state through this alone.
//
// Most have a flat state (state.h), and take `serialize` and `finalize` from flat.h. The stage's parameters
// are const: all that changes during a sweep is in the task.
#pragma once

#include "stages/task/work.h"

// The last work on a state that defers some. Every rank does FLUSH_OWN, and the first combines the states.
// With several ranks, the others then do FLUSH_CLEAR and get all of the state; each does FLUSH_SHARE; and the
// first combines those and does FLUSH_SHARES. Or, if the work cannot be shared, the first does FLUSH_WHOLE.
typedef struct {
    enum { FLUSH_OWN, FLUSH_CLEAR, FLUSH_SHARE, FLUSH_SHARES, FLUSH_WHOLE } step;
    int share, n_shares; // of FLUSH_OWN and FLUSH_SHARE: this rank, and how many there are
} Flush;

// Elements of a tile, with where they go.
typedef struct {
    Column in, weights; // weights.data may be NULL
    Grouping grouping;
    const Planes *state; // if it is flat
    bool shared;         // other threads may be updating it
} Batch;

// Only `serialize` is always needed.
struct Aggregate {
    // Sets task->layout, for task->n_entries; and what else of the task it needs to plan.
    void (*layout)(Task *task);
    Status (*open)(Task *task);
    // Takes a tile's elements into the entries that the grouping names. Called on many threads at once.
    Status (*update)(Work *work, const Batch *batch);
    // Writes the state, or combines it with one that it reads.
    Status (*serialize)(Task *task, Stream *stream);
    Status (*flush)(Task *task, Flush flush);
    // Fills the stage's results. It may set task->repeats.
    Status (*finalize)(Task *task);
    // Gives the results of whole lanes at once, for a stream. Without it, they go through a flat state.
    Status (*reduce_lanes)(Work *work, const Batch *batch, const FinalizeArgs *results);
    // If whole lanes save passes: the aggregate that takes its place wherever they fit a tile.
    const Aggregate *of_whole_lanes;
    bool sorts_rows; // `update` need not know where an element was, and gains from long runs of rows with one
                     // id
    bool takes_chains;        // `update` honours work->chain
    bool flushes_whole;       // see Flush
    KernelId finalize_kernel; // of a flat state
};

extern const Aggregate aggregate_count, aggregate_extreme, aggregate_sum, aggregate_moments,
    aggregate_distinct, aggregate_quantiles, aggregate_lane_quantiles, aggregate_top;

// The layout of `n_entries` plain counters.
StateLayout counts_layout(int64_t n_entries);

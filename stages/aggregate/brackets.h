// How the passes of a quantile close in on its ranks, within a share of `memory`.
//
// The first pass counts each entry's elements, which says what ranks are wanted. It also bins the keys by
// their leading bits, or takes a sample. Each wanted rank then has a target: a range of keys that holds it,
// or after a sample very likely does. A later pass puts a bracket around each target, and keeps the keys
// inside or bins them. Ranks are always counted from the entry's lowest key, so a target that has missed only
// costs a pass.
#pragma once

#include "stages/task/work.h"

// The stage's `parameters` are its Quantiles. These are its results; the last is there only if it takes
// passes, and holds two Targets for each level and entry, for the entry's quantile_ranks.
enum { QUANTILE_VALUE, QUANTILE_COUNT, QUANTILE_TARGETS };

typedef struct {
    uint64_t low, high;
    int64_t count; // the most keys that are expected strictly inside; or FOUND, and the key is `low`
} Target;

enum { FOUND = -1 };

static inline Target *targets_of(const Stage *stage, int64_t entry) {
    return (Target *)stage->results[QUANTILE_TARGETS].data +
           entry * 2 * ((const Quantiles *)stage->parameters)->count;
}

// What one pass gathers.
typedef struct {
    int bits;       // of the first pass, as in CountKeysArgs
    int64_t stride; // of its sample, or 0
    int most_passes;
    int64_t later_bytes; // the most that a later pass takes
    int64_t n_bins, n_brackets, log_capacity;
    Bracket *brackets; // NULL in the first pass
    int32_t *first_brackets;
} Survey;

enum { LOGGED_BYTES = 12 }; // for each key of a KeyLog

// Sizes the task's next pass. If `brackets` and `first_brackets` are set, to arrays of the size that an
// earlier call gave, it fills them. `n_sharing` stages share the memory.
void survey_plan(const Task *task, int n_sharing, Survey *survey);

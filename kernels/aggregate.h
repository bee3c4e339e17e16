// What the kernels of all aggregates share. An aggregate has two: one updates its state from a tile, under a
// grouping, and one finalizes entries of the state into results.
#pragma once

#include "kernels/column.h"
#include "kernels/error_flag.h"

enum { MAX_PLANES = 16 };
#define NO_GROUP (-1)

// A flat state: arrays that each have an item for every entry. The aggregate says what they hold.
typedef struct {
    void *plane[MAX_PLANES];
} Planes;

// Which entry of the state each element of a tile goes to: its lane's, moved on by its id if there are ids.
typedef struct {
    Lanes lanes;
    const int32_t *ids; // NO_GROUP where an element goes nowhere; or NULL
    bool by_position;   // all lanes share an id for each position; otherwise each element has its own
    int64_t id_stride;  // entries from one id to the next
    int64_t n_groups;   // every id is below this
} Grouping;

// The entry of the element at `i`, or NO_GROUP.
RULE int64_t entry_of_element(const Grouping *grouping, int64_t i) {
    const Lanes *lanes = &grouping->lanes;
    int64_t row = lanes->inner == 1 ? i : i / lanes->inner,
            outer = lanes->outer == 1 ? 0 : row / lanes->length;
    int64_t id = !grouping->ids ? 0 : grouping->ids[grouping->by_position ? row - outer * lanes->length : i];
    return id == NO_GROUP
               ? NO_GROUP
               : index_at(&lanes->kept, (outer - row) * lanes->inner + i) + id * grouping->id_stride;
}

// Turns `count` entries into results, which are written from 0 on and need no alignment.
typedef struct {
    Planes state;
    // The entries follow one another from `first` + `skipped` on. With a `run`, they come that many at a
    // time, `period` apart, from `first` on; and `skipped` of those are left out.
    int64_t first, skipped, count, run, period;
    ElemType in_type, type; // of the elements, and of `value`
    int variant;            // the aggregate's own, such as min for max
    int64_t parameter;      // likewise
    void *value;
    // Each of these may be NULL.
    uint8_t *valid;     // the mask of an integer `value`
    int64_t *companion; // an index or a count
    double *second;     // a mean, say, beside a variance
    Check check;        // fails with the entry whose value does not fit `type`
    // Where the entries are whole lanes of one tile: that tile, and each lane's number. Else in.data is NULL.
    Column in, weights;
    Lanes lanes;
    IndexMap starts; // where the lanes are blocks: from each to its first position in the whole lane
} FinalizeArgs;

// The entry of the result at `k`.
RULE int64_t finalized_entry(const FinalizeArgs *args, int64_t k) {
    k += args->skipped;
    return args->first + (args->run ? k / args->run * args->period + k % args->run : k);
}

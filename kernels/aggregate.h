// What the kernels of all aggregates share. An aggregate has two: one updates its state from a tile, under a
// grouping, and one finalizes entries of the state into results.
#pragma once

#include "kernels/column.h"
#include "kernels/error_flag.h"

enum { MAX_PLANES = 5 };
#define NO_GROUP (-1)

// A flat state: arrays that each have an item for every entry. The aggregate says what they hold.
typedef struct {
    void *plane[MAX_PLANES];
} Planes;

// Which entry of the state each element of a tile goes to: its lane's, moved on by its id if there are ids.
typedef struct {
    Lanes lanes;
    const int32_t *ids; // one for each element, NO_GROUP where it goes nowhere; or NULL
    int64_t id_stride;  // entries from one id to the next
} Grouping;

// The lane, within the tile, of the element at `i`.
RULE int64_t lane_of_element(const Lanes *lanes, int64_t i) {
    return lanes->outer * lanes->inner == 1
               ? 0
               : i / (lanes->length * lanes->inner) * lanes->inner + i % lanes->inner;
}

// The entry of the element at `i`, or NO_GROUP.
RULE int64_t entry_of_element(const Grouping *grouping, int64_t i) {
    int64_t id = grouping->ids ? grouping->ids[i] : 0;
    return id == NO_GROUP ? NO_GROUP
                          : index_at(&grouping->lanes.kept, lane_of_element(&grouping->lanes, i)) +
                                id * grouping->id_stride;
}

// Turns the entries [first, first + count) into results, which are written from 0 on and need no alignment.
typedef struct {
    Planes state;
    int64_t first, count;
    ElemType in_type, type; // of the elements, and of `value`
    int variant;            // the aggregate's own, such as min for max
    void *value;
    uint8_t *valid;     // the mask of an integer `value`; may be NULL
    int64_t *companion; // an index or a count; may be NULL
    Check check;        // fails with the entry whose value does not fit `type`
    // Where the entries are whole lanes of one tile: that tile, and each lane's number. Else in.data is NULL.
    Column in;
    Lanes lanes;
} FinalizeArgs;

// Maxima and running maxima. A minimum is the maximum of flipped elements: integers complemented,
// floats negated. State holds flipped values, so nothing else needs to know the direction.
#pragma once

#include "kernels/aggregate.h"

// The planes, which start at the type's lowest value and -1. FinalizeArgs.variant says whether they are
// flipped.
enum { EXTREME_BEST, EXTREME_INDEX };

// Whether `x` at position `at` replaces `best` at `index`. On a tie the lower position wins, whichever tile
// comes first; as unsigned, the -1 of an empty entry loses every tie.
#define REPLACES(x, at, best, index)                                                                         \
    (((x) > (best)) | (((x) == (best)) & ((uint64_t)(at) < (uint64_t)(index))))

// Merges each entry's best element into it.
typedef struct {
    Column in;
    bool flip;
    Grouping grouping;
    void *best;
    int64_t *index;
    bool shared; // other threads may be updating the same state
} ExtremeArgs;

// A scan takes three calls with the same arguments:
//   scan_summarize  finds the best of each segment of each lane (a back end picks its own segments);
//   scan_advance    turns those into what each segment starts from, and updates the carry. Tiles take
//                   this step one at a time, in order;
//   scan_apply      writes the outputs.
typedef struct {
    Column in;
    bool flip, exclusive;
    Lanes lanes;
    void *segment_best; // scratch, with room for an entry per element
    uint8_t *segment_flags;
    bool starts_lanes, ends_lanes; // if so, the carry is not read, or not written
    void *carry_best;              // indexed by lanes.kept
    uint8_t *carry_seen;
    // Each output is optional. A position with nothing to hold gets NaN, or the flipped lowest integer.
    void *values;
    uint8_t *valid;
    uint8_t *records;
} ScanArgs;

enum {
    SEGMENT_SEEN = 1,  // before scan_advance: in this segment. After: before this segment
    SEGMENT_QUIET = 2, // holds no record, so its output is constant and its input need not be read again
};

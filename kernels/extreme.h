// Maxima and running maxima. A minimum is the maximum of flipped elements: integers complemented,
// floats negated. State holds flipped values, so nothing else needs to know the direction.
#pragma once

#include "kernels/column.h"

RULE Scalar scalar_flip(ElemType type, Scalar x) {
    if (type_is_float(type))
        return scalar_real(-x.f);
    x.u = type_is_signed_integer(type) ? ~x.u
                                       : ~x.u << (64 - 8 * type_size(type)) >> (64 - 8 * type_size(type));
    return x;
}

// Merges each lane's best element into `best` and `index`, which start at the type's lowest value
// and -1. On a tie the lower index wins, whichever tile comes first.
typedef struct {
    Column in;
    bool flip;
    Lanes lanes;
    void *best;
    int64_t *index;
    bool shared; // other threads may be updating the same state
} ExtremeArgs;

// A scan takes three calls with the same arguments:
//   scan_summarize  finds the best of each part of each lane (a back end picks its own parts);
//   scan_advance    turns those into what each part starts from, and updates the carry. Tiles take
//                   this step one at a time, in order;
//   scan_apply      writes the outputs.
typedef struct {
    Column in;
    bool flip, exclusive;
    Lanes lanes;
    void *part_best; // scratch, with room for an entry per element
    uint8_t *part_flags;
    bool starts_lanes, ends_lanes; // if so, the carry is not read, or not written
    void *carry_best;              // indexed by lanes.kept
    uint8_t *carry_seen;
    // Each output is optional. A position with nothing to hold gets NaN, or the flipped lowest integer.
    void *values;
    uint8_t *valid;
    uint8_t *records;
} ScanArgs;

enum {
    PART_SEEN = 1,  // before scan_advance: in this part. After: before this part
    PART_QUIET = 2, // holds no record, so its output is constant and its input need not be read again
};

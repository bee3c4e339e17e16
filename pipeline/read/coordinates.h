// The dimension scales of inputs: lat, lon, time. They only label results, so one that cannot be
// used is passed over, and never fails a run.
#pragma once

#include "pipeline/read/inputs.h"

enum { MAX_COORDINATE_LENGTH = 1 << 24, N_COORDINATE_LABELS = 6 };

// The text attributes that are kept.
extern const char *const coordinate_labels[N_COORDINATE_LABELS];

typedef struct {
    const char *name;
    ElemType type;
    // NULL if there is only a name: the scale has no numbers or too many, or the files disagree on it.
    void *values;
    const char *labels[N_COORDINATE_LABELS];
} Coordinate;

// Along an axis of an input's source, joined and sliced as the input is. NULL if it has no scale there.
const Coordinate *coordinate_read(Arena *arena, const Inputs *inputs, const InputInfo *input, int axis);

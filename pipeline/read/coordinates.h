// The dimension scales of inputs, for labelling results: lat, lon, time.
#pragma once

#include "pipeline/read/inputs.h"

// Along an axis of an input's source, joined and sliced as the input is.
typedef struct Coordinate {
    const GridAxis *scale; // its name, labels and type
    bool has_values;       // false if the scale has no numbers or too many, or the files disagree on it
    const InputInfo *input;
    int axis;
} Coordinate;

// NULL if the input has no scale there. An input from the InputOpener gives that of the one it was opened
// for.
const Coordinate *coordinate_find(Arena *arena, const Inputs *inputs, const InputInfo *input, int axis);

// Visits `count` values, `step` apart, of a scale that has_values along an axis of the input's source.
MUST_USE Status coordinate_visit(const Input *input, int axis, int64_t start, int64_t step, int64_t count,
                                 ValueVisitor visit, void *context);

// See InputOpener.
double coordinate_at(const InputInfo *input, int axis, int64_t position, const char **units);

// Takes `count` values of the scale's type, which go at `first`.
typedef bool (*ValueSink)(void *context, int64_t first, int64_t count, const void *values);
// Passes the values on in order, a block at a time. False if they cannot be read, or the sink fails.
bool coordinate_read(const Inputs *inputs, const Coordinate *coordinate, ValueSink sink, void *context);

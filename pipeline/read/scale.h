// Reads the values of a dimension scale, a block at a time.
#pragma once

#include "pipeline/read/conventions.h"
#include "pipeline/read/netcdf.h"

typedef struct {
    hid_t dataset;  // borrowed
    int64_t length; // of the axis; if fewer values are stored, the rest are missing
    int64_t n_stored, block;
    Conversion conversion;
    Meaning meaning;
    const char *fault; // if there is a scale, but it cannot be read
} Scale;

// False if that axis has no scale of numbers that fits it.
bool scale_open(Arena *arena, const Variable *variable, int axis, Scale *scale);
// How many entries to read at once.
int64_t scale_choose_block(hid_t dataset, int64_t usual);
// What scale_read takes in memory.
int64_t scale_reading_bytes(const Scale *scale);

typedef Status (*ValueVisitor)(void *context, Scalar value);
// Visits `count` values from `start` on, `step` apart. A missing one is NaN. Fails with STATUS_INPUT.
MUST_USE Status scale_read(const Scale *scale, int64_t start, int64_t step, int64_t count, ValueVisitor visit,
                           void *context);

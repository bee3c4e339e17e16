// What stages may ask of the reader while they are bound.
#pragma once

#include "base/input_info.h"

// The calls that open an input give the same pointer for the same arguments, and fail with STATUS_INPUT or
// STATUS_RESOURCE.
typedef struct InputOpener InputOpener;
struct InputOpener {
    // The coordinate of an axis of `input->shape`: a 1-D input that is joined, selected and sliced as `input`
    // is. *found is NULL if the axis has none. Fails if the files disagree on it.
    Status (*coordinate)(InputOpener *opener, const InputInfo *input, int axis, const InputInfo **found);
    // The int64 number of the file or dataset that each row came from. It runs along *axis of `input->shape`,
    // or is a single value with *axis -1 if the input has no such axis.
    Status (*source_numbers)(InputOpener *opener, const InputInfo *input, const InputInfo **found, int *axis);
    // One value of the coordinate of an axis of the input's source, at a position of the input; NaN if it has
    // none. *units may become NULL.
    double (*coordinate_at)(const InputInfo *input, int source_axis, int64_t position, const char **units);
};

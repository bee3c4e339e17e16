// `select`: from ranges of coordinate values to a box of the joined array.
#pragma once

#include "pipeline/read/input.h"

// Reads each coordinate that is named, a block at a time. Fails with STATUS_CONFIG if a range is the wrong
// way round, and otherwise with STATUS_INPUT.
MUST_USE Status select_window(const Input *input, Box *window);

// The failure for a key of `select` that is none of an input's `count` axis names.
MUST_USE Status select_refuse_axis(const char *input_name, const Value *key, const char *const *names,
                                   int count);

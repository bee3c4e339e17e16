// The keys of an input, which config.h declares as input_options.
#pragma once

#include "base/options.h"

// Replaces the input's value with its checked map, in which each range of `select` is a list of two texts: a
// number, a date, or "null". Fails with STATUS_CONFIG.
MUST_USE Status input_keys_check(Arena *arena, Entry *input);

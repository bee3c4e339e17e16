#pragma once

#include "base/portable.h"

// Sorts `count` (under 2^31) keys with their values, stably, on up to `threads` threads. The input
// and the result are in keys[0] and values[0]; keys[1] and values[1] are scratch of the same size.
void sort_pairs(int threads, int64_t count, uint64_t *const keys[2], uint32_t *const values[2]);

void sort_keys(uint64_t *keys, int64_t count);

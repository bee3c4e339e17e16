#pragma once

#include "kernels/skyline.h"

// Sorts `count` (under 2^31) keys with their values, stably, on up to `threads` threads. The input
// and the result are in keys[0] and values[0]; keys[1] and values[1] are scratch of the same size.
void sort_pairs(int threads, int64_t count, uint64_t *const keys[2], uint32_t *const values[2]);

void sort_keys(uint64_t *keys, int64_t count);

// These two go on from the order of `rows` in index->order[0], and overwrite the index's codes.

// Sorts each run of equal codes by the columns from `column` on, and copies of a row by their index.
void sort_ties(int threads, const Rows *rows, const SkylineIndex *index, int column);
// Stably. It does nothing to rows that are not grouped.
void sort_by_group(int threads, const Rows *rows, const SkylineIndex *index);

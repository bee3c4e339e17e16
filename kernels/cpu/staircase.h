// Skylines of one or two columns, which need no index.
#pragma once

#include "kernels/cpu/cpu.h"

enum { MAX_STAIRCASE_COLUMNS = 2 };

// Does all that SkylineArgs asks, in about the time of a sort. The rows that it keeps stay in their order,
// unless `sort_by_row` needs another.
void CPU(staircase)(const SkylineArgs *args);
// The same for rows that are grouped or ranked, which it leaves in any order unless `sort_by_row` is set.
void CPU(staircases)(const SkylineArgs *args);

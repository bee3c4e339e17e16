// Successive fronts of three or more columns, all in one search of the index.
#pragma once

#include "kernels/cpu/cpu.h"

// Does all that SkylineArgs asks, for ranked rows.
void CPU(rank_with_index)(const SkylineArgs *args);

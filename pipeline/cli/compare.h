#pragma once

#include "pipeline/cli/stored.h"

// Compares the /results of two files, bit for bit. Fails with STATUS_DIFFERENT, naming the first difference.
MUST_USE Status compare_results(Arena *arena, hid_t stored_file, hid_t fresh_file);

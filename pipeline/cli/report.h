// What `run` and `show` print of a result file.
#pragma once

#include "pipeline/cli/stored.h"

// A line for each stage, and one for the run.
MUST_USE Status print_summary(Arena *arena, const char *path, bool with_plots);
// Draws a stage's results, if they are of a kind that can be drawn.
void print_plot(hid_t group, const char *op);
MUST_USE Status print_json(Arena *arena, const char *path);

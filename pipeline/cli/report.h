// What `run` and `show` print of a result file.
#pragma once

#include "pipeline/cli/stored.h"

// A line for each stage, and one for the run.
MUST_USE Status print_summary(Arena *arena, const char *path, bool with_plots);
// Draws a stage's results, if they are of a kind that can be drawn.
void print_plot(Arena *arena, hid_t group, const char *op);
// Draws the group's @signal: a line if it is 1-D, a shaded map if it is 2-D.
void print_main_result(Arena *arena, hid_t group);
// Tables of a stage's results. False if they are not of a shape that suits one.
bool print_quantiles(Arena *arena, hid_t group);
bool print_top(Arena *arena, hid_t group);
MUST_USE Status print_json(Arena *arena, const char *path);

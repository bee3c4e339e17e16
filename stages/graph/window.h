// Binds stages that give each position a reduction of its neighbours along a lane: `window`, and prefix-sum.
#pragma once

#include "stages/graph/graph.h"
#include "stages/task/running.h"

// clang-format off
#define OPTIONS_OF_WINDOW \
    {"window", OPTION_INTEGER, "a result for each position, of itself and those before it: this many in all"}, \
    {"center", OPTION_BOOLEAN, "put each window around its position instead"}, \
    {"min-count", OPTION_INTEGER, "a window with fewer used elements is missing (default: its length)"}
// In the place of OPTION_SAVE.
#define OPTION_SAVE_WITH_WINDOW \
    {"save", OPTION_CHOICE, "write only the main result (a window's is `values`), or nothing; later stages " \
        "still see all", .choices = "all|value|values|none"}
// clang-format on

// Whether the stage's `bind` should leave the rest to window_bind.
bool window_is_asked(const Stage *stage);
// Needs only the variant, the extreme and ddof of `running`. `units` are those of the result.
MUST_USE Status window_bind(Graph *graph, Stage *stage, Running running, const char *units);

// Binds `where` and adds `values`, for a stage whose hooks are those of stages/task/running.h.
MUST_USE Status running_bind(Graph *graph, Stage *stage, Running running, const char *units);

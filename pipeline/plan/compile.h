// Turns the stages of a sweep into a program.
#pragma once

#include "pipeline/plan/program.h"

// Compiles the stages, which must agree on `cut_rank` axes, and plans their tasks. Unless `is_final`, results
// that are not there yet count as 1, which is good enough for an estimate.
MUST_USE Status program_compile(Arena *arena, Graph *graph, Stage *const *stages, int n_stages, int cut_rank,
                                bool is_final, bool on_host, Program *program);

// From an input's `file` to a list of paths.
#pragma once

#include "pipeline/config/config.h"

// Gives a list of absolute paths. `output` may be NULL. Fails with STATUS_INPUT if a glob matches nothing.
MUST_USE Status files_expand(Arena *arena, const Config *config, const Value *file, const char *output,
                             Value **paths);

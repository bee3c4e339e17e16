// Changes to a parsed config, before it is checked. Values may be shared through aliases, so these
// copy what they change.
#pragma once

#include "pipeline/config/config.h"

MUST_USE Status edit_override(Arena *arena, const Override *override, const Value **root);

// Replaces ${VAR}, ${VAR:-default} and $$ in every value.
MUST_USE Status edit_expand_variables(Arena *arena, const Value **root);

// YAML text to a tree of Values, and back. The only user of libyaml.
#pragma once

#include "base/value.h"

enum { MAX_CONFIG_BYTES = 16 << 20, MAX_CONFIG_DEPTH = 64, MAX_CONFIG_NODES = 1000000 };

// Resolves aliases and << merges, and refuses tags. With `on_command_line`, locations have no line.
MUST_USE Status yaml_load(Arena *arena, const char *origin, const char *text, bool on_command_line,
                          const Value **root);

// Appends `raw` as a config must write it: each $ as $$, and each byte that is not UTF-8 like ${0xE9}.
void yaml_escape_variables(Text *text, const char *raw);
// Does that to every value, so that the text reads back as a config with the same values.
const char *yaml_dump(Arena *arena, const Value *root);

const char *yaml_library_version(void);

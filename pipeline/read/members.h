// Finds out whether an input is a table, and lists its members, from the first file that has it.
#pragma once

#include "base/input_info.h"
#include "pipeline/config/config.h"
#include "pipeline/read/catalog.h"

// `input` is an entry of config->inputs, and `paths` its files. A group's members are looked at only if the
// stages may use them. None has its input yet. What cannot be opened counts as no table. Fails with
// STATUS_INPUT.
MUST_USE Status members_list(Catalog *catalog, const Config *config, const Entry *input, const Value *paths,
                             Members *members);

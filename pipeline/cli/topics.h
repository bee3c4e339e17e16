// What the help, the man page and the completion cover besides commands and stages.
#pragma once

#include "pipeline/config/config.h"

// A part of a config other than a stage or `run`, which the command of that name covers.
typedef struct {
    const char *name, *heading;
    const Option *keys;
} ConfigPart;

typedef struct {
    Status status;
    const char *meaning;
} ExitCode;

// Each ends with an entry that has no text.
extern const ConfigPart config_parts[];
extern const ExitCode exit_codes[];

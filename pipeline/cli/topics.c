#include "pipeline/cli/topics.h"

#include "stages/stage.h"

const ConfigPart config_parts[] = {
    {"config", "keys of a config", top_options},
    {"inputs", "keys of an input", input_options},
    {"by", "keys of a mapping in `by`", key_options},
    {0},
};

const ExitCode exit_codes[] = {
    {STATUS_OK, "done"},
    {STATUS_DIFFERENT, "verify or diff found a difference"},
    {STATUS_CONFIG, "a bad command line or config"},
    {STATUS_INPUT, "an input is missing, unreadable or damaged, or has the wrong type or shape"},
    {STATUS_OUTPUT, "the output is refused or cannot be written"},
    {STATUS_RESOURCE, "no such device, or the job does not fit in memory"},
    {STATUS_INTERRUPTED, "interrupted; the same command resumes"},
    {0},
};

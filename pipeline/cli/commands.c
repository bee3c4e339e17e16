// The list of commands, in the order that the help shows them.
#include "pipeline/cli/commands.h"

const Command *const commands[] = {&command_run,    &command_check,  &command_init, &command_show,
                                   &command_verify, &command_export, &command_diff, NULL};

Phrase command_synopsis(const Command *command) {
    return phrase("ppipe %s %s%s", command->name, command->operand, command->options ? " [options]" : "");
}

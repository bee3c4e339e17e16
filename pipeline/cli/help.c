#include <string.h>

#include "pipeline/cli/commands.h"

void print_usage(FILE *stream) {
    fputs("ppipe streams arrays from HDF5 files through stages on the GPU or the CPU, and writes the results "
          "to HDF5.\n\nusage:\n",
          stream);
    for (const Command *const *command = commands; *command; command++)
        fprintf(stream, "  %-40s %s\n",
                phrase("ppipe %s %s%s", (*command)->name, (*command)->operand,
                       (*command)->options ? " [options]" : "")
                    .text,
                (*command)->summary);
    fprintf(stream,
            "  %-40s the keys of a stage or of `inputs`, or a command's options\n  ppipe --version\n\n",
            "ppipe help TOPIC");
    print_options(stream, TAKES_SETTINGS | TAKES_OUTPUT);
    fputs("\nstages:\n", stream);
    for (const StageType *const *type = stage_types; *type; type++)
        fprintf(stream, "  %-14s%s\n", (*type)->op, (*type)->summary);
    fputs("\nexit codes: 0 done, 1 verify or diff found a difference, 2 command line or config, 3 input, 4 "
          "output,\n5 device or memory, 75 interrupted (run it again to resume)\n",
          stream);
}

void print_command_help(const Command *command) {
    printf("usage: ppipe %s %s [options]\n\n%s\n\n", command->name, command->operand, command->description);
    print_options(stdout, command->options);
    if (command->options & TAKES_OUTPUT) {
        printf("\nkeys of `run:` in a config, which the options override:\n");
        options_print_help(stdout, run_options);
    }
}

Status print_topic(const char *topic) {
    const StageType *type = stage_type_named(topic);
    const Command *const *command = commands;
    while (*command && strcmp(topic, (*command)->name) != 0)
        command++;
    if (*command) {
        print_command_help(*command);
    } else if (type) {
        printf("%s: %s\n\n", type->op, type->summary);
        options_print_help(stdout, type->options);
    } else if (keyword_equal(topic, "inputs")) {
        printf("keys of an input:\n");
        options_print_help(stdout, input_options);
    } else {
        return FAIL(
            STATUS_CONFIG,
            "no help for \"%s\"; the topics are inputs, and the commands and stages that ppipe --help lists",
            topic);
    }
    return STATUS_OK;
}

#include <string.h>

#include "pipeline/cli/commands.h"
#include "pipeline/cli/documents.h"
#include "pipeline/cli/topics.h"

static const Document documents[] = {
    {"man", "the man page, in roff", print_man_page},
    {"completion", "completion for bash", print_completion},
    {"schema", "a JSON Schema of configs, for editors", print_schema},
    {0},
};

static void print_options(FILE *stream, unsigned groups) {
    fputs("options:\n", stream);
    for (const Flag *flag = NULL; (flag = next_flag(groups, flag));)
        fprintf(stream, "  %-19s %s\n", flag_synopsis(flag).text, flag->help);
}

void print_usage(FILE *stream) {
    fputs("ppipe streams arrays from HDF5 files through stages on the GPU or the CPU, and writes the results "
          "to HDF5.\n\nusage:\n",
          stream);
    for (const Command *const *command = commands; *command; command++)
        fprintf(stream, "  %-42s %s\n", command_synopsis(*command).text, (*command)->summary);
    fprintf(stream, "  %-42s a command's options, a stage's keys, or a topic below\n  ppipe --version\n\n",
            "ppipe help TOPIC");
    print_options(stream, TAKES_SETTINGS | TAKES_OUTPUT);
    fputs("\nstages:\n", stream);
    for (const StageType *const *type = stage_types; *type; type++)
        fprintf(stream, "  %-14s%s\n", (*type)->op, (*type)->summary);
    fputs("\nother topics:\n", stream);
    for (const ConfigPart *part = config_parts; part->name; part++)
        fprintf(stream, "  %-14s%s\n", part->name, part->heading);
    for (const Document *document = documents; document->name; document++)
        fprintf(stream, "  %-14s%s\n", document->name, document->summary);
    fputs("\nexit codes:\n", stream);
    for (const ExitCode *code = exit_codes; code->meaning; code++)
        fprintf(stream, "  %-4d%s\n", (int)code->status, code->meaning);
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
    const ConfigPart *part = config_parts;
    while (part->name && !keyword_equal(topic, part->name))
        part++;
    const Document *document = documents;
    while (document->name && !keyword_equal(topic, document->name))
        document++;
    if (*command) {
        print_command_help(*command);
    } else if (type) {
        printf("%s: %s\n\n", type->op, type->summary);
        options_print_help(stdout, type->options);
    } else if (part->name) {
        printf("%s:\n", part->heading);
        options_print_help(stdout, part->keys);
    } else if (document->name) {
        document->print(documents);
    } else {
        return FAIL(STATUS_CONFIG,
                    "no help for \"%s\"; ppipe --help lists the commands, stages and other topics", topic);
    }
    return STATUS_OK;
}

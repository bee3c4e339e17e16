#include <string.h>

#include "pipeline/cli/commands.h"
#include "pipeline/cli/standard_input.h"

static Status run_command(const Command *command, Arena *arena, int argc, char **argv) {
    Arguments arguments = {.arena = arena};
    TRY(arguments_parse(command, argc, argv, &arguments));
    if (arguments.wants_help) {
        print_command_help(command);
        return STATUS_OK;
    }
    if (strcmp(arguments.path, "-") == 0)
        TRY(standard_input_share());
    h5_start();
    return command->run(&arguments);
}

Status dispatch(Arena *arena, int argc, char **argv) {
    const char *word = argv[0];
    Suggestion nearest = {.word = word};
    for (const Command *const *command = commands; *command; command++) {
        if (strcmp(word, (*command)->name) == 0)
            return run_command(*command, arena, argc, argv);
        suggestion_offer(&nearest, (*command)->name);
    }
    suggestion_offer(&nearest, "--help");
    suggestion_offer(&nearest, "--version");
    if (strcmp(word, "help") == 0 && argc > 1)
        return print_topic(argv[1]);
    if (strcmp(word, "help") == 0 || strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0)
        print_usage(stdout);
    else if (strcmp(word, "--version") == 0)
        printf("ppipe %s\n%s\n", PPIPE_VERSION, library_versions(arena));
    else
        return FAIL(STATUS_CONFIG, "unknown command \"%s\"%s", word,
                    nearest.best ? suggestion_hint(&nearest).text
                                 : "; to run a config, write ppipe run CONFIG");
    return STATUS_OK;
}

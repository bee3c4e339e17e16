#include <string.h>

#include "base/os.h"
#include "pipeline/cli/commands.h"

static Status with_job(Arena *arena, int argc, char **argv, Status (*command)(Job *job)) {
    Invocation invocation = {.job.start = now_seconds()};
    TRY(invocation_parse(arena, argc, argv, &invocation));
    if (invocation.wants_help) {
        print_command_help(argv[0]);
        return STATUS_OK;
    }
    h5_start();
    Status status = command(&invocation.job);
    job_close(&invocation.job);
    return status;
}

static Status unknown_command(const char *word) {
    static const char *const built[] = {"run", "check", "help", "--help", "--version"}, *const planned[] = {
                                                                                            "init", "show",
                                                                                            "verify"};
    Suggestion nearest = {.word = word};
    for (int k = 0; k < COUNT_OF(planned); k++)
        if (strcmp(word, planned[k]) == 0)
            return FAIL(STATUS_CONFIG, "the command \"%s\" is not built yet", word);
    for (int k = 0; k < COUNT_OF(built); k++)
        suggestion_offer(&nearest, built[k]);
    return FAIL(STATUS_CONFIG, "unknown command \"%s\"%s", word,
                nearest.best ? suggestion_hint(&nearest).text : "; to run a config, write ppipe run CONFIG");
}

Status dispatch(Arena *arena, int argc, char **argv) {
    const char *word = argv[0];
    if (strcmp(word, "run") == 0)
        return with_job(arena, argc, argv, command_run);
    if (strcmp(word, "check") == 0)
        return with_job(arena, argc, argv, command_check);
    if (strcmp(word, "help") == 0 && argc > 1)
        return print_topic(argv[1]);
    if (strcmp(word, "help") == 0 || strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0)
        print_usage(stdout);
    else if (strcmp(word, "--version") == 0)
        printf("ppipe %s\n%s\n", PPIPE_VERSION, library_versions(arena));
    else
        return unknown_command(word);
    return STATUS_OK;
}

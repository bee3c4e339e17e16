#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/memory_failure.h"
#include "pipeline/cli/commands.h"
#include "pipeline/cli/standard_input.h"

static void exit_out_of_memory(void) {
    fputs("ppipe: out of memory\n", stderr);
    _exit(STATUS_RESOURCE);
}

// The settings that a library must leave to its program.
static void own_the_process(void) {
    on_out_of_memory = exit_out_of_memory;
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < 65536) {
        limit.rlim_cur = limit.rlim_max < 65536 ? limit.rlim_max : 65536;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
    // This overrides every property list, and also covers the files that links and virtual datasets open.
    setenv("HDF5_USE_FILE_LOCKING", "FALSE", 1);
    // libhdf5 takes and frees about 1 MiB for each file that it opens. glibc keeps that much for the next
    // file only once it has seen a larger block freed; otherwise page faults take most of the time.
    void *volatile block = malloc(4 * MIB);
    free(block);
    ppipe_own_hdf5();
}

static Status run_command(const Command *command, Arena *arena, int argc, char **argv) {
    Arguments arguments = {.arena = arena};
    TRY(arguments_parse(command, argc, argv, &arguments));
    if (arguments.wants_help) {
        print_command_help(command);
        return STATUS_OK;
    }
    if (strcmp(arguments.path, "-") == 0)
        TRY(standard_input_share());
    own_the_process();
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

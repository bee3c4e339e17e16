#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "pipeline/cli/commands.h"
#include "pipeline/cli/report.h"

// "results/a.h5" for "configs/../results/a.h5".
static const char *tidied(Arena *arena, const char *path) {
    char real[PATH_MAX], here[PATH_MAX];
    if (!strstr(path, "/../") || !realpath(path, real) || !getcwd(here, sizeof here))
        return path;
    size_t length = strlen(here);
    return arena_format(arena, "%s",
                        strncmp(real, here, length) == 0 && real[length] == '/' ? real + length + 1 : real);
}

static Status run(const Arguments *arguments) {
    Config config;
    TRY(config_load(arguments->arena, arguments->path, arguments->overrides.items, arguments->overrides.count,
                    &config));
    if (!config.output)
        return FAIL(STATUS_CONFIG, "%s: no result file is named; add `output: results.h5`, or give -o FILE",
                    config.path);
    Job job = job_of_arguments(arguments, &config);
    Status status = job_run(&job);
    job_close(&job);
    return status != STATUS_OK || job.is_quiet
               ? status
               : print_summary(job.arena, tidied(job.arena, job.output_path), false);
}

const Command command_run = {
    "run",
    "CONFIG",
    "a config",
    "run a job",
    "Runs the stages of a YAML config (- for standard input), writes the result file, and prints a summary.\n"
    "After SIGTERM, SIGUSR1 or a crash, the same command resumes. Under srun or mpirun the tasks share the "
    "job.",
    TAKES_SETTINGS | TAKES_OUTPUT,
    run,
};

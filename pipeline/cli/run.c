#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "pipeline/cli/commands.h"
#include "pipeline/cli/progress_bar.h"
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

static ppipe_stop show_progress(void *bar, int64_t done_bytes, int64_t total_bytes) {
    progress_bar_update(bar, done_bytes, total_bytes);
    return PPIPE_CONTINUE;
}

static Status run(const Arguments *arguments) {
    ppipe_job *job = library_job_of_arguments(arguments);
    ProgressBar bar = {0};
    ppipe_job_on_progress(job, arguments->is_quiet ? NULL : show_progress, &bar);
    ppipe_job_on_note(job, arguments->is_quiet ? NULL : progress_bar_note, &bar);
    Status status = (Status)ppipe_job_run(job, NULL);
    progress_bar_clear(&bar);
    if (status == STATUS_OK && !arguments->is_quiet && is_first_rank())
        status = print_summary(arguments->arena, tidied(arguments->arena, ppipe_job_output(job)), false);
    ppipe_job_free(job);
    return status;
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

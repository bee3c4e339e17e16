// `ppipe check`: plans the job, and prints the plan.
#include "pipeline/cli/commands.h"

static Status check(const Arguments *arguments) {
    ppipe_job *job = library_job_of_arguments(arguments);
    const char *plan = "";
    Status status = (Status)ppipe_job_check(job, arguments->is_quiet ? NULL : &plan);
    fputs(status == STATUS_OK ? plan : "", stdout);
    ppipe_job_free(job);
    return status;
}

const Command command_check = {
    "check",
    "CONFIG",
    "a config",
    "check a job and print its plan",
    "Checks a config (- for standard input) and its inputs, and prints the passes, the memory and the\n"
    "output's size. Needs no GPU, reads no bulk data and writes nothing.",
    TAKES_SETTINGS | TAKES_OUTPUT,
    check,
};

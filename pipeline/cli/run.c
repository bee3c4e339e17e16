#include "pipeline/cli/commands.h"

Status command_run(Job *job) {
    if (!job->config->output)
        return FAIL(STATUS_CONFIG, "%s: no result file is named; add `output: results.h5`, or give -o FILE",
                    job->config->path);
    TRY(job_run(job));
    return job->is_quiet ? STATUS_OK : print_summary(job->arena, job->output_path);
}

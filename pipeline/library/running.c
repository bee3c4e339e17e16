// Checks and runs a job that request.c has described.
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/os.h"
#include "pipeline/library/plan_text.h"
#include "pipeline/library/relay.h"

// One check or run.
typedef struct {
    ppipe_job *request;
    Arena arena;
    Config config;
    bool wants_plan;
    ppipe_result **result; // or NULL
} Call;

// An array is an input of the config like any other, so the resolved config tells what the job was given.
static Override override_for(Arena *arena, const MemoryArray *array) {
    return (Override){
        arena_format(arena, "the array %s", array->name), arena_format(arena, "inputs.%s.array", array->name),
        array->member ? "table"
                      : arena_format(arena, "%s %s", type_name(array->type), shape_text(&array->shape).text)};
}

static Status begin(Call *call, Job *job) {
    ppipe_job *request = call->request;
    Arena *arena = job->arena = &call->arena;
    VECTOR(Override) overrides = {0};
    job->config = &call->config;
    job->arrays = request->arrays.count ? &request->arrays.items[0]->memory : NULL;
    job->never_resumes = job->arrays != NULL; // nothing would tell whether they are still the same
    job->force = request->force;
    job->control = request->control;
    job->command = request->process ? request->process->command : "libppipe";
    job->start = request->process ? request->process->start : now_seconds();
    text_free(&request->output);
    EACH (override, request->overrides)
        PUSH(arena, overrides, *override);
    for (const MemoryArray *array = job->arrays; array; array = array->next)
        PUSH(arena, overrides, override_for(arena, array));
    TRY(request->path
            ? config_load(arena, request->path, overrides.items, overrides.count, &call->config)
            : config_parse(arena, "config", request->text, overrides.items, overrides.count, &call->config));
    if (call->config.output)
        text_format(&request->output, "%s", config_output_path(arena, &call->config));
    return STATUS_OK;
}

static Status write_plan(Job *job, char **text) {
    size_t length;
    FILE *stream = open_memstream(text, &length);
    Status status = stream ? print_plan(stream, job) : STATUS_OK;
    return stream && fclose(stream) == 0 ? status : FAIL(STATUS_RESOURCE, "there is no memory for the plan");
}

static Status check(Job *job, void *context) {
    Call *call = context;
    TRY(begin(call, job));
    Status status = job_prepare(job);
    if (status == STATUS_OK)
        status = call->wants_plan ? write_plan(job, &call->request->plan) : print_plan(NULL, job);
    job_close(job);
    return status;
}

ppipe_status ppipe_job_check(ppipe_job *job, const char **plan) {
    Call call = {job, .wants_plan = plan != NULL};
    free(job->plan);
    job->plan = NULL;
    Status status = relay_run(job, false, check, &call);
    arena_free(&call.arena);
    if (plan)
        *plan = status == STATUS_OK ? job->plan : NULL;
    return (ppipe_status)status;
}

static Status run_and_open(const Call *call, Job *job) {
    Status status = job_run(job);
    job_close(job);
    return status == STATUS_OK && call->result ? (Status)ppipe_result_open(job->output_path, call->result)
                                               : status;
}

// The open result outlives its name.
static Status run_in_scratch_folder(const Call *call, Job *job) {
    const char *temporary = getenv("TMPDIR"), *parent = temporary && *temporary ? temporary : "/tmp";
    char *folder = path_join(job->arena, parent, "ppipe-XXXXXX");
    if (!mkdtemp(folder))
        return FAIL(STATUS_OUTPUT, "%s: cannot hold the result there: %s; set TMPDIR, or name an output",
                    parent, strerror(errno));
    job->scratch_path = path_join(job->arena, folder, "result.h5");
    job->never_resumes = true;
    Status status = run_and_open(call, job);
    unlink(job->scratch_path);
    rmdir(folder);
    return status;
}

static Status run(Job *job, void *context) {
    Call *call = context;
    TRY(begin(call, job));
    if (call->config.output)
        return run_and_open(call, job);
    return call->result ? run_in_scratch_folder(call, job)
                        : FAIL(STATUS_CONFIG, "%s: no result file is named; add `output: results.h5`%s",
                               call->config.path ? call->config.path : "config",
                               call->request->process ? ", or give -o FILE" : "");
}

ppipe_status ppipe_job_run(ppipe_job *job, ppipe_result **result) {
    Call call = {job, .result = result};
    if (result)
        *result = NULL;
    Status status = relay_run(job, true, run, &call);
    arena_free(&call.arena);
    __atomic_store_n(&job->own_control.stop, STOP_NONE, __ATOMIC_RELAXED); // the request has had its run
    return (ppipe_status)status;
}

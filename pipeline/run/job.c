#include "pipeline/run/job.h"

#include "base/os.h"
#include "pipeline/run/allocation.h"
#include "pipeline/run/signals.h"
#include "pipeline/run/sweep.h"

Status job_prepare(Job *job) {
    const RunOptions *options = &job->config->run;
    job->resources = (Resources){
        .on_host = options->device != DEVICE_GPU,
        .threads = options->threads ? options->threads : allowed_cpus(),
        .batch_bytes = options->batch_bytes,
        .host_bytes = options->memory_bytes ? options->memory_bytes : allowed_memory_bytes() / 2,
        .device_bytes = INT64_MAX,
    };
    job->output_path = config_output_path(job->arena, job->config);
    TRY(inputs_open(job->arena, job->config, job->output_path, &job->inputs));
    TRY(plan_make(job->arena, job->config, job->inputs.infos, job->resources.host_bytes, &job->plan));
    return job->output_path ? output_check(job->arena, job->output_path, job->force, job->config,
                                           &job->inputs, &job->output)
                            : STATUS_OK;
}

// Starting CUDA takes a third of a second, so it has a thread of its own.
typedef struct {
    int ordinal;
    pthread_t thread;
    bool has_thread;
    Device *device; // NULL if it failed
    Phrase failure;
} GpuStart;

static void *start_gpu(void *context) {
    GpuStart *start = context;
    if (gpu_open(start->ordinal, &start->device) != STATUS_OK) {
        start->device = NULL;
        start->failure = phrase("%s", failure_text());
    }
    return NULL;
}

static Status choose_device(const Job *job, GpuStart *gpu, Runner *runner) {
    DeviceChoice choice = job->config->run.device;
    if (!gpu->has_thread && choice != DEVICE_CPU)
        start_gpu(gpu);
    if (!gpu->device && choice == DEVICE_GPU)
        return FAIL(STATUS_RESOURCE, "no usable GPU: %s; --device cpu runs without one", gpu->failure.text);
    if (!gpu->device && choice == DEVICE_AUTO && !job->is_quiet)
        print_safely(stderr, "ppipe: note: running on the CPU, since no GPU is usable: %s\n",
                     gpu->failure.text);
    TRY(cpu_open(job->config->run.simd, &runner->host));
    runner->device = gpu->device ? gpu->device : runner->host;
    runner->resources = job->resources;
    runner->resources.on_host = runner->device->is_host;
    runner->resources.device_bytes = runner->device->free_bytes / 10 * 9;
    return STATUS_OK;
}

typedef struct {
    const Job *job;
    Runner *runner;
    time_t start;
} Account;

static bool write_account(hid_t file, void *context) {
    const Account *account = context;
    const Job *job = account->job;
    Runner *runner = account->runner;
    Provenance provenance = {
        job->config, &job->inputs, runner->device, job->command, runner->resources.threads, account->start};
    if (!provenance_write(job->arena, file, &provenance))
        return false;
    Timings *timings = &runner->timings;
    timings->passes = job->plan.schedule.passes;
    timings->startup = runner->first_read - job->start;
    timings->stream = runner->last_result - runner->first_read;
    timings->write += now_seconds() - runner->commit_start;
    timings->wall = now_seconds() - job->start;
    return timings_write(file, timings, &job->plan.graph);
}

static Status run_sweeps(Job *job, Runner *runner) {
    Account account = {job, runner, time(NULL) - (time_t)(now_seconds() - job->start)};
    Estimate estimate;
    TRY(plan_estimate(&job->plan, runner->resources, &estimate));
    TRY(output_begin(&job->output, &job->plan.graph, signals_remove_on_exit));
    runner->budget.limit_bytes = runner->resources.host_bytes;
    runner->scratch_folder = job->output.folder;
    progress_start(&runner->progress, estimate.read_bytes, job->is_quiet);
    EACH (sweep, job->plan.schedule.sweeps)
        TRY(sweep_run(runner, sweep));
    runner->commit_start = now_seconds();
    return output_commit(&job->output, &job->plan.graph, write_account, &account);
}

Status job_run(Job *job) {
    const RunOptions *options = &job->config->run;
    if (launched_tasks() > 1)
        return FAIL(STATUS_CONFIG,
                    "this is one of %d tasks, and sharing a job among MPI ranks is not built yet; start a "
                    "single task (srun -n 1)",
                    launched_tasks());
    GpuStart gpu = {.ordinal = (int)max64(options->gpu_ordinal, 0)};
    Runner runner = {.plan = &job->plan};
    signals_install();
    gpu.has_thread = options->device != DEVICE_CPU && pthread_create(&gpu.thread, NULL, start_gpu, &gpu) == 0;
    Status status = job_prepare(job);
    if (gpu.has_thread)
        pthread_join(gpu.thread, NULL);
    if (status == STATUS_OK)
        status = choose_device(job, &gpu, &runner);
    if (status == STATUS_OK)
        status = run_sweeps(job, &runner);
    progress_clear(&runner.progress);
    if (gpu.device)
        gpu.device->close(gpu.device);
    if (runner.host)
        runner.host->close(runner.host);
    return status;
}

void job_close(Job *job) {
    output_close(&job->output);
    signals_remove_on_exit(NULL);
    graph_close(&job->plan.graph);
    inputs_close(&job->inputs);
}

#include "pipeline/run/job.h"

#include <stdlib.h>

#include "base/os.h"
#include "pipeline/config/yaml_tree.h"
#include "pipeline/read/sample.h"
#include "pipeline/run/allocation.h"
#include "pipeline/run/choice.h"
#include "pipeline/run/saved.h"
#include "pipeline/run/sweep.h"

const char *library_versions(Arena *arena) {
    char codecs[256];
    return arena_format(arena, "GPU: %s%s%s\nHDF5: %s\nMPI: %s\nlibyaml: %s\ndecoders: %s",
                        gpu_toolkit() ? gpu_toolkit() : "none (built without CUDA)", gpu_nvcomp() ? ", " : "",
                        gpu_nvcomp() ? gpu_nvcomp() : "", h5_version().text, ranks_library().text,
                        yaml_library_version(), filters_built_in(codecs, sizeof codecs));
}

// Finds what the planner needs to choose where chunks are decoded.
static Status prepare_gpu_decoding(Job *job) {
    bool uses_nvcomp = false;
    EACH (input, job->inputs.all) {
        Source *source = (Source *)(*input)->info.source;
        Lz4Profile *lz4 = &source->info.lz4;
        if (source->info.codecs & CODEC_LZ4 && job->resources.decode == DECODE_AUTO && !lz4->block_bytes) {
            *lz4 = sample_lz4(source);
            TRY(ranks_max(&lz4->block_bytes, 1));
            TRY(ranks_max(&lz4->sequences_per_mib, 1));
        }
        uses_nvcomp |= gpu_decoding_may_need_nvcomp(&source->info, &job->resources);
    }
    job->resources.has_nvcomp = uses_nvcomp && gpu_nvcomp(); // until it is tried
    return STATUS_OK;
}

static Status open_inputs(Job *job) {
    const RunOptions *options = &job->config->run;
    int64_t threads = options->threads ? options->threads : allowed_cpus(ranks.on_same_cpus, ranks.on_node);
    int64_t memory_bytes =
        options->memory_bytes ? options->memory_bytes : allowed_memory_bytes(ranks.on_node) / 2;
    TRY(ranks_min(&threads)); // all must cut the work alike
    TRY(ranks_min(&memory_bytes));
    job->resources = (Resources){
        .on_host = options->device != DEVICE_GPU,
        .threads = (int)threads,
        .ranks = ranks.count,
        .batch_bytes = options->batch_bytes,
        .host_bytes = memory_bytes,
        .device_bytes = INT64_MAX,
        .decode = options->decode,
    };
    job->output_path = job->scratch_path ? job->scratch_path : config_output_path(job->arena, job->config);
    const char *target = job->output_path ? path_once_made(job->arena, job->output_path) : NULL;
    return inputs_open(job->config, job->arrays, target, memory_bytes, &job->notes, &job->inputs);
}

// Binding the stages opens further inputs, such as coordinates. Only then are all files known.
static Status make_plan(Job *job, int64_t memory_bytes) {
    return plan_make(job->arena, job->config, job->inputs.infos, &job->inputs.opener, memory_bytes,
                     &job->notes, &job->plan);
}

static Status start_inputs(Job *job) {
    inputs_start(&job->inputs);
    job->resources.held_bytes = job->inputs.reserved_bytes;
    return job->config->run.device == DEVICE_CPU ? STATUS_OK : prepare_gpu_decoding(job);
}

static Status check_output(Job *job) {
    OverwriteRules rules = {.config = job->config, .inputs = &job->inputs, .force = job->force};
    Status status = output_check(job->arena, job->output_path, !job->never_resumes, rules, &job->output);
    job->output.notes = &job->notes;
    job->output.is_scratch = job->scratch_path != NULL;
    return status;
}

Status job_prepare(Job *job) {
    TRY(open_inputs(job));
    TRY(make_plan(job, job->resources.host_bytes));
    TRY(start_inputs(job));
    job->resources.has_nvcomp = job->resources.has_nvcomp && gpu_load_nvcomp();
    return job->output_path ? check_output(job) : STATUS_OK;
}

static Status check_ranks_agree(const Job *job, uint64_t fingerprint) {
    const char *how = arena_format(job->arena, "%s\n%s", path_absolute(job->arena, job->output_path),
                                   yaml_dump(job->arena, job->config->run_map));
    int64_t key = (int64_t)((fingerprint ^ hash_bytes(how, strlen(how))) >> 1), keys[] = {key, -key};
    TRY(ranks_max(keys, COUNT_OF(keys)));
    return keys[0] == -keys[1] ? STATUS_OK
                               : FAIL(STATUS_CONFIG,
                                      "the %d ranks share one job, but they see different configs, inputs or "
                                      "outputs; for separate jobs use a job array",
                                      ranks.count);
}

static Status prepare_to_run(Job *job) {
    Checkpoint *checkpoint = &job->checkpoint;
    TRY(open_inputs(job));
    TRY(make_plan(job, job->resources.host_bytes));
    *checkpoint =
        (Checkpoint){.header = {.fingerprint = checkpoint_fingerprint(job->arena, job->config, &job->inputs),
                                .planned_bytes = job->resources.host_bytes},
                     .output = &job->output};
    TRY(check_ranks_agree(job, checkpoint->header.fingerprint));
    TRY(start_inputs(job));
    TRY(check_output(job));
    checkpoint->path = job->output.rules.paths[OUTPUT_CHECKPOINT];
    TRY(checkpoint_find(checkpoint));
    if (checkpoint->header.planned_bytes == job->resources.host_bytes)
        return STATUS_OK;
    graph_close(&job->plan.graph);
    job->plan = (Plan){0};
    return make_plan(job, checkpoint->header.planned_bytes);
}

typedef struct {
    const Job *job;
    const Runner *runner;
    Timings *of_rank;
    double commit_start;
} Account;

static bool write_account(hid_t file, void *context) {
    const Account *account = context;
    const Job *job = account->job;
    const Runner *runner = account->runner;
    Provenance provenance = {.config = job->config,
                             .inputs = &job->inputs,
                             .device = runner->choice.reached_gpu ? runner->devices.gpu : runner->device,
                             .device_reason = choice_reason(job->arena, runner),
                             .command = job->command,
                             .libraries = library_versions(job->arena),
                             .threads = job->resources.threads,
                             .ranks = ranks.count,
                             .resumed = job->checkpoint.resumes,
                             .start = time(NULL) - (time_t)(now_seconds() - job->start)};
    if (!provenance_write(job->arena, file, &provenance))
        return false;
    account->of_rank[0].write += now_seconds() - account->commit_start;
    account->of_rank[0].wall = now_seconds() - job->start;
    return timings_write(file, account->of_rank, ranks.count, &job->plan.graph);
}

static Status add_stage_times(void *graph, Stream *stream) {
    EACH (stage, ((Graph *)graph)->stages) {
        double seconds = (*stage)->busy_seconds;
        TRY(MOVE(stream, seconds));
        (*stage)->busy_seconds += stream->reads ? seconds : 0;
    }
    return STATUS_OK;
}

static Status commit(Job *job, Runner *runner) {
    Timings *timings = &runner->timings;
    double start = now_seconds();
    job->control->phase = PHASE_SAVING;
    TRY(saved_publish(&job->output));
    if (is_first_rank())
        TRY(output_write_results(&job->output, &job->plan.graph, &job->inputs));
    TRY(saved_share_files(&job->output));
    TRY(output_copy_spools(&job->output, ranks.own, ranks.count, !job->checkpoint.exists));
    TRY(inputs_check_unchanged(&job->inputs));
    timings->passes += job->plan.schedule.passes;
    timings->startup = runner->first_read - job->start;
    timings->stream = runner->last_result - runner->first_read;
    timings->write += now_seconds() - start;
    timings->wall = now_seconds() - job->start;
    Account account = {job, runner, NEW_ARRAY(job->arena, Timings, ranks.count), now_seconds()};
    TRY(ranks_combine(add_stage_times, &job->plan.graph));
    TRY(ranks_gather(timings, sizeof *timings, account.of_rank));
    if (is_first_rank())
        TRY(output_commit(&job->output, write_account, &account));
    checkpoint_remove(&job->checkpoint);
    return STATUS_OK;
}

// mpirun binds a rank to one core unless it is told otherwise, which leaves the others idle.
static void note_idle_cpus(Job *job) {
    int threads = job->resources.threads, cpus = launch_unbound_cpus();
    if (!job->config->run.threads && 2 * threads * ranks.on_node <= cpus)
        note(&job->notes,
             "mpirun has bound each rank to %d CPU%s, so the job uses %d of the node's %d; give mpirun "
             "--bind-to none",
             threads, threads > 1 ? "s" : "", threads * ranks.on_node, cpus);
}

static Status run_sweeps(Job *job, Runner *runner) {
    Checkpoint *checkpoint = &job->checkpoint;
    note_idle_cpus(job);
    runner->resources = job->resources;
    runner->budget.limit_bytes = job->resources.host_bytes;
    runner->budget.used_bytes = job->inputs.reserved_bytes;
    TRY(choice_begin(runner));
    job->control->phase = PHASE_WORKING;
    // A rank that is still preparing ends at once on Ctrl-C, and takes the others with it; so no file exists
    // until all are past that.
    TRY(ranks_max(&(int64_t){0}, 1));
    TRY(checkpoint_open_output(checkpoint, &job->plan.graph, job->resources.threads, job->control));
    int64_t first = checkpoint->resumes ? checkpoint->header.sweep : 0;
    if (checkpoint->resumes)
        note(&job->notes, "resuming from %s", checkpoint->path);
    if (checkpoint->resumes)
        TRY(checkpoint_restore_stages(checkpoint, &job->plan, &runner->budget));
    runner->progress.total_bytes = runner->estimate.read_bytes;
    runner->progress.earlier_bytes = checkpoint->resumes ? checkpoint->header.done_bytes : 0;
    progress_update(&runner->progress, 0);
    runner->checkpoint_due = now_seconds() + runner->checkpoint_seconds;
    for (int64_t k = first; k < job->plan.schedule.sweeps.count; k++)
        TRY(sweep_run(runner, &job->plan.schedule.sweeps.items[k], checkpoint->resumes && k == first));
    return commit(job, runner);
}

Status job_run(Job *job) {
    Runner runner = {.plan = &job->plan,
                     .output = &job->output,
                     .notes = &job->notes,
                     .control = job->control,
                     .progress = job->progress,
                     .checkpoint = &job->checkpoint,
                     .checkpoint_seconds = job->config->run.checkpoint_seconds};
    choice_open(&runner, &job->config->run);
    Status status = prepare_to_run(job);
    if (status == STATUS_OK)
        status = run_sweeps(job, &runner);
    pool_close(&runner.kept.pool);
    status = ranks_agree(status);
    if (status != STATUS_OK && status != STATUS_INTERRUPTED && job->checkpoint.exists)
        failure_set("%s (%s is kept)", failure_text(), job->checkpoint.path);
    devices_close(&runner.devices);
    return status;
}

void job_close(Job *job) {
    checkpoint_close(&job->checkpoint);
    output_close(&job->output, job->checkpoint.exists);
    graph_close(&job->plan.graph);
    inputs_close(&job->inputs);
}

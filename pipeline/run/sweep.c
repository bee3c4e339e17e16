// Sets a sweep up, and takes it down again.
#include "pipeline/run/sweep.h"

#include "base/os.h"
#include "pipeline/read/picked.h"
#include "pipeline/run/choice.h"
#include "pipeline/run/epochs.h"
#include "pipeline/run/finish.h"
#include "pipeline/run/saved.h"
#include "pipeline/run/trace.h"

static Status allocate_results(Runner *runner, const Sweep *sweep) {
    EACH (stage, sweep->stages) {
        stage_resolve_shapes(&runner->plan->graph.scope, *stage);
        EACH_RESULT (result, *stage)
            if (result->storage == RESULT_HELD && !result->data && shape_is_decided(&result->shape))
                TRY(result_allocate(result, &runner->budget));
    }
    return STATUS_OK;
}

// Results that the program gathers from stay on the device for the sweep.
static Status upload_residents(Sweeper *sweeper) {
    Table uploaded = {0};
    EACH (each, sweeper->executor.program.residents) {
        Step *step = *each;
        const void *array = step->of_mask ? (const void *)step->result->valid : step->result->data;
        step->resident = table_get(&uploaded, &array, sizeof array);
        if (!step->resident)
            TRY(pool_upload(&sweeper->pool, array,
                            shape_count(&step->result->shape) * type_size(step->out[0]->type),
                            "an earlier result", &step->resident));
        table_put(&sweeper->arena, &uploaded, &array, sizeof array, (void *)step->resident);
    }
    return STATUS_OK;
}

static Status begin_tasks(Sweeper *sweeper) {
    Executor *executor = &sweeper->executor;
    const Program *program = &executor->program;
    int workers = executor->layout.workers;
    executor->sequencers =
        arena_alloc(&sweeper->arena, sizeof *executor->sequencers * (size_t)program->tasks.count);
    // Skipping must not hide an overflow, or which run fails would depend on the batch size.
    executor->skips_tiles = program->complaints.count == 0 && program->cut_rank > 0;
    for (int k = 0; k < program->tasks.count; k++) {
        Task *task = &program->tasks.items[k]->task;
        for (int ticket = 0; ticket < N_TICKETS; ticket++)
            sequencer_init(&executor->sequencers[k][ticket]);
        executor->skips_tiles &= task->stage->type->wants != NULL;
        task->pool = &sweeper->pool;
        task->threads = sweeper->runner->resources.threads;
        double start = now_seconds();
        TRY(task_open(task, workers));
        sweeper_charge(sweeper, task->stage, now_seconds() - start);
    }
    StateLayout counters = counts_layout(program->n_counters);
    TRY(state_open(&executor->counters, &counters, &sweeper->pool, workers, "counters"));
    if (program->complaints.count) {
        TRY(pool_alloc(&sweeper->pool, ON_DEVICE, sizeof *executor->error, "a flag", &executor->error));
        TRY(device_copy_now(executor->device, executor->error, &(ErrorFlag){0}, sizeof *executor->error));
    }
    return upload_residents(sweeper);
}

static void open_feeds(Sweeper *sweeper) {
    Executor *executor = &sweeper->executor;
    const Program *program = &executor->program;
    bool skips = executor->skips_tiles;
    EACH (load, program->loads)
        skips |= (*load)->picked != NULL;
    sweeper->cache_room = (CacheRoom){.budget = &sweeper->runner->budget,
                                      .limit_bytes = executor->layout.cache_bytes,
                                      .scratch_folder = sweeper->runner->output->folder,
                                      .most_ahead = skips || ranks.count > 1 ? 0 : executor->layout.workers};
    executor->is_partial = sweeper->resumes || ranks.count > 1 || skips;
    executor->under_way = NEW_ARRAY(&sweeper->arena, const Assignment *, executor->layout.workers);
    executor->feeds = NEW_ARRAY(&sweeper->arena, Feed, program->loads.count);
    for (int k = 0; k < program->loads.count; k++) {
        const Load *load = program->loads.items[k];
        Selection all;
        load_selection(load, &(Box){.shape = program->domain}, &all);
        if (load->source->chunk_bytes)
            ((Source *)load->source)->was_decoded_on[load->decodes_on_gpu] = true;
        feed_open(&executor->feeds[k], load->source, &all, load_repeats(load, &program->domain),
                  &sweeper->cache_room);
        executor->is_partial |= load_overlaps(load, &executor->layout.tiling.tile, &program->domain);
        if (load->picked)
            picked_open(&executor->feeds[k], load->picked->axis, &load->picked->picking);
        if (load->cache != k)
            feed_share(&executor->feeds[k], &executor->feeds[load->cache]);
    }
}

static const char BATCHES[] = "the space for batches", RING[] = "the ring of pinned slots";

// Before the first sweep on the GPU. One that will not fit there finds that out for itself.
static Status keep_buffers(Runner *runner) {
    KeptBuffers *kept = &runner->kept;
    Resources resources = runner->resources;
    Estimate estimate;
    pool_init(&kept->pool, runner->device, &runner->budget);
    resources.held_bytes = atomic_load(&runner->budget.used_bytes);
    if (plan_estimate(runner->plan, resources, &estimate) != STATUS_OK || !estimate.ring_bytes ||
        estimate.peak_bytes + estimate.ring_bytes > resources.host_bytes / 4 ||
        estimate.batch_bytes > resources.device_bytes / 4)
        return STATUS_OK;
    TRY(pool_alloc(&kept->pool, ON_HOST_PINNED, estimate.ring_bytes, RING, &kept->ring));
    TRY(pool_alloc(&kept->pool, ON_DEVICE, estimate.batch_bytes, BATCHES, &kept->batches));
    kept->ring_bytes = estimate.ring_bytes;
    kept->batch_bytes = estimate.batch_bytes;
    return STATUS_OK;
}

static Status equip_workers(Sweeper *sweeper) {
    Executor *executor = &sweeper->executor;
    const Layout *layout = &executor->layout;
    int64_t ring_bytes = SLOTS_PER_WORKER * layout->slot_bytes;
    KeptBuffers kept = executor->device->is_host ? (KeptBuffers){0} : sweeper->runner->kept;
    char *memory = kept.batches, *slots = kept.ring;
    TRY(budget_take(&sweeper->runner->budget, layout->reader_bytes, "the space for decoding"));
    sweeper->reader_bytes = layout->reader_bytes;
    if (!memory || layout->worker_bytes * layout->workers > kept.batch_bytes)
        TRY(pool_alloc(&sweeper->pool, ON_DEVICE, layout->worker_bytes * layout->workers, BATCHES, &memory));
    if (!slots || ring_bytes * layout->workers > kept.ring_bytes)
        TRY(pool_alloc(&sweeper->pool, ON_HOST_PINNED, ring_bytes * layout->workers, RING, &slots));
    sweeper->workers = NEW_ARRAY(&sweeper->arena, Worker, layout->workers);
    for (int w = 0; w < layout->workers; w++) {
        Worker *worker = &sweeper->workers[w];
        worker->work.worker = w;
        worker->executor = executor;
        worker->memory = memory + w * layout->worker_bytes;
        worker->ring = (Ring){.device = executor->device,
                              .locks = &executor->queue_locks,
                              .slots = slots + w * ring_bytes,
                              .slot_bytes = layout->slot_bytes};
        char *staging = worker->memory + layout->gpu_decoding.offset_bytes;
        worker->gpu_decoder = (GpuDecoder){.staging = {&worker->ring, staging},
                                           .reader = &worker->reader,
                                           .workers = layout->workers,
                                           .room = &layout->gpu_decoding,
                                           .spare = staging + layout->gpu_decoding.staging_bytes};
        // The spare items keep threads off one cache line.
        worker->task_seconds = NEW_ARRAY(&sweeper->arena, double, executor->program.tasks.count + 8);
        worker->aliases = NEW_ARRAY(&sweeper->arena, void *, executor->program.n_aliases + 9);
    }
    return STATUS_OK;
}

static void add_up_times(const Sweeper *sweeper, const Worker *worker) {
    Timings *timings = &sweeper->runner->timings;
    timings->read += worker->reader.totals.read_seconds;
    timings->decode += worker->reader.totals.decode_seconds;
    timings->bytes_read += worker->reader.totals.bytes_read;
    timings->bytes_decoded += worker->reader.totals.bytes_decoded;
    timings->upload += worker->ring.upload_seconds;
    timings->download += worker->ring.download_seconds;
    timings->write += worker->write_seconds;
    for (int k = 0; k < sweeper->executor.program.tasks.count; k++)
        sweeper_charge(sweeper, sweeper->executor.program.tasks.items[k]->task.stage,
                       worker->task_seconds[k]);
}

static Status plan_here(Sweeper *sweeper) {
    Runner *runner = sweeper->runner;
    Executor *executor = &sweeper->executor;
    executor->device = sweeper->sweep->on_host ? runner->devices.host : runner->device;
    return plan_sweep(&sweeper->arena, runner->plan, sweeper->sweep, runner->resources, true,
                      &executor->program, &executor->layout);
}

static Status plan_where_it_fits(Sweeper *sweeper) {
    Status status = plan_here(sweeper);
    if (status != STATUS_RESOURCE || !choice_is_open(sweeper) || !sweeper->runner->devices.is_adopted)
        return status;
    choice_settle(sweeper, sweeper->runner->device->is_host ? "the job does not fit in `memory` on the CPU"
                                                            : "the job does not fit on the GPU");
    choice_switch(sweeper->runner);
    return plan_here(sweeper);
}

static Status set_up(Sweeper *sweeper) {
    Runner *runner = sweeper->runner;
    if (!runner->device->is_host && !runner->kept.pool.device)
        TRY(keep_buffers(runner));
    TRY(allocate_results(runner, sweeper->sweep));
    runner->resources.held_bytes = atomic_load(&runner->budget.used_bytes);
    TRY(ranks_max(&runner->resources.held_bytes, 1)); // all must choose the same tiles
    TRY(plan_where_it_fits(sweeper));
    if (!runner->device->is_host && !runner->choice.reached_gpu)
        runner->choice.reached_gpu = now_seconds();
    pool_init(&sweeper->pool, sweeper->executor.device, &runner->budget);
    TRY(begin_tasks(sweeper));
    open_feeds(sweeper);
    return equip_workers(sweeper);
}

static Status run_all(Sweeper *sweeper) {
    TRY(plan_blame_groups(sweeper->runner->plan, sweeper->sweep, set_up(sweeper)));
    TRY(sweeper_run_epochs(sweeper));
    return sweeper->is_leaving ? STATUS_OK : sweeper_finish(sweeper);
}

// After a failure the queues may still hold work that uses the memory.
static void clean_up(Sweeper *sweeper) {
    Executor *executor = &sweeper->executor;
    char failure[FAILURE_TEXT_BYTES];
    snprintf(failure, sizeof failure, "%s", failure_text());
    for (int queue = 0; executor->device && queue < N_QUEUES; queue++)
        executor->device->drain(executor->device, (Queue)queue);
    if (executor->device)
        executor->device->cancel = NULL;
    for (int w = 0; sweeper->workers && w < executor->layout.workers; w++) {
        add_up_times(sweeper, &sweeper->workers[w]);
        worker_close(&sweeper->workers[w]);
    }
    for (int k = 0; executor->feeds && k < executor->program.loads.count; k++)
        feed_close(&executor->feeds[k]);
    budget_return(&sweeper->runner->budget, sweeper->reader_bytes);
    pool_close(&sweeper->pool);
    arena_free(&sweeper->arena);
    failure_set("%s", failure);
}

// Until the sweep ends, or leaves the device with its parcel packed.
static Status run_on_device(Runner *runner, const Sweep *sweep, Course *course, bool resumes) {
    Sweeper sweeper = {.runner = runner,
                       .sweep = sweep,
                       .course = course,
                       .resumes = resumes,
                       .executor = {.lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
                                    .finished = PTHREAD_COND_INITIALIZER,
                                    .may_work = PTHREAD_COND_INITIALIZER}};
    for (int queue = 0; queue < N_QUEUES; queue++)
        sweeper.executor.queue_locks.of_queue[queue] = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
    Status status = TRACED("sweep", run_all(&sweeper));
    clean_up(&sweeper);
    return status;
}

static Status run_once(Runner *runner, const Sweep *sweep, bool resumes) {
    Course course = {0};
    Status status = run_on_device(runner, sweep, &course, resumes);
    while (status == STATUS_OK && !parcel_is_empty(&course.parcel)) {
        course.moves++;
        choice_switch(runner);
        status = run_on_device(runner, sweep, &course, true);
    }
    parcel_close(&course.parcel);
    return status;
}

Status sweep_run(Runner *runner, const Sweep *sweep, bool resumes) {
    TRY(run_once(runner, sweep, resumes));
    for (; !sweep_is_done(sweep); runner->timings.passes += sweep->pass > 0)
        TRY(run_once(runner, sweep, false));
    double start = now_seconds();
    EACH (stage, sweep->stages)
        TRY(saved_finish(*stage, &runner->budget, runner->resources.threads));
    runner->timings.write += now_seconds() - start;
    return STATUS_OK;
}

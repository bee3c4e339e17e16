// Sets a sweep up, and takes it down again.
#include "base/os.h"
#include "pipeline/run/sweeper.h"
#include "pipeline/run/trace.h"

// A helper's time is its owner's: they share the `owner` text.
void sweeper_charge(const Sweeper *sweeper, Stage *stage, double seconds) {
    Stage *charged = stage;
    for (int k = 0; stage->is_helper && k < sweeper->runner->plan->graph.stages.count; k++) {
        Stage *other = sweeper->runner->plan->graph.stages.items[k];
        charged = !other->is_helper && other->owner == stage->owner ? other : charged;
    }
    charged->busy_seconds += seconds;
    sweeper->runner->timings.compute += seconds;
}

Status sweeper_call(const Sweeper *sweeper, Status (*hook)(Task *), Task *task) {
    double start = now_seconds();
    Status status = hook && !task->is_replay ? TRACED(task->stage->name, hook(task)) : STATUS_OK;
    sweeper_charge(sweeper, task->stage, now_seconds() - start);
    return status;
}

static Status allocate_results(Runner *runner, const Sweep *sweep) {
    EACH (stage, sweep->stages) {
        graph_settle_shapes(&runner->plan->graph, *stage);
        for (Result *result = (*stage)->results; result < (*stage)->results + (*stage)->n_results; result++)
            if (!result->is_saved && shape_is_decided(&result->shape))
                TRY(result_allocate(result, &runner->budget));
    }
    return STATUS_OK;
}

// Results that the program gathers from stay on the device for the sweep.
static Status upload_residents(Sweeper *sweeper) {
    Table uploaded = {0};
    EACH (each, sweeper->crew.program.steps) {
        Step *step = *each;
        if (!step->result)
            continue;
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
    Crew *crew = &sweeper->crew;
    const Program *program = &crew->program;
    int workers = crew->layout.workers;
    crew->turnstiles = arena_alloc(&sweeper->arena, sizeof *crew->turnstiles * (size_t)program->tasks.count);
    // Skipping must not hide an overflow, or which run fails would depend on the batch size.
    crew->skips_tiles = program->faults.count == 0 && program->cut_rank > 0;
    for (int k = 0; k < program->tasks.count; k++) {
        Task *task = &program->tasks.items[k]->task;
        for (int turn = 0; turn < N_TURNS; turn++)
            turnstile_init(&crew->turnstiles[k][turn]);
        crew->skips_tiles &= task->stage->type->wants != NULL;
        task->pool = &sweeper->pool;
        task->threads = sweeper->runner->resources.threads;
        TRY(state_open(&task->state, &task->spec, &sweeper->pool, workers,
                       arena_format(&sweeper->arena, "the state of stage \"%s\"", task->stage->name)));
        TRY(sweeper_call(sweeper, task->stage->type->begin, task));
    }
    TRY(state_open(&crew->counters,
                   &(StateSpec){.rule = MERGE_ADD, .length = program->n_counters, .wanted = {true}},
                   &sweeper->pool, workers, "counters"));
    if (program->faults.count) {
        TRY(pool_alloc(&sweeper->pool, ON_DEVICE, sizeof *crew->fault, "a flag", &crew->fault));
        TRY(device_copy_now(crew->device, crew->fault, &(int32_t){0}, sizeof *crew->fault));
    }
    return upload_residents(sweeper);
}

static void open_feeds(Sweeper *sweeper) {
    Crew *crew = &sweeper->crew;
    const Program *program = &crew->program;
    sweeper->cache_room =
        (CacheRoom){.budget = &sweeper->runner->budget,
                    .limit_bytes = crew->layout.cache_bytes,
                    .scratch_folder = sweeper->runner->output->folder,
                    .most_ahead = crew->skips_tiles || ranks.count > 1 ? 0 : crew->layout.workers,
                    .is_partial = sweeper->resumes || ranks.count > 1};
    crew->feeds = NEW_ARRAY(&sweeper->arena, Feed, program->loads.count);
    for (int k = 0; k < program->loads.count; k++) {
        const Load *load = program->loads.items[k];
        Selection all;
        load_selection(load, &(Box){.shape = program->domain}, &all);
        ((Source *)load->source)->was_decoded_on[load->is_shipped] |= load->source->chunk_bytes > 0;
        feed_open(&crew->feeds[k], load->source, &all, !load_repeats(load, &program->domain),
                  &sweeper->cache_room);
    }
}

static Status equip_workers(Sweeper *sweeper) {
    Crew *crew = &sweeper->crew;
    const Layout *layout = &crew->layout;
    int64_t ring_bytes = SLOTS_PER_WORKER * layout->slot_bytes;
    char *memory, *slots;
    TRY(budget_take(&sweeper->runner->budget, layout->reader_bytes, "the space for decoding"));
    sweeper->reader_bytes = layout->reader_bytes;
    TRY(pool_alloc(&sweeper->pool, ON_DEVICE, layout->worker_bytes * layout->workers, "the space for batches",
                   &memory));
    TRY(pool_alloc(&sweeper->pool, ON_HOST_PINNED, ring_bytes * layout->workers, "the ring of pinned slots",
                   &slots));
    sweeper->workers = NEW_ARRAY(&sweeper->arena, Worker, layout->workers);
    for (int w = 0; w < layout->workers; w++) {
        Worker *worker = &sweeper->workers[w];
        worker->work.worker = w;
        worker->crew = crew;
        worker->memory = memory + w * layout->worker_bytes;
        worker->ring = (Ring){.device = crew->device,
                              .locks = &crew->queue_locks,
                              .slots = slots + w * ring_bytes,
                              .slot_bytes = layout->slot_bytes};
        char *staging = worker->memory + layout->shipping.offset_bytes;
        worker->shipper = (Shipper){.cargo = {&worker->ring, staging},
                                    .reader = &worker->reader,
                                    .workers = layout->workers,
                                    .room = &layout->shipping,
                                    .spare = staging + layout->shipping.staging_bytes};
        worker->task_seconds = NEW_ARRAY(&sweeper->arena, double,
                                         crew->program.tasks.count + 8); // keeps threads off one cache line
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
    for (int k = 0; k < sweeper->crew.program.tasks.count; k++)
        sweeper_charge(sweeper, sweeper->crew.program.tasks.items[k]->task.stage, worker->task_seconds[k]);
}

static Status run_all(Sweeper *sweeper) {
    const Sweep *sweep = sweeper->sweep;
    Runner *runner = sweeper->runner;
    Crew *crew = &sweeper->crew;
    TRY(allocate_results(runner, sweep));
    runner->resources.held_bytes = atomic_load(&runner->budget.used_bytes);
    TRY(ranks_max(&runner->resources.held_bytes, 1)); // all must choose the same tiles
    TRY(plan_sweep(&sweeper->arena, runner->plan, sweep, runner->resources, true, &crew->program,
                   &crew->layout));
    TRY(begin_tasks(sweeper));
    open_feeds(sweeper);
    TRY(equip_workers(sweeper));
    TRY(sweeper_run_legs(sweeper));
    return sweeper_finish(sweeper);
}

// After a failure the queues may still hold work that uses the memory.
static void clean_up(Sweeper *sweeper) {
    Crew *crew = &sweeper->crew;
    char failure[FAILURE_TEXT_BYTES];
    snprintf(failure, sizeof failure, "%s", failure_text());
    for (int queue = 0; queue < N_QUEUES; queue++)
        crew->device->drain(crew->device, (Queue)queue);
    for (int w = 0; sweeper->workers && w < crew->layout.workers; w++) {
        add_up_times(sweeper, &sweeper->workers[w]);
        worker_close(&sweeper->workers[w]);
    }
    for (int k = 0; crew->feeds && k < crew->program.loads.count; k++)
        feed_close(&crew->feeds[k]);
    EACH (planned, crew->program.tasks)
        state_close(&(*planned)->task.state);
    state_close(&crew->counters);
    budget_return(&sweeper->runner->budget, sweeper->reader_bytes);
    pool_close(&sweeper->pool);
    arena_free(&sweeper->arena);
    failure_set("%s", failure);
}

Status sweep_run(Runner *runner, const Sweep *sweep, bool resumes) {
    Sweeper sweeper = {.runner = runner,
                       .sweep = sweep,
                       .resumes = resumes,
                       .crew = {.device = sweep->on_host ? runner->host : runner->device,
                                .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
                                .finished = PTHREAD_COND_INITIALIZER}};
    for (int queue = 0; queue < N_QUEUES; queue++)
        sweeper.crew.queue_locks.of_queue[queue] = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
    pool_init(&sweeper.pool, sweeper.crew.device, &runner->budget);
    Status status = TRACED("sweep", run_all(&sweeper));
    clean_up(&sweeper);
    return status;
}

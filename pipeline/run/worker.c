#include "pipeline/run/worker.h"

#include "base/os.h"
#include "pipeline/read/picked.h"
#include "pipeline/run/ranks.h"
#include "pipeline/run/trace.h"

void executor_fail(Executor *executor, Status status) {
    pthread_mutex_lock(&executor->lock);
    // A device can fail for all workers because one of them gave it a damaged chunk.
    if (executor->status == STATUS_OK || (status == STATUS_INPUT && executor->status != STATUS_INPUT)) {
        executor->status = status;
        snprintf(executor->failure, sizeof executor->failure, "%s", failure_text());
    }
    pthread_mutex_unlock(&executor->lock);
    ranks_raise_alarm();
    for (int task = 0; task < executor->program.tasks.count; task++)
        for (int ticket = 0; ticket < N_TICKETS; ticket++)
            sequencer_break(&executor->sequencers[task][ticket]);
}

void executor_rest(Executor *executor, int workers) {
    pthread_mutex_lock(&executor->lock);
    if (workers < executor->resting)
        pthread_cond_broadcast(&executor->may_work);
    executor->resting = workers;
    pthread_mutex_unlock(&executor->lock);
}

// Blocks, not tiles, are skipped, so that few chunks are left waiting for a tile that never comes.
static bool is_wanted(const void *executor, const Box *block) {
    EACH (planned, ((const Executor *)executor)->program.tasks) {
        const Task *task = &(*planned)->task;
        Box box;
        frame_box((*planned)->frame, block, &box);
        if (task->stage->type->wants(task, &box))
            return true;
    }
    return false;
}

// Where later tiles take a load's records again, it has passed nothing on the axes after that one.
static void mark_oldest(const Load *load, const Shape *domain, const Assignment *oldest, Feed *feed) {
    int repeating = load_repeating_axis(load, &oldest->tile.shape, domain);
    Box block = oldest->block;
    for (int a = repeating; a < domain->rank; a++)
        block.origin[a] = 0, block.shape.extent[a] = domain->extent[a];
    load_passed(load, repeating < domain->rank ? &block : &oldest->tile, &feed->oldest_tile);
    load_passed(load, &block, &feed->oldest_block);
    picked_span(feed, &feed->oldest_tile);
    picked_span(feed, &feed->oldest_block);
}

// Frees the chunks that wait for tiles which this process leaves out. Needs the executor's lock.
static void drop_passed_chunks(Executor *executor, const Assignment *oldest) {
    const Program *program = &executor->program;
    for (Feed *first = executor->feeds; first < executor->feeds + program->loads.count; first++) {
        if (!feed_info(first)->chunk_bytes || first->first != first || !cache_has_grown(&first->own_cache))
            continue;
        for (int w = 0; w < executor->layout.workers; w++)
            if (executor->under_way[w] && executor->under_way[w]->number < oldest->number)
                oldest = executor->under_way[w];
        for (Feed *feed = first; feed; feed = feed->next)
            mark_oldest(program->loads.items[feed - executor->feeds], &program->domain, oldest, feed);
        feed_drop_passed(first);
    }
}

static bool claim_tile(Worker *worker) {
    Executor *executor = worker->executor;
    pthread_mutex_lock(&executor->lock);
    executor->under_way[worker->work.worker] = NULL;
    while (worker->work.worker < executor->resting)
        pthread_cond_wait(&executor->may_work, &executor->lock);
    bool found = executor->status == STATUS_OK &&
                 scheduler_next(&executor->scheduler, executor->skips_tiles ? is_wanted : NULL, executor,
                                &worker->assignment);
    executor->under_way[worker->work.worker] = found ? &worker->assignment : NULL;
    if (found && executor->is_partial)
        drop_passed_chunks(executor, &worker->assignment);
    pthread_mutex_unlock(&executor->lock);
    return found;
}

// Reads straight into pinned slots, each of which leaves as soon as it is full.
static Status read_through_ring(Worker *worker, Feed *feed, const Selection *selection, int64_t repeats,
                                char *to) {
    const SourceInfo *source = feed_info(feed);
    Tiling parts;
    Selection part = *selection;
    layout_slots(source, selection, &parts);
    for (TileCursor cursor = {0}; tiling_next(&parts, &(Box){.shape = parts.domain}, &cursor);) {
        char *slot;
        part.shape = cursor.tile.shape;
        for (int a = 0; a < part.shape.rank; a++)
            part.start[a] = selection->start[a] + cursor.tile.origin[a] * selection->step[a];
        int64_t size_bytes = shape_count(&part.shape) * source->record_bytes;
        TRY(ring_next_slot(&worker->ring, &slot));
        TRY(picked_read(feed, &worker->reader, &part, repeats, slot));
        TRY(ring_upload(&worker->ring, to, size_bytes));
        to += size_bytes;
    }
    return STATUS_OK;
}

static Status read_tile(Worker *worker) {
    Executor *executor = worker->executor;
    Feed *feed = executor->feeds;
    EACH (load, executor->program.loads) {
        Selection selection;
        char *to = worker->memory + (*load)->records->offset_bytes;
        load_selection(*load, &worker->assignment.tile, &selection);
        // What halos take cannot be counted in advance, so their chunks stay until they are passed.
        int64_t repeats = load_overlaps(*load, &executor->layout.tiling.tile, &executor->program.domain)
                              ? 0
                              : load_repeats(*load, &worker->assignment.tile.shape);
        if (shape_count(&selection.shape))
            TRY(executor->device->is_host ? picked_read(feed, &worker->reader, &selection, repeats, to)
                : (*load)->decodes_on_gpu ? gpu_decoder_read(&worker->gpu_decoder, feed, &selection, to)
                                          : read_through_ring(worker, feed, &selection, repeats, to));
        atomic_fetch_add_explicit(&executor->done_bytes,
                                  shape_count(&selection.shape) * (*load)->source->record_bytes,
                                  memory_order_relaxed);
        feed++;
    }
    return STATUS_OK;
}

static void publish_spent(Worker *worker) {
    const Program *program = &worker->executor->program;
    Spent *spent = &worker->spent;
    double seconds = worker->read_seconds + worker->write_seconds;
    for (int k = 0; k < program->tasks.count; k++)
        seconds += program->tasks.items[k]->task.stage->columns & COLUMN_FILLED ? worker->task_seconds[k] : 0;
    atomic_store_explicit(&spent->host_seconds, seconds, memory_order_relaxed);
    atomic_store_explicit(&spent->decode_seconds, worker->reader.totals.decode_seconds, memory_order_relaxed);
    atomic_fetch_add_explicit(&spent->positions, shape_count(&worker->assignment.tile.shape),
                              memory_order_relaxed);
}

static Status work_through_tiles(Worker *worker) {
    while (claim_tile(worker)) {
        double start = now_seconds();
        TRY(TRACED("read", read_tile(worker)));
        worker->read_seconds += now_seconds() - start;
        if (worker->executor->device->is_host)
            publish_spent(worker);
        TRY(TRACED("stages", run_steps(worker)));
        TRY(ring_leave(&worker->ring));
        // Without loads no upload waits for the last tile's kernels, and their timers would pile up.
        if (!worker->executor->program.loads.count)
            TRY(ring_wait_for_kernels(&worker->ring));
        if (worker->assignment.number % 256 == 255) // a long run should not go on after an overflow
            TRY(executor_check_errors(worker->executor));
    }
    return STATUS_OK;
}

void *worker_main(void *argument) {
    Worker *worker = argument;
    Executor *executor = worker->executor;
    Status status = work_through_tiles(worker);
    if (status != STATUS_OK)
        executor_fail(executor, status);
    status = ring_drain(&worker->ring);
    if (status != STATUS_OK)
        executor_fail(executor, status);

    pthread_mutex_lock(&executor->lock);
    executor->running--;
    pthread_cond_signal(&executor->finished);
    pthread_mutex_unlock(&executor->lock);
    return NULL;
}

void worker_close(Worker *worker) {
    ring_close(&worker->ring);
    gpu_decoder_close(&worker->gpu_decoder);
    reader_free(&worker->reader);
    buffer_free(&worker->fetched);
}

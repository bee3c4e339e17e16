#include "pipeline/run/worker.h"

#include "pipeline/run/ranks.h"
#include "pipeline/run/trace.h"

void crew_fail(Crew *crew, Status status) {
    pthread_mutex_lock(&crew->lock);
    // A device can fail for all workers because one of them gave it a damaged chunk.
    if (crew->status == STATUS_OK || (status == STATUS_INPUT && crew->status != STATUS_INPUT)) {
        crew->status = status;
        snprintf(crew->failure, sizeof crew->failure, "%s", failure_text());
    }
    pthread_mutex_unlock(&crew->lock);
    ranks_raise_alarm();
    for (int task = 0; task < crew->program.tasks.count; task++)
        for (int turn = 0; turn < N_TURNS; turn++)
            turnstile_break(&crew->turnstiles[task][turn]);
}

// Blocks, not tiles, are skipped, so that no chunk is left waiting for a tile that never comes.
static bool is_wanted(const void *crew, const Box *block) {
    EACH (planned, ((const Crew *)crew)->program.tasks) {
        const Task *task = &(*planned)->task;
        Box box;
        frame_box(&(Frame){.shape = task->stage->shape}, block, &box);
        if (task->stage->type->wants(task, &box))
            return true;
    }
    return false;
}

static bool claim_tile(Worker *worker) {
    Crew *crew = worker->crew;
    pthread_mutex_lock(&crew->lock);
    bool found = crew->status == STATUS_OK &&
                 dealer_next(&crew->dealer, crew->skips_tiles ? is_wanted : NULL, crew, &worker->deal);
    pthread_mutex_unlock(&crew->lock);
    return found;
}

// Reads straight into pinned slots, each of which leaves as soon as it is full.
static Status read_through_ring(Worker *worker, Feed *feed, const Selection *selection, char *to) {
    const SourceInfo *source = &feed->source->info;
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
        TRY(feed_read(feed, &worker->reader, &part, slot));
        TRY(ring_upload(&worker->ring, to, size_bytes));
        to += size_bytes;
    }
    return STATUS_OK;
}

static Status read_tile(Worker *worker) {
    Crew *crew = worker->crew;
    Feed *feed = crew->feeds;
    EACH (load, crew->program.loads) {
        Selection selection;
        char *to = worker->memory + (*load)->records->offset_bytes;
        load_selection(*load, &worker->deal.tile, &selection);
        TRY(crew->device->is_host ? feed_read(feed, &worker->reader, &selection, to)
            : (*load)->is_shipped ? shipper_read(&worker->shipper, feed, &selection, to)
                                  : read_through_ring(worker, feed, &selection, to));
        atomic_fetch_add_explicit(&crew->done_bytes,
                                  shape_count(&selection.shape) * (*load)->source->record_bytes,
                                  memory_order_relaxed);
        feed++;
    }
    return STATUS_OK;
}

static Status work_through_tiles(Worker *worker) {
    while (claim_tile(worker)) {
        TRY(TRACED("read", read_tile(worker)));
        TRY(TRACED("stages", run_steps(worker)));
        TRY(ring_leave(&worker->ring));
        // Without loads no upload waits for the last tile's kernels, and their timers would pile up.
        if (!worker->crew->program.loads.count)
            TRY(ring_wait_for_kernels(&worker->ring));
        if (worker->deal.number % 256 == 255) // a long run should not go on after an overflow
            TRY(crew_check_fault(worker->crew));
    }
    return STATUS_OK;
}

void *worker_main(void *argument) {
    Worker *worker = argument;
    Crew *crew = worker->crew;
    Status status = work_through_tiles(worker);
    if (status != STATUS_OK)
        crew_fail(crew, status);
    status = ring_drain(&worker->ring);
    if (status != STATUS_OK)
        crew_fail(crew, status);

    pthread_mutex_lock(&crew->lock);
    crew->running--;
    pthread_cond_signal(&crew->finished);
    pthread_mutex_unlock(&crew->lock);
    return NULL;
}

void worker_close(Worker *worker) {
    ring_close(&worker->ring);
    shipper_close(&worker->shipper);
    reader_free(&worker->reader);
    buffer_free(&worker->fetched[0]);
    buffer_free(&worker->fetched[1]);
}

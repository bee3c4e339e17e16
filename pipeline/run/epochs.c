#include "pipeline/run/epochs.h"

#include <errno.h>

#include "base/os.h"
#include "pipeline/run/choice.h"
#include "pipeline/run/saved.h"

// Long enough for the wait at its end to cost little, and short enough that no rank gets far ahead.
static const double EPOCH_SECONDS = 3;
static const int64_t FIRST_EPOCH_BYTES = 512 * MIB; // for each rank
static const double TICK_SECONDS = 0.02, CHOOSING_TICK_SECONDS = 0.005;

static Status move_carries(void *context, Stream *stream) {
    EACH (planned, ((Sweeper *)context)->executor.program.tasks)
        for (int ticket = 0; ticket < N_TICKETS; ticket++)
            TRY(task_serialize_carry(&(*planned)->task, (Ticket)ticket, stream));
    return STATUS_OK;
}

static void open_scheduler(Sweeper *sweeper, Regions regions) {
    scheduler_open(&sweeper->executor.scheduler, &sweeper->executor.layout, regions, ranks.own, ranks.count);
}

static Status move_position(void *context, Stream *stream) {
    Sweeper *sweeper = context;
    Arena scratch = {0};
    Regions left = stream->reads ? (Regions){0} : scheduler_remainder(&scratch, &sweeper->executor.scheduler);
    Status status = MOVE(stream, left.count);
    if (stream->reads)
        left.items = NEW_ARRAY(&sweeper->arena, Box, left.count);
    if (status == STATUS_OK)
        status = stream_move(stream, left.items, left.count * (int64_t)sizeof(Box));
    arena_free(&scratch);
    TRY(status);
    if (stream->reads)
        open_scheduler(sweeper, left);
    return move_carries(sweeper, stream);
}

static Underway underway_of(Sweeper *sweeper) {
    return (Underway){move_position, sweeper_move_gathered, sweeper};
}

// The other ranks are taken to keep pace with this one.
static int64_t done_bytes(const Sweeper *sweeper) {
    return sweeper->sweep->pass ? atomic_load(&sweeper->executor.done_bytes) * ranks.count : 0;
}

static bool checkpoint_is_due(const Runner *runner) {
    return runner->checkpoint->path && runner->checkpoint_seconds > 0 &&
           now_seconds() >= runner->checkpoint_due;
}

// Needs the executor's lock.
static bool wait_for_workers(Executor *executor, double seconds) {
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    int64_t nanoseconds = until.tv_nsec + (int64_t)(seconds * 1e9);
    until.tv_sec += nanoseconds / 1000000000;
    until.tv_nsec = nanoseconds % 1000000000;
    while (executor->running &&
           pthread_cond_timedwait(&executor->finished, &executor->lock, &until) != ETIMEDOUT) {
    }
    return !executor->running;
}

// Moves the epoch's end to the first place that no rank has passed. Needs the executor's lock, which keeps
// this rank where it is meanwhile.
static void cut_epoch_short(Executor *executor) {
    int64_t end = scheduler_earliest_end(&executor->scheduler);
    ranks_vote(&end, 1);
    scheduler_end_epoch(&executor->scheduler, end);
}

// Only the first moments decide whether a short job gains from the GPU.
static double tick_seconds(const Sweeper *sweeper) {
    double between_saves = sweeper->runner->checkpoint_seconds;
    double tick =
        choice_is_open(sweeper) && now_seconds() < sweeper->began + 1 ? CHOOSING_TICK_SECONDS : TICK_SECONDS;
    return between_saves > 0 ? fmin(fmax(between_saves, 1e-3), tick) : tick;
}

// The ranks vote at every tick, until the workers of all of them have ended.
static void watch_workers(Sweeper *sweeper, int started) {
    Runner *runner = sweeper->runner;
    Executor *executor = &sweeper->executor;
    for (bool is_running = true; is_running;) {
        double tick = now_seconds();
        pthread_mutex_lock(&executor->lock);
        int64_t votes[] = {!wait_for_workers(executor, tick_seconds(sweeper)), false};
        bool one_has_ended = executor->running < started;
        pthread_mutex_unlock(&executor->lock);
        votes[1] = control_request(runner->control) || (ranks.count == 1 && checkpoint_is_due(runner));
        (votes[0] ? ranks_vote_beside_workers : ranks_vote)(votes, COUNT_OF(votes));
        is_running = votes[0];
        sweeper->rested += (now_seconds() - tick) * executor->resting / executor->layout.workers;
        if (is_running && !sweeper->is_leaving && choice_is_open(sweeper))
            sweeper->is_leaving = choice_review(sweeper);
        if (sweeper->is_leaving || control_request(runner->control))
            __atomic_store_n(&sweeper->cancel, true, __ATOMIC_RELAXED);
        bool is_ending = votes[1] || sweeper->is_leaving;
        executor_rest(executor, is_ending || one_has_ended ? 0 : choice_resting_workers(sweeper));
        if (is_running && is_ending) {
            pthread_mutex_lock(&executor->lock);
            cut_epoch_short(executor);
            pthread_mutex_unlock(&executor->lock);
        }
        progress_update(&runner->progress, done_bytes(sweeper));
        Status status = ranks_check_alarm();
        if (status != STATUS_OK)
            executor_fail(executor, status);
    }
}

// If the system refuses some threads, the others do their share.
static Status run_epoch(Sweeper *sweeper, int64_t rounds) {
    Executor *executor = &sweeper->executor;
    int started = 0, error = 0;
    TRY(ranks_agree(STATUS_OK)); // from here on, all are sure to vote
    sweeper->cancel = false;
    executor->device->cancel = choice_is_open(sweeper) ? &sweeper->cancel : &sweeper->runner->control->stop;
    scheduler_begin_epoch(&executor->scheduler, rounds);
    while (started < executor->layout.workers &&
           !(error = pthread_create(&sweeper->workers[started].thread, NULL, worker_main,
                                    &sweeper->workers[started])))
        started++;
    pthread_mutex_lock(&executor->lock);
    executor->running += started;
    pthread_mutex_unlock(&executor->lock);
    if (!started)
        executor_fail(executor, FAIL(STATUS_RESOURCE, "cannot start a thread: %s", strerror(error)));
    watch_workers(sweeper, started);
    for (int w = 0; w < started; w++)
        pthread_join(sweeper->workers[w].thread, NULL);
    executor->device->cancel = &sweeper->runner->control->stop;
    TRY(executor->status == STATUS_OK ? executor_check_errors(executor)
                                      : FAIL(executor->status, "%s", executor->failure));
    TRY(ranks_agree(STATUS_OK));
    TRY(saved_gather(sweeper->runner->output, executor->layout.workers));
    return ranks_spread(executor->scheduler.last_owner, move_carries, sweeper);
}

// After a signal, a checkpoint that cannot be written is a failure: a requeued job would get nowhere.
static Status save(Sweeper *sweeper, bool must, bool is_combined) {
    Runner *runner = sweeper->runner;
    Checkpoint *checkpoint = runner->checkpoint;
    Underway underway = underway_of(sweeper);
    bool is_saved;
    double start = now_seconds();
    underway.is_combined = is_combined;
    runner->control->phase = PHASE_SAVING;
    checkpoint->header.sweep = sweeper->sweep - runner->plan->schedule.sweeps.items;
    checkpoint->header.done_bytes = runner->progress.earlier_bytes + done_bytes(sweeper);
    TRY(checkpoint_save(checkpoint, runner->plan, &underway, &is_saved));
    runner->control->phase = PHASE_WORKING;
    runner->timings.write += now_seconds() - start;
    runner->checkpoint_due = now_seconds() + runner->checkpoint_seconds;
    if (!is_saved && !must)
        note(runner->notes, "%s; going on without", failure_text());
    return is_saved || !must ? STATUS_OK : STATUS_OUTPUT;
}

static Status stop_or_save(Sweeper *sweeper, StopRequest stop, bool is_due, bool is_combined) {
    const Checkpoint *checkpoint = sweeper->runner->checkpoint;
    if (checkpoint->path && (stop ? stop == STOP_AND_SAVE : is_due))
        TRY(save(sweeper, stop, is_combined));
    if (!stop)
        return STATUS_OK;
    return checkpoint->exists
               ? FAIL(STATUS_INTERRUPTED, "interrupted; run it again to resume from %s", checkpoint->path)
               : FAIL(STATUS_INTERRUPTED, "interrupted");
}

static Status move_parcel(Sweeper *sweeper) {
    Stream *stream = &sweeper->course->parcel.stream;
    TRY(move_position(sweeper, stream));
    return sweeper_move_gathered(sweeper, stream);
}

// The parcel must leave room to set the sweep up again, on either device.
static Status pack(Sweeper *sweeper) {
    Budget *budget = &sweeper->runner->budget;
    Parcel *parcel = &sweeper->course->parcel;
    int64_t taken_bytes = max64(atomic_load(&budget->used_bytes), sweeper->executor.layout.host_bytes);
    *parcel = parcel_open(budget, (budget->limit_bytes - taken_bytes) / 2);
    Status status = move_parcel(sweeper);
    int64_t is_too_large = parcel->is_full;
    TRY(is_too_large ? STATUS_OK : status);
    TRY(ranks_max(&is_too_large, 1));
    parcel->stream.reads = true;
    if (is_too_large) {
        parcel_close(parcel);
        choice_settle(sweeper, "`memory` has no room to move the stages' states");
    }
    return STATUS_OK;
}

// Work that the stages have put off can be worth a move to the GPU even when no tile is left.
static Status leave_if_it_pays(Sweeper *sweeper, bool is_done) {
    if (!sweeper->is_leaving && choice_is_open(sweeper))
        sweeper->is_leaving = choice_review(sweeper);
    sweeper->is_leaving &= !is_done || sweeper->executor.device->is_host;
    if (sweeper->is_leaving)
        TRY(choice_confirm(sweeper, &sweeper->is_leaving));
    if (sweeper->is_leaving)
        TRY(pack(sweeper));
    sweeper->is_leaving = !parcel_is_empty(&sweeper->course->parcel);
    if (sweeper->is_leaving)
        sweeper->runner->progress.earlier_bytes += done_bytes(sweeper);
    return STATUS_OK;
}

static Status take_position(Sweeper *sweeper) {
    Underway underway = underway_of(sweeper);
    if (sweeper->course->moves) {
        TRY(move_parcel(sweeper));
        return parcel_is_empty(&sweeper->course->parcel)
                   ? STATUS_OK
                   : FAIL(STATUS_RESOURCE, "the stages' states do not have the expected layout");
    }
    if (sweeper->resumes)
        return checkpoint_restore_sweep(sweeper->runner->checkpoint, &underway);
    Regions all = {0};
    PUSH(&sweeper->arena, all, (Box){.shape = sweeper->executor.program.domain});
    open_scheduler(sweeper, all);
    return STATUS_OK;
}

Status sweeper_run_epochs(Sweeper *sweeper) {
    Runner *runner = sweeper->runner;
    const Schedule *schedule = &runner->plan->schedule;
    bool is_last = sweeper->sweep == &schedule->sweeps.items[schedule->sweeps.count - 1];
    double seconds =
        runner->checkpoint_seconds > 0 ? fmin(runner->checkpoint_seconds, EPOCH_SECONDS) : EPOCH_SECONDS;
    int64_t rounds = 1 + (int64_t)(seconds / EPOCH_SECONDS * (double)FIRST_EPOCH_BYTES) /
                             sweeper->executor.layout.range_bytes;
    TRY(ranks_max(&rounds, 1));
    TRY(ranks_agree(take_position(sweeper)));
    sweeper->began = now_seconds();
    runner->first_read = runner->first_read ? runner->first_read : sweeper->began;
    for (bool is_done = false; !is_done && !sweeper->is_leaving;) {
        rounds = min64(rounds, saved_most_rounds(runner->output, &runner->plan->graph));
        double start = now_seconds();
        TRY(run_epoch(sweeper, ranks.count > 1 ? rounds : INT64_MAX));
        is_done = scheduler_is_done(&sweeper->executor.scheduler);
        double next_rounds = (double)rounds * fmin(8, seconds / (now_seconds() - start));
        int64_t votes[] = {control_request(runner->control), checkpoint_is_due(runner),
                           -(int64_t)fmin(fmax(next_rounds, 1), 1e12)};
        TRY(ranks_max(votes, COUNT_OF(votes)));
        TRY(stop_or_save(sweeper, (StopRequest)votes[0], votes[1] && !(is_done && is_last), false));
        TRY(leave_if_it_pays(sweeper, is_done));
        rounds = -votes[2];
    }
    return STATUS_OK;
}

Status sweeper_stop_if_asked(Sweeper *sweeper) {
    int64_t stop = control_request(sweeper->runner->control);
    sweeper->executor.device->cancel = NULL;
    TRY(ranks_max(&stop, 1));
    TRY(stop_or_save(sweeper, (StopRequest)stop, false, true));
    sweeper->runner->progress.earlier_bytes += done_bytes(sweeper);
    return STATUS_OK;
}

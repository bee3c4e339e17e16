#include "pipeline/run/finish.h"

#include "base/os.h"
#include "pipeline/run/epochs.h"
#include "stages/graph/snapshot.h"

static Status serialize_task(void *task, Stream *stream) {
    return task_serialize(task, stream);
}

static Status flush_own(Task *task) {
    return task_flush(task, (Flush){FLUSH_OWN, ranks.own, ranks.count});
}

static Status flush_across_ranks(Task *task) {
    const Aggregate *aggregate = task->stage->aggregate;
    if (!aggregate || !aggregate->flush || ranks.count == 1)
        return STATUS_OK;
    if (aggregate->flushes_whole)
        return is_first_rank() ? task_flush(task, (Flush){FLUSH_WHOLE}) : STATUS_OK;
    if (!is_first_rank())
        TRY(task_flush(task, (Flush){FLUSH_CLEAR}));
    TRY(ranks_spread(0, serialize_task, task));
    TRY(task_flush(task, (Flush){FLUSH_SHARE, ranks.own, ranks.count}));
    TRY(ranks_combine(serialize_task, task));
    return is_first_rank() ? task_flush(task, (Flush){FLUSH_SHARES}) : STATUS_OK;
}

static int64_t counted(const int64_t *counts, int counter, int64_t all, int64_t tally) {
    return counter == COUNT_ALL ? all : counter == COUNT_TALLY ? tally : counts[counter];
}

static void take_counts(const PlannedTask *planned, const int64_t *counts) {
    Stage *stage = planned->task.stage;
    int64_t all = shape_count(&stage->shape), tally = 0;
    for (int64_t i = 0, count = stage->tally ? shape_count(&stage->tally->shape) : 0; i < count; i++)
        tally += ((const int64_t *)stage->tally->data)[i];
    stage->outcome.n_elements = all;
    stage->outcome.n_missing = all - counted(counts, planned->present_counter, all, tally);
    stage->outcome.n_used = counted(counts, planned->used_counter, all, tally);
    for (int k = 0; k < stage->n_results; k++)
        if (planned->saved[k].present != COUNT_ALL) {
            Result *result = &stage->results[k];
            all = shape_count(&result->shape);
            result->n_missing = all - counts[planned->saved[k].present];
            result->n_like_fill = counted(counts, planned->saved[k].like_fill, all, 0);
        }
}

static Status finish_tasks(Sweeper *sweeper) {
    Executor *executor = &sweeper->executor;
    State *counters = &executor->counters;
    int64_t *counts = NEW_ARRAY(&sweeper->arena, int64_t, counters->layout.n_entries);
    state_collect(counters);
    if (counters->copies)
        TRY(device_copy_now(executor->device, counts, counters->copies->plane[0],
                            state_bytes(&counters->layout)));
    EACH (planned, executor->program.tasks) {
        Task *task = &(*planned)->task;
        if (task->is_replay)
            continue;
        TRY(sweeper_call(sweeper, task_finalize, task));
        if (!task->stage->outcome.passes)
            take_counts(*planned, counts);
        TRY(sweeper_call(sweeper, task_finish, task));
    }
    return STATUS_OK;
}

// After the last sweep the other ranks need only the sizes, to copy their share of the spools.
static Status move_results(void *context, Stream *stream) {
    const Sweeper *sweeper = context;
    Plan *plan = sweeper->runner->plan;
    bool is_last = sweeper->sweep == &plan->schedule.sweeps.items[plan->schedule.sweeps.count - 1];
    TRY(snapshot_sizes(&plan->graph, stream));
    EACH (stage, sweeper->sweep->stages)
        TRY(snapshot_stage(&plan->graph, *stage, !is_last, &sweeper->runner->budget, stream));
    return STATUS_OK;
}

Status sweeper_finish(Sweeper *sweeper) {
    const Program *program = &sweeper->executor.program;
    EACH (planned, program->tasks)
        TRY(sweeper_call(sweeper, flush_own, &(*planned)->task));
    TRY(ranks_combine(sweeper_move_gathered, sweeper));
    EACH (planned, program->tasks)
        TRY(sweeper_call(sweeper, flush_across_ranks, &(*planned)->task));
    TRY(sweeper_stop_if_asked(sweeper));
    if (is_first_rank())
        TRY(finish_tasks(sweeper));
    TRY(ranks_spread(0, move_results, sweeper));
    sweeper->runner->last_result = now_seconds();
    return STATUS_OK;
}

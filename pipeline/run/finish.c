#include "pipeline/run/finish.h"

#include "base/os.h"
#include "pipeline/run/epochs.h"
#include "stages/handover.h"

static Status move_own_state(void *task, Stream *stream) {
    return ((Task *)task)->stage->type->move(task, stream);
}

static Status sift_together(Task *task) {
    Status (*sift)(Task *, Sifting, int, int) = task->stage->type->sift;
    if (!sift || ranks.count == 1)
        return STATUS_OK;
    if (!is_first_rank())
        TRY(sift(task, SIFT_CLEAR, ranks.own, ranks.count));
    TRY(ranks_spread(0, move_own_state, task));
    TRY(sift(task, SIFT_SHARE, ranks.own, ranks.count));
    TRY(ranks_combine(move_own_state, task));
    return is_first_rank() ? sift(task, SIFT_GATHERED, ranks.own, ranks.count) : STATUS_OK;
}

static int64_t counted(const Executor *executor, const Stage *stage, int counter) {
    return counter == COUNT_ALL ? shape_count(&stage->shape)
                                : ((const int64_t *)executor->counters.merged.plane[0])[counter];
}

static Status collect_state(Task *task) {
    return state_collect(&task->state);
}

static Status finish_tasks(Sweeper *sweeper) {
    Executor *executor = &sweeper->executor;
    TRY(state_collect(&executor->counters));
    EACH (planned, executor->program.tasks) {
        Task *task = &(*planned)->task;
        Stage *stage = task->stage;
        if (task->is_replay)
            continue;
        if (!stage->counts_itself) {
            stage->n_elements = shape_count(&stage->shape);
            stage->n_missing = stage->n_elements - counted(executor, stage, (*planned)->present_counter);
            stage->n_used = counted(executor, stage, (*planned)->used_counter);
        }
        TRY(sweeper_call(sweeper, collect_state, task));
        TRY(sweeper_call(sweeper, stage->type->finish, task));
        graph_settle_shapes(task->graph, stage);
        for (int k = 0; k < stage->n_results; k++)
            stage->results[k].is_ready = true;
    }
    return STATUS_OK;
}

// After the last sweep the other ranks need only the sizes, to copy their share of the spools.
static Status move_results(void *context, Stream *stream) {
    const Sweeper *sweeper = context;
    Plan *plan = sweeper->runner->plan;
    TRY(handover_sizes(&plan->graph, stream));
    EACH (stage, sweeper->sweep->stages)
        if (sweeper->sweep == &plan->schedule.sweeps.items[plan->schedule.sweeps.count - 1])
            graph_settle_shapes(&plan->graph, *stage);
        else
            TRY(handover_results(&plan->graph, *stage, &sweeper->runner->budget, stream));
    return STATUS_OK;
}

Status sweeper_finish(Sweeper *sweeper) {
    const Program *program = &sweeper->executor.program;
    EACH (planned, program->tasks)
        TRY(sweeper_call(sweeper, (*planned)->task.stage->type->settle, &(*planned)->task));
    TRY(ranks_combine(sweeper_move_gathered, sweeper));
    EACH (planned, program->tasks)
        TRY(sweeper_call(sweeper, sift_together, &(*planned)->task));
    TRY(sweeper_stop_if_asked(sweeper));
    if (is_first_rank())
        TRY(finish_tasks(sweeper));
    TRY(ranks_spread(0, move_results, sweeper));
    sweeper->runner->last_result = now_seconds();
    return STATUS_OK;
}

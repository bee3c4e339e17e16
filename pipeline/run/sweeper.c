#include "pipeline/run/sweeper.h"

#include "base/os.h"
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
    Status status = TRACED(task->stage->name, hook(task));
    sweeper_charge(sweeper, task->stage, now_seconds() - start);
    return status;
}

Status sweeper_move_gathered(void *context, Stream *stream) {
    Executor *executor = &((Sweeper *)context)->executor;
    EACH (planned, executor->program.tasks)
        TRY(task_serialize(&(*planned)->task, stream));
    return state_serialize(&executor->counters, stream);
}

#include "stages/task/task.h"

#include "stages/aggregate/update.h"
#include "stages/graph/graph.h"

// The aggregate whose state lasts for the sweep, or NULL.
static const Aggregate *lasting_aggregate(const Task *task) {
    return task->stage->cuts.whole_lanes && !task->stage->cuts.holds_results ? NULL : task->stage->aggregate;
}

Status task_plan(Task *task) {
    const Stage *stage = task->stage;
    task->entry_width = 1;
    task->n_entries = shape_count(&stage->groups.shape);
    if (stage->type->plan)
        TRY(stage->type->plan(task));
    if (stage->aggregate && stage->aggregate->layout)
        stage->aggregate->layout(task);
    if (stage->aggregate)
        aggregate_plan_update(task);
    if (task_id_count(task) > INT32_MAX)
        return FAIL(STATUS_RESOURCE, "%sthere are more than 2^31 groups and bins", stage->owner);
    return STATUS_OK;
}

bool task_has_effect(const Task *task) {
    return !task->is_replay && (task->stage->aggregate || task->carries[TICKET_OUTPUT].size_bytes);
}

bool task_takes_tickets(const Task *task) {
    return task_carry_bytes(task) || task->carries[TICKET_OUTPUT].size_bytes;
}

int64_t task_carry_bytes(const Task *task) {
    return size_add(task->carries[TICKET_HISTORY].size_bytes, task->carries[TICKET_SCAN].size_bytes);
}

static Status open_carry(Task *task, Carry *carry, const char *purpose) {
    TRY(pool_alloc(task->pool, carry->place, carry->size_bytes, purpose, &carry->data));
    if (carry->place != ON_DEVICE) {
        memset(carry->data, 0, (size_t)carry->size_bytes);
        return STATUS_OK;
    }
    MapArgs zero = {MAP_COPY, carry->size_bytes, {{TYPE_U8, NULL, scalar_int(0)}}, TYPE_U8, carry->data};
    return task->pool->device->launch(task->pool->device, KERNEL_map, &zero);
}

Status task_open(Task *task, int workers) {
    const Aggregate *aggregate = lasting_aggregate(task);
    const char *purpose = arena_format(task->arena, "the state of stage \"%s\"", task->stage->name);
    for (int ticket = 0; ticket < N_TICKETS; ticket++)
        if (task->carries[ticket].size_bytes)
            TRY(open_carry(task, &task->carries[ticket], purpose));
    TRY(state_open(&task->state, &task->layout, task->pool, workers, purpose));
    if (aggregate && aggregate->open)
        TRY(aggregate->open(task));
    return task->stage->type->begin ? task->stage->type->begin(task) : STATUS_OK;
}

static Status let_tickets_pass(Work *work) {
    for (Ticket ticket = 0; ticket < N_TICKETS; ticket++)
        if (work->task->carries[ticket].size_bytes) {
            TRY(work->ops->wait_ticket(work, ticket));
            TRY(work->ops->pass_ticket(work, ticket));
        }
    return STATUS_OK;
}

Status task_process(Work *work) {
    const StageType *type = work->task->stage->type;
    if (work->count == 0)
        return let_tickets_pass(work);
    return type->process ? type->process(work) : aggregate_update(work, aggregated_column(work), NULL);
}

Status task_serialize(Task *task, Stream *stream) {
    const Aggregate *aggregate = lasting_aggregate(task);
    return aggregate ? aggregate->serialize(task, stream) : STATUS_OK;
}

Status task_serialize_carry(Task *task, Ticket ticket, Stream *stream) {
    const Carry *carry = &task->carries[ticket];
    return carry->place == ON_DEVICE ? pool_move(task->pool, carry->data, carry->size_bytes, stream)
                                     : stream_move(stream, carry->data, carry->size_bytes);
}

Status task_flush(Task *task, Flush flush) {
    const Aggregate *aggregate = lasting_aggregate(task);
    return aggregate && aggregate->flush ? aggregate->flush(task, flush) : STATUS_OK;
}

Status task_finalize(Task *task) {
    const Aggregate *aggregate = lasting_aggregate(task);
    return aggregate && aggregate->finalize ? aggregate->finalize(task) : STATUS_OK;
}

Status task_finish(Task *task) {
    Stage *stage = task->stage;
    if (stage->type->finish)
        TRY(stage->type->finish(task));
    stage_resolve_shapes(&task->graph->scope, stage);
    EACH_RESULT (result, stage)
        if (result->storage == RESULT_HELD && !result->is_unwritten && !stage->is_helper)
            result_count_missing(result);
    stage->outcome.passes++;
    stage->outcome.is_done = !task->repeats;
    return STATUS_OK;
}

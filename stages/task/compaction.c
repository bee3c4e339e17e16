#include "stages/task/compaction.h"

#include "stages/graph/graph.h"

void compaction_plan(const Compaction *compaction, Task *task) {
    if (!compaction_is_used(compaction, task))
        return;
    task->scratch_per_element +=
        (compaction->values ? type_size(compaction->values->type) : 0) + (compaction->indices ? 8 : 0);
    task->carries[TICKET_OUTPUT] = (Carry){sizeof(int64_t), ON_HOST}; // how many are saved so far
}

Status compaction_append(const Compaction *compaction, Work *work, const uint8_t *flags) {
    if (!compaction_is_used(compaction, work->task))
        return STATUS_OK;
    ElemType type = work->in[0].type;
    SelectArgs select = {
        .count = work->count,
        .flags = flags,
        .type = type,
        .from = work->in[0].data,
        .first_index = box_first_index(&work->box, &work->task->stage->shape),
        .low = work->low,
        .high = work->high,
    };
    select.values = compaction->values ? work_scratch(work, work->count * type_size(type)) : NULL;
    select.indices = compaction->indices ? work_scratch(work, work->count * 8) : NULL;
    select.n_selected = work_scratch(work, 8);
    int64_t count;
    TRY(LAUNCH(work, select, &select));
    TRY(work_fetch_count(work, select.n_selected, &count));

    TRY(work->ops->wait_ticket(work, TICKET_OUTPUT));
    int64_t *n_saved = work->task->carries[TICKET_OUTPUT].data, first = *n_saved;
    *n_saved += count;
    TRY(work->ops->pass_ticket(work, TICKET_OUTPUT));

    if (count && compaction->values && compaction->plus_zero && type_is_float(type)) {
        MapArgs add_zero = {.op = MAP_ADD,
                            .count = count,
                            .in = {{.type = type, .data = select.values}},
                            .type = type,
                            .out = select.values};
        TRY(LAUNCH(work, map, &add_zero));
    }
    if (count && compaction->values)
        TRY(work->ops->save(work, compaction->values, select.values, NULL, first, count));
    if (count && compaction->indices)
        TRY(work->ops->save(work, compaction->indices, select.indices, NULL, first, count));
    return STATUS_OK;
}

void compaction_finish(const Compaction *compaction, Task *task) {
    const int64_t *n_saved = task->carries[TICKET_OUTPUT].data;
    if (compaction->values)
        scope_decide_size(&task->graph->scope, compaction->values->shape.extent[0], *n_saved);
    if (compaction->indices)
        scope_decide_size(&task->graph->scope, compaction->indices->shape.extent[0], *n_saved);
}

#include "stages/packer.h"

void packer_plan(const Packer *packer, Task *task) {
    task->scratch_per_element +=
        (packer->values ? type_size(packer->values->type) : 0) + (packer->indices ? 8 : 0);
    task->takes_tickets |= packer_is_used(packer);
}

Status packer_append(const Packer *packer, Work *work, const uint8_t *flags) {
    ElemType type = work->in[0].type;
    SelectArgs select = {
        .count = work->count,
        .flags = flags,
        .element_bytes = type_size(type),
        .from = work->in[0].data,
        .first_index = box_first_index(&work->box, &work->task->stage->shape),
    };
    select.values = packer->values ? work_scratch(work, work->count * type_size(type)) : NULL;
    select.indices = packer->indices ? work_scratch(work, work->count * 8) : NULL;
    select.n_selected = work_scratch(work, 8);
    int64_t count;
    TRY(LAUNCH(work, select, &select));
    TRY(work_fetch_count(work, select.n_selected, &count));

    TRY(work->ops->wait_ticket(work, TICKET_OUTPUT));
    int64_t first = work->task->n_packed;
    work->task->n_packed += count;
    TRY(work->ops->pass_ticket(work, TICKET_OUTPUT));

    if (count && packer->values && packer->plus_zero && type_is_float(type)) {
        MapArgs add_zero = {.op = MAP_ADD,
                            .count = count,
                            .in = {{.type = type, .data = select.values}},
                            .type = type,
                            .out = select.values};
        TRY(LAUNCH(work, map, &add_zero));
    }
    if (count && packer->values)
        TRY(work->ops->save(work, packer->values, select.values, first, count));
    if (count && packer->indices)
        TRY(work->ops->save(work, packer->indices, select.indices, first, count));
    return STATUS_OK;
}

void packer_finish(const Packer *packer, Task *task) {
    if (packer->values)
        graph_decide_size(task->graph, packer->values->shape.extent[0], task->n_packed);
    if (packer->indices)
        graph_decide_size(task->graph, packer->indices->shape.extent[0], task->n_packed);
}

// A helper that keeps an expression's elements in memory: see graph_hold.
#include "stages/graph.h"

static Status bind(Graph *graph, Stage *stage) {
    const Node *input = stage->operands[0];
    Result *values = stage_add_result(stage, "values", input->type, &stage->shape);
    result_follows(graph, values, 0, stage->shape.rank, stage->operands[0], 0);
    values->units = input->units;
    values->reduction = input->reduction;
    values->may_be_missing = input->kind != NODE_INPUT || input->input->has_markers;
    stage->needs_blanks = stage->fills_results = true;
    stage->value = result_node(graph, values);
    return STATUS_OK;
}

static Status place(Work *work, const void *tile, int64_t size, char *whole) {
    const Shape *shape = &work->task->stage->shape;
    int64_t to_stride[MAX_RANK], from_stride[MAX_RANK];
    shape_strides(shape, size, to_stride);
    shape_strides(&work->box.shape, size, from_stride);
    TRY(work->ops->fetch(work, 0, tile, work->count * size, &tile));
    copy_strided(&work->box.shape, size, whole + box_first_index(&work->box, shape) * size, to_stride, tile,
                 from_stride);
    return STATUS_OK;
}

static Status process(Work *work) {
    const Result *values = &work->task->stage->results[0];
    TRY(place(work, work->blanked, type_size(values->type), values->data));
    return values->valid && work->in[0].valid ? place(work, work->in[0].valid, 1, (char *)values->valid)
                                              : STATUS_OK;
}

const StageType stage_hold = {
    .op = "copy", .most_inputs = 1, .works_on_host = true, .bind = bind, .process = process};

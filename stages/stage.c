// Helpers that the stages share.
#include "stages/graph.h"

Status stage_bind_operand(Graph *graph, Stage *stage, const char *key, Node **node) {
    const Value *text = value_get(stage->options, key);
    if (!text)
        return STATUS_OK;
    TRY(node_from_text(graph, stage->owner, text, node));
    return node_broadcast_to(graph, node, stage->operands[0]->shape, (Site){stage->owner, text, 0});
}

Result *stage_add_result(Stage *stage, const char *name, ElemType type, const Shape *shape) {
    Result *result = &stage->results[stage->n_results++];
    *result = (Result){.name = name, .stage = stage, .type = type, .shape = *shape};
    return result;
}

void result_follows(Graph *graph, Result *result, int first, int count, Node *node, int node_first) {
    result->lineage =
        result->lineage ? result->lineage : NEW_ARRAY(graph->arena, NodeAxis, result->shape.rank);
    for (int k = 0; k < count; k++)
        result->lineage[first + k] = (NodeAxis){node, node_first + k};
}

Result *stage_add_lane_result(Graph *graph, Stage *stage, const char *name, ElemType type) {
    Shape kept = {0};
    for (int a = 0; a < stage->shape.rank; a++)
        if (a < stage->axis_first || a >= stage->axis_first + stage->axis_count)
            kept.extent[kept.rank++] = stage->shape.extent[a];
    Result *result = stage_add_result(stage, name, type, &kept);
    result_follows(graph, result, 0, stage->axis_first, stage->operands[0], 0);
    result_follows(graph, result, stage->axis_first, kept.rank - stage->axis_first, stage->operands[0],
                   stage->axis_first + stage->axis_count);
    if (kept.rank)
        result->reduction = (Reduction){stage->shape.rank, stage->axis_first, stage->axis_count};
    return result;
}

Result *stage_add_saved_result(Graph *graph, Stage *stage, const char *name, ElemType type,
                               const Shape *shape) {
    Result *result =
        stage_add_result(stage, name, type, shape ? shape : &(Shape){1, {graph_new_size(graph)}});
    if (shape)
        result_follows(graph, result, 0, shape->rank, stage->operands[0], 0);
    result->is_saved = true;
    stage->needs_slabs = true;
    return result;
}

Result *stage_result(Stage *stage, const char *name) {
    for (int k = 0; k < stage->n_results; k++)
        if (strcmp(stage->results[k].name, name) == 0)
            return &stage->results[k];
    return NULL;
}

Node *result_node(Graph *graph, Result *result) {
    Node *node = node_new(graph, NODE_RESULT, result->type,
                          arena_copy(graph->arena, &result->shape, sizeof(Shape)), result->stage->site);
    node->result = result;
    node->units = result->units;
    node->reduction = result->reduction;
    return node;
}

int64_t stage_lane_count(const Stage *stage) {
    return size_mul(shape_span(&stage->shape, 0, stage->axis_first),
                    shape_span(&stage->shape, stage->axis_first + stage->axis_count, stage->shape.rank));
}

static bool has_mask(const Result *result) {
    return result->may_be_missing && !type_is_float(result->type);
}

int64_t result_bytes(const Result *result) {
    return size_mul(shape_count(&result->shape), type_size(result->type) + has_mask(result));
}

Status result_allocate(Result *result, Budget *budget) {
    int64_t count = shape_count(&result->shape);
    TRY(budget_alloc(budget, result_bytes(result),
                     phrase("the result of stage \"%s\"", result->stage->name).text, &result->data));
    if (result->stage->fills_results) // so that the parts which ranks fill can be joined with an OR
        memset(result->data, 0, (size_t)result_bytes(result));
    if (has_mask(result))
        result->valid = memset((char *)result->data + count * type_size(result->type), 1, (size_t)count);
    return STATUS_OK;
}

void result_set_missing(Result *result, int64_t index, bool highest) {
    scalar_store(result->type, result->data, index, type_blank(result->type, highest));
    if (result->valid)
        result->valid[index] = 0;
}

void work_lanes(const Work *work, Lanes *lanes) {
    const Stage *stage = work->task->stage;
    lanes_of_box(&work->box, &stage->shape, stage->axis_first, stage->axis_count, lanes);
}

void *work_scratch(Work *work, int64_t size_bytes) {
    char *piece = work->scratch;
    work->scratch += round_up(size_bytes, 256);
    return piece;
}

Status work_fetch_count(Work *work, const int64_t *on_device, int64_t *count) {
    const void *fetched;
    TRY(work->ops->fetch(work, 0, on_device, sizeof *count, &fetched));
    memcpy(count, fetched, sizeof *count);
    return STATUS_OK;
}

Status work_save_tile(Work *work, const Result *result, const void *data) {
    return work->ops->save(work, result, data, box_first_index(&work->box, &work->task->stage->shape),
                           work->count);
}

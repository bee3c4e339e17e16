#include "stages/graph/results.h"

Result *stage_add_result(Stage *stage, const char *name, ElemType type, const Shape *shape) {
    Result *result = &stage->results[stage->n_results++];
    *result = (Result){.name = name, .stage = stage, .type = type, .shape = *shape, .output = OUTPUT_NONE};
    return result;
}

Result *stage_add_streamed_result(Scope *scope, Stage *stage, const char *name, ElemType type) {
    Result *result = stage_add_result(stage, name, type, &stage->shape);
    result_follows(scope, result, 0, stage->shape.rank, stage->operands[0], 0);
    result->storage = RESULT_STREAMED;
    result->is_file_only = true;
    return result;
}

Result *stage_add_scanned_result(Scope *scope, Stage *stage, ElemType type, const char *units) {
    // Along the first axis alone, any grid of tiles taken in order meets each lane in order.
    stage->cuts.needs_slabs = stage->axis_first > 0 || stage->axis_count > 1;
    Result *values = stage_add_streamed_result(scope, stage, "values", type);
    values->units = units;
    values->reduction = stage->operands[0]->reduction;
    values->output = OUTPUT_VALUE;
    result_stream(scope, values);
    stage->value = values->node;
    return values;
}

Status stage_check_scan_axes(const Stage *stage) {
    return stage_axes_are_adjacent(stage) ? STATUS_OK
                                          : FAIL_AT(STATUS_CONFIG, value_get(stage->options, "axis")->at,
                                                    "%sthe axes of a scan must be adjacent", stage->owner);
}

Result *stage_add_compacted_result(Scope *scope, Stage *stage, const char *name, ElemType type) {
    Result *result = stage_add_result(stage, name, type, &(Shape){1, {scope_new_size(scope)}});
    result->storage = RESULT_COMPACTED;
    result->is_file_only = true;
    return result;
}

Result *stage_result(Stage *stage, const char *name) {
    EACH_RESULT (result, stage)
        if (strcmp(result->name, name) == 0)
            return result;
    return NULL;
}

void result_follows(Scope *scope, Result *result, int first, int count, Node *node, int node_first) {
    result->lineage =
        result->lineage ? result->lineage : NEW_ARRAY(scope->arena, NodeAxis, result->shape.rank);
    for (int k = 0; k < count; k++)
        result->lineage[first + k] = (NodeAxis){node, node_first + k};
}

static Node *new_node(Scope *scope, NodeKind kind, Result *result) {
    Node *node = node_new(scope, kind, result->type, arena_copy(scope->arena, &result->shape, sizeof(Shape)),
                          result->stage->site);
    node->result = result;
    node->units = result->units;
    node->reduction = result->reduction;
    return node;
}

void result_stream(Scope *scope, Result *result) {
    const Stage *stage = result->stage;
    result->storage = RESULT_STREAMED;
    result->node = new_node(scope, NODE_STREAM, result);
    node_attach(result->node, 0, node_filter(scope, stage->operands[0], stage->where));
    result->node->flow = stage->cuts.flow;
    result->node->flow.has_stream = true;
}

Node *result_node(Scope *scope, Result *result) {
    return result->node ? result->node
                        : new_node(scope, NODE_RESULT, result->lender ? result->lender : result);
}

void stage_resolve_shapes(const Scope *scope, Stage *stage) {
    stage->shape = scope_shape(scope, &stage->shape);
    stage->groups.shape = scope_shape(scope, &stage->groups.shape);
    EACH_RESULT (result, stage) {
        result->shape = scope_shape(scope, &result->shape);
        result->data = result->lender ? result->lender->data : result->data;
    }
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
    if (has_mask(result))
        result->valid = memset((char *)result->data + count * type_size(result->type), 1, (size_t)count);
    return STATUS_OK;
}

void result_set_missing(Result *result, int64_t index) {
    scalar_store(result->type, result->data, index, result_fill_value(result));
    if (result->valid)
        result->valid[index] = 0;
}

void result_count_missing(Result *result) {
    int64_t count = shape_count(&result->shape);
    if (!result->valid || !memchr(result->valid, 0, (size_t)count))
        return;
    uint64_t fill = result_fill_value(result).u;
    result->n_missing = result->n_like_fill = 0;
    for (int64_t i = 0; i < count; i++) {
        result->n_missing += !result->valid[i];
        result->n_like_fill += result->valid[i] && scalar_load(result->type, result->data, i).u == fill;
    }
}

static Status serialize_bytes(uint8_t *bytes, int64_t size_bytes, bool is_mask, Stream *stream) {
    uint8_t other[64 * KIB];
    bool reads = stream->reads;
    for (int64_t done = 0; bytes && done < size_bytes; done += (int64_t)sizeof other) {
        int64_t length = min64(sizeof other, size_bytes - done);
        TRY(stream_move(stream, reads ? other : bytes + done, length));
        for (int64_t i = 0; reads && i < length; i++)
            bytes[done + i] = is_mask ? bytes[done + i] & other[i] : bytes[done + i] | other[i];
    }
    return STATUS_OK;
}

Status result_serialize_filled(const Result *result, Stream *stream) {
    int64_t count = shape_count(&result->shape);
    TRY(serialize_bytes(result->data, count * type_size(result->type), false, stream));
    return serialize_bytes(result->valid, count, true, stream);
}

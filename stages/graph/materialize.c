#include "stages/graph/materialize.h"

#include <stdlib.h>

#include "stages/aggregate/aggregate.h"

Stage *helper_new(Graph *graph, const StageType *type, Node *node) {
    Stage *stage = NEW(graph->arena, Stage);
    stage->type = type;
    stage->name = arena_format(graph->arena, "%s of %.60s", type->op, node->site.value->text);
    stage->owner = node->site.owner;
    stage->site = node->site;
    stage->is_helper = true;
    stage->operands[0] = node;
    stage->n_inputs = stage->n_operands = 1;
    stage->shape = *node->shape;
    stage_use_all_axes(stage);
    stage->cuts.flow = flow_join((Flow){true, stage->shape.rank, shape_count(&stage->shape)}, node->flow);
    return stage;
}

Result *helper_derive(Graph *graph, const StageType *type, Result *from, const Shape *shape, Site site) {
    Stage *stage = helper_new(graph, type, node_literal(&graph->scope, scalar_int(0), site));
    stage->lookup = result_node(&graph->scope, from);
    Result *values = stage_add_result(stage, "values", TYPE_F64, shape);
    values->units = from->units;
    PUSH(graph->arena, graph->stages, stage);
    return values;
}

// The aggregate's state is the result itself, whose every element one tile fills.

static Status clear(Task *task) {
    const Result *values = &task->stage->results[0];
    memset(values->data, 0, (size_t)(shape_count(&values->shape) * type_size(values->type)));
    return STATUS_OK;
}

static Status serialize(Task *task, Stream *stream) {
    return result_serialize_filled(&task->stage->results[0], stream);
}

const Aggregate aggregate_elements = {.open = clear, .serialize = serialize};

// Copies from a tile to the result, for its elements and then for its mask.
typedef Status (*Placer)(Work *work, const char *tile, int64_t size, char *whole);

static Status place_both(Work *work, Placer place) {
    const Result *values = &work->task->stage->results[0];
    TRY(place(work, work->filled, type_size(values->type), values->data));
    return values->valid && work->in[0].valid
               ? place(work, (const char *)work->in[0].valid, 1, (char *)values->valid)
               : STATUS_OK;
}

static Result *add_values(Graph *graph, Stage *stage, const Shape *shape) {
    const Node *input = stage->operands[0];
    Result *values = stage_add_result(stage, "values", input->type, shape);
    values->units = input->units;
    values->may_be_missing = input->kind != NODE_INPUT || input->input->has_markers;
    stage->aggregate = &aggregate_elements;
    stage->columns = COLUMN_FILLED;
    PUSH(graph->arena, graph->stages, stage);
    return values;
}

// Everything, or a subscript. The task's own data is the view from the result.

static Status plan_view(Task *task) {
    task->scratch_per_element = task->stage->parameters ? type_size(task->stage->operands[0]->type) + 1 : 0;
    return STATUS_OK;
}

static Status begin_view(Task *task) {
    const Node *subscript = task->stage->parameters;
    View *view = task->own = NEW(task->arena, View);
    *view = view_identity(task->stage->shape.rank);
    return subscript ? node_resolve_view(&task->graph->scope, subscript, view) : STATUS_OK;
}

static Status place_view(Work *work, const char *tile, int64_t size, char *whole) {
    const View *view = work->task->own;
    const Shape *kept = &work->task->stage->results[0].shape;
    int64_t whole_stride[MAX_RANK], to_stride[MAX_RANK], from_stride[MAX_RANK];
    Shape part = work->box.shape;
    GatherArgs gather = {.element_bytes = (int)size, .from = tile};
    shape_strides(kept, size, whole_stride);
    shape_strides(&part, 1, from_stride);
    for (int a = 0; a < part.rank; a++) {
        AxisMap map = view->axis[a];
        int64_t origin = work->box.origin[a], first,
                count = map.from == FIXED_AXIS ? 1 : kept->extent[map.from];
        part.extent[a] =
            positions_within(map.start, map.step, count, origin, origin + part.extent[a], &first);
        if (part.extent[a] == 0)
            return STATUS_OK;
        to_stride[a] = map.from == FIXED_AXIS ? 0 : whole_stride[map.from];
        whole += first * to_stride[a];
        gather.map.base += (map.start + first * map.step - origin) * from_stride[a];
        index_map_append(&gather.map, part.extent[a], map.step * from_stride[a]);
    }
    gather.count = shape_count(&part);
    const void *dense = tile;
    if (gather.count < work->count) {
        dense = gather.out = work_scratch(work, gather.count * size);
        TRY(LAUNCH(work, gather, &gather));
    }
    TRY(work->ops->fetch(work, dense, gather.count * size, &dense));
    shape_strides(&part, size, from_stride);
    copy_strided(&part, size, whole, to_stride, dense, from_stride);
    return STATUS_OK;
}

static Status process_view(Work *work) {
    return place_both(work, place_view);
}

static const StageType stage_copy = {
    .op = "copy", .works_on_host = true, .plan = plan_view, .begin = begin_view, .process = process_view};

// `subscript` is NULL for all of `operand`.
static Node *add_copy(Graph *graph, Node *operand, Node *subscript) {
    // The caller may put the result's node in the place of the one that it gave.
    Node *kept = arena_copy(graph->arena, subscript ? subscript : operand, sizeof(Node));
    Stage *stage = helper_new(graph, &stage_copy, subscript ? operand : kept);
    stage->parameters = subscript ? kept : NULL;
    Result *values = add_values(graph, stage, kept->shape);
    result_follows(&graph->scope, values, 0, kept->shape->rank, kept, 0);
    values->reduction = kept->reduction;
    return result_node(&graph->scope, values);
}

Node *materialize(Graph *graph, Node *node) {
    return node->kind == NODE_RESULT ? node : add_copy(graph, node, NULL);
}

Node *materialize_subscript(Graph *graph, Node *subscript) {
    return add_copy(graph, subscript->in[0], subscript);
}

// Rows at given positions. The task's own data is its RowPlaces.

typedef struct {
    int64_t row, place; // in the input, and in `at`
} RowPlace;

typedef struct {
    int64_t count;
    RowPlace picks[]; // by row
} RowPlaces;

static Status plan_rows(Task *task) {
    task->host_bytes = size_add(sizeof(RowPlaces),
                                size_mul(shape_count(&task->stage->lookup->result->shape), sizeof(RowPlace)));
    return STATUS_OK;
}

static int compare_picks(const void *a, const void *b) {
    int64_t x = ((const RowPlace *)a)->row, y = ((const RowPlace *)b)->row;
    return (x > y) - (x < y);
}

static Status begin_rows(Task *task) {
    Stage *stage = task->stage;
    const Result *at = stage->lookup->result;
    int64_t rows = stage->shape.extent[0], width = shape_span(&stage->shape, 1, stage->shape.rank);
    TRY(pool_alloc(task->pool, ON_HOST, task->host_bytes, "the positions to take", &task->own));
    RowPlaces *picks = task->own;
    picks->count = 0;
    for (int64_t place = 0, count = shape_count(&at->shape); place < count; place++) {
        int64_t row;
        TRY(position_load(task->arena, *(const Site *)stage->parameters, at, place, rows, &row));
        if (row >= 0)
            picks->picks[picks->count++] = (RowPlace){row, place};
        for (int64_t i = 0; row < 0 && i < width; i++)
            result_set_missing(&stage->results[0], place * width + i);
    }
    qsort(picks->picks, (size_t)picks->count, sizeof(RowPlace), compare_picks);
    return STATUS_OK;
}

// The first pick at or after a row.
static int64_t first_pick(const RowPlaces *picks, int64_t row) {
    int64_t low = 0, high = picks->count;
    while (low < high) {
        int64_t middle = (low + high) / 2;
        if (picks->picks[middle].row < row)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool wants_rows(const Task *task, const Box *box) {
    return first_pick(task->own, box->origin[0]) <
           first_pick(task->own, box->origin[0] + box->shape.extent[0]);
}

static Status place_rows(Work *work, const char *tile, int64_t size, char *whole) {
    const RowPlaces *picks = work->task->own;
    const Shape *shape = &work->task->stage->shape;
    const void *fetched;
    int64_t to_stride[MAX_RANK], from_stride[MAX_RANK], top = work->box.origin[0];
    shape_strides(shape, size, to_stride);
    shape_strides(&work->box.shape, size, from_stride);
    TRY(work->ops->fetch(work, tile, work->count * size, &fetched));
    Box row = work->box;
    row.shape.extent[0] = 1;
    for (int64_t k = first_pick(picks, top), end = first_pick(picks, top + work->box.shape.extent[0]);
         k < end; k++) {
        row.origin[0] = picks->picks[k].place;
        copy_strided(&row.shape, size, whole + box_first_index(&row, shape) * size, to_stride,
                     (const char *)fetched + (picks->picks[k].row - top) * from_stride[0], from_stride);
    }
    return STATUS_OK;
}

static Status process_rows(Work *work) {
    return wants_rows(work->task, &work->box) ? place_both(work, place_rows) : STATUS_OK;
}

static const StageType stage_rows = {.op = "rows",
                                     .works_on_host = true,
                                     .plan = plan_rows,
                                     .begin = begin_rows,
                                     .wants = wants_rows,
                                     .process = process_rows};

Node *materialize_rows(Graph *graph, Node *table, Node *at, const Shape *shape, Site site) {
    Stage *stage = helper_new(graph, &stage_rows, table);
    stage->owner = site.owner;
    stage->lookup = at;
    stage->parameters = arena_copy(graph->arena, &site, sizeof site);
    Result *values = add_values(graph, stage, shape);
    values->may_be_missing = true;
    result_follows(&graph->scope, values, 0, at->shape->rank, at, 0);
    result_follows(&graph->scope, values, at->shape->rank, table->shape->rank - 1, table, 1);
    return result_node(&graph->scope, values);
}

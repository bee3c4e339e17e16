#include "stages/graph/rows.h"

#include "stages/expr/axes.h"
#include "stages/graph/materialize.h"
#include "stages/graph/operands.h"
#include "stages/graph/picks.h"

// The shape and lineage of `table`, with the axes of `at` in the place of `axis`.
static NodeAxis *replace_axis(Scope *scope, Node *table, int axis, Node *at, const Shape **replaced) {
    Shape *shape = NEW(scope->arena, Shape);
    NodeAxis *lineage = NEW_ARRAY(scope->arena, NodeAxis, table->shape->rank + at->shape->rank);
    for (int a = 0; a < table->shape->rank; a++)
        for (int k = 0; k < (a == axis ? at->shape->rank : 1); k++) {
            NodeAxis along = lineage[shape->rank] = a == axis ? (NodeAxis){at, k} : (NodeAxis){table, a};
            shape->extent[shape->rank++] = along.node->shape->extent[along.axis];
        }
    *replaced = shape;
    return lineage;
}

Status rows_gather(Graph *graph, Node *table, int axis, Node *at, Site site, Node **rows) {
    const Shape *shape;
    int at_rank = at->shape->rank;
    Take *take = NEW(graph->arena, Take);
    View *along = NEW(graph->arena, View);
    *take = (Take){{table->shape->rank}, axis, 1, replace_axis(&graph->scope, table, axis, at, &shape)};
    for (int a = 0; a < table->shape->rank; a++)
        take->table.axis[a] = (AxisMap){a == axis ? FIXED_AXIS : a < axis ? a : a + at_rank - 1, 0, 1};
    while (along->rank < at_rank)
        along->axis[along->rank] = (AxisMap){axis + along->rank, 0, 1}, along->rank++;
    if (shape->rank > at_rank)
        TRY(node_view(&graph->scope, at, shape, along, site, &at));
    *rows = node_take(&graph->scope, at, materialize(graph, table), take, site);
    return STATUS_OK;
}

Node *rows_fetch(Graph *graph, Node *table, Node *at, Site site) {
    const Shape *shape;
    replace_axis(&graph->scope, table, 0, at, &shape);
    return materialize_rows(graph, table, at, shape, site);
}

typedef struct {
    Graph *graph;
    Node *numbers;
    Table done; // by node, axis and picking
} Picker;

static Status pick(Picker *picker, Node *node, int axis, const Picking *picking, Node **picked);

static Node *numbers_of(const Picker *picker, const Picking *picking) {
    Node *numbers = picks_numbers(&picker->graph->scope, picking, picker->numbers->shape->extent[0],
                                  picker->numbers->site);
    numbers->lineage = axes_of(&picker->graph->scope, picker->numbers, 1);
    return numbers;
}

// Each of these sets what is its own in `copy`, which has its new shape and no operands. It sets *copy to
// NULL if it cannot.

static void pick_input(Picker *picker, const Node *node, int axis, Picking picking, Node **copy) {
    Picked picked = node->kind == NODE_PICKED ? *node->picked : (Picked){node->input, -1};
    const InputInfo *input = picked.input;
    int own = 0;
    while (input->view.axis[own].from != axis)
        own++;
    if (picked.axis < 0)
        picking_scale(&picking, input->view.axis[own].start, input->view.axis[own].step);
    if (own >= input->source->shape.rank || (picked.axis >= 0 && picked.axis != own) ||
        !picking_append(&picking, &picked.picking)) {
        *copy = NULL;
        return;
    }
    (*copy)->kind = NODE_PICKED;
    (*copy)->picked = arena_copy(picker->graph->arena, &(Picked){input, own, picking}, sizeof(Picked));
}

static Status pick_view(Picker *picker, Node *node, int axis, Picking picking, Node **copy) {
    Node *operand = node->in[0];
    View resolved, *view = arena_copy(picker->graph->arena, node->view, sizeof(View));
    TRY(node_resolve_view(&picker->graph->scope, node, &resolved));
    for (int a = 0; a < view->rank; a++) {
        int64_t extent = node->in[0]->shape->extent[a];
        if (resolved.axis[a].from != axis || extent == 1) {
            view->axis[a] = view->axis[a].from == axis ? (AxisMap){axis, 0, 1} : view->axis[a];
        } else if (extent != node->shape->extent[axis] && min64(extent, node->shape->extent[axis]) < 0) {
            *copy = NULL; // only the data decides how the two line up
            return STATUS_OK;
        } else {
            picking_scale(&picking, resolved.axis[a].start, resolved.axis[a].step);
            TRY(pick(picker, operand, a, &picking, &operand));
            view->axis[a] = (AxisMap){axis, 0, 1};
        }
        (*copy)->sliced &= ~((uint32_t)(view->axis[a].from == axis) << a);
    }
    (*copy)->view = view;
    node_attach(*copy, 0, operand);
    return STATUS_OK;
}

static Status pick_operands(Picker *picker, const Node *node, int axis, const Picking *picking, Node *copy) {
    for (int k = 0; k < COUNT_OF(node->in) && node->in[k]; k++) {
        Node *operand = node->in[k];
        if (operand->shape->rank && (node->kind != NODE_TAKE || k == 0))
            TRY(pick(picker, operand, axis, picking, &operand));
        node_attach(copy, k, operand);
    }
    return STATUS_OK;
}

static bool take_follows(const Node *node, int axis) {
    bool follows = false;
    for (int a = 0; a < node->take->table.rank; a++)
        follows |= node->take->table.axis[a].from == axis;
    return follows;
}

// Whether each row of a stream comes from the same row of its stage's operands alone.
static bool keeps_rows_apart(const Stage *stage) {
    return stage->groups.has_blocks ? stage->groups.block[0] == 1 : !stage_reduces(stage, 0);
}

// A twin of the stage works on the kept rows. It is computed only where it is used.
static Status pick_stream(Picker *picker, const Node *node, const Picking *picking, Node **copy) {
    Graph *graph = picker->graph;
    Stage *twin = arena_copy(graph->arena, node->result->stage, sizeof(Stage));
    int64_t n_rows = shape_span(&twin->shape, 0, 1), length = (*copy)->shape->extent[0];
    for (int k = 0; k < twin->n_operands + (twin->where != NULL); k++) {
        Node **operand = k < twin->n_operands ? &twin->operands[k] : &twin->where;
        TRY(pick(picker, *operand, 0, picking, operand));
        operand_prepare(graph, *operand);
    }
    twin->shape.extent[0] = twin->groups.shape.extent[0] = length;
    twin->cuts.flow.widest =
        size_mul(twin->cuts.flow.widest / max64(1, n_rows), shape_span(&twin->shape, 0, 1));
    EACH_RESULT (result, twin) {
        result->stage = twin;
        if (result->storage != RESULT_STREAMED || result->output == OUTPUT_NONE)
            continue;
        result->shape.extent[0] = length;
        result->lineage = (NodeAxis *)(*copy)->lineage;
        result->scales = NULL;
        result_stream(&graph->scope, result);
    }
    *copy = twin->results[node->result - node->result->stage->results].node;
    return STATUS_OK;
}

static Status pick_from_memory(Picker *picker, Node *node, int axis, const Picking *picking, Node **picked) {
    Graph *graph = picker->graph;
    Node *at = numbers_of(picker, picking);
    operand_prepare(graph, node);
    if (axis > 0 || node->kind == NODE_RESULT)
        return rows_gather(graph, node, axis, at, at->site, picked);
    *picked = rows_fetch(graph, node, materialize(graph, at), at->site);
    return STATUS_OK;
}

// Kept out of the recursion, so that its frames stay small.
__attribute__((noinline)) static Node *blank_copy(Picker *picker, Node *node, int axis) {
    Scope *scope = &picker->graph->scope;
    const Shape *shape;
    NodeAxis *lineage = replace_axis(scope, node, axis, picker->numbers, &shape);
    Node *copy = arena_copy(scope->arena, node, sizeof *node);
    memset((void *)copy->in, 0, sizeof copy->in);
    copy->shape = shape;
    copy->lineage = lineage;
    copy->axis_names = NULL;
    copy->reduction = (Reduction){0};
    copy->flow = (Flow){0};
    copy->is_prepared = false;
    return copy;
}

static Status pick(Picker *picker, Node *node, int axis, const Picking *picking, Node **picked) {
    struct {
        Node *node;
        int64_t axis;
        Picking picking;
    } key = {node, axis, *picking};
    *picked = table_get(&picker->done, &key, sizeof key);
    if (*picked)
        return STATUS_OK;
    Node *copy = blank_copy(picker, node, axis);
    if (node->kind == NODE_INPUT || node->kind == NODE_PICKED)
        pick_input(picker, node, axis, *picking, &copy);
    else if (node->kind == NODE_INDEX)
        copy = numbers_of(picker, picking);
    else if (node->kind == NODE_VIEW)
        TRY(pick_view(picker, node, axis, *picking, &copy));
    else if (node->kind == NODE_STREAM && axis == 0 && keeps_rows_apart(node->result->stage))
        TRY(pick_stream(picker, node, picking, &copy));
    else if (node->kind >= NODE_MAP || (node->kind == NODE_SHIFT && node->shift.axis != axis) ||
             (node->kind == NODE_TAKE && !take_follows(node, axis)))
        TRY(pick_operands(picker, node, axis, picking, copy));
    else
        copy = NULL;
    if (!copy)
        TRY(pick_from_memory(picker, node, axis, picking, &copy));
    table_put(picker->graph->arena, &picker->done, &key, sizeof key, *picked = copy);
    return STATUS_OK;
}

Status rows_pick(Graph *graph, Node *table, int axis, Node *numbers, Node **rows) {
    return pick(&(Picker){graph, numbers}, table, axis, &numbers->picked->picking, rows);
}

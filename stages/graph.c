#include "stages/graph.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct {
    Node *input;
    Stage *stage;
} Named;

static void add_name(Graph *graph, const char *name, Named named) {
    table_put(graph->arena, &graph->names, name, strlen(name),
              arena_copy(graph->arena, &named, sizeof named));
}

// In place, so that every expression which already uses the input sees the change.
static Status hold_input(Graph *graph, Node *input) {
    Node *held = arena_copy(graph->arena, input, sizeof *input);
    TRY(graph_hold(graph, &held));
    *input = *held;
    return STATUS_OK;
}

Status graph_add_input(Graph *graph, const InputInfo *input, const Value *name) {
    Site site = {arena_format(graph->arena, "input \"%s\": ", input->name), name, 0};
    Node *node = node_new(graph, NODE_INPUT, input->type, &input->shape, site);
    node->input = input;
    node->units = input->units;
    add_name(graph, input->name, (Named){.input = node});
    return input->is_attribute ? hold_input(graph, node) : STATUS_OK;
}

static Status no_such_member(Stage *stage, const char *member, Site site) {
    if (stage_result(stage, member))
        return FAIL_IN(
            STATUS_CONFIG, site,
            "%s.%s is streamed to the file by `save`, so later stages cannot use it; use %s itself",
            stage->name, member, stage->name);
    Phrase all = phrase("%s", "");
    Suggestion nearest = {.word = member};
    for (const Result *result = stage->results; result < stage->results + stage->n_results; result++)
        if (!result->is_saved) {
            suggestion_offer(&nearest, result->name);
            all = phrase("%s%s%s", all.text, *all.text ? ", " : "; it has ", result->name);
        }
    return FAIL_IN(STATUS_CONFIG, site, "stage \"%s\" has no result \"%s\"%s", stage->name, member,
                   nearest.best ? suggestion_hint(&nearest).text : all.text);
}

Status graph_look_up(Graph *graph, const char *name, const char *member, Site site, Node **node) {
    const Named *named = table_get(&graph->names, name, strlen(name));
    if (!named)
        return FAIL_IN(STATUS_CONFIG, site, "unknown name \"%s\"", name);
    if (named->input && member)
        return FAIL_IN(
            STATUS_CONFIG, site,
            "\"%s\" is an input, so it has no \".%s\"; for a member of a table, add an input with `field`",
            name, member);
    if (!member) {
        *node = named->input ? named->input : named->stage->value;
        return *node
                   ? STATUS_OK
                   : FAIL_IN(STATUS_CONFIG, site,
                             "\"%s\" has an axis, so its bare name is ambiguous; write %s.count", name, name);
    }
    Result *result = stage_result(named->stage, member);
    if (!result || result->is_saved)
        return no_such_member(named->stage, member, site);
    *node = result_node(graph, result);
    return STATUS_OK;
}

static Status bind_axes(Stage *stage) {
    const Value *axes = value_get(stage->options, "axis");
    int rank = stage->shape.rank;
    stage->has_axis = axes != NULL;
    stage->axis_count = axes ? value_count(axes) : rank;
    uint64_t chosen = 0;
    for (int k = 0; k < value_count(axes); k++) {
        const Value *axis = value_item(axes, k);
        if (axis->number.i < -rank || axis->number.i >= rank)
            return FAIL_AT(STATUS_INPUT, axis->at, "%saxis %" PRId64 " is out of range for shape %s",
                           stage->owner, axis->number.i, shape_text(&stage->shape).text);
        chosen |= (uint64_t)1 << (axis->number.i + (axis->number.i < 0 ? rank : 0));
    }
    if (!axes || !chosen)
        return STATUS_OK;
    stage->axis_first = __builtin_ctzll(chosen);
    if (stage->axis_count > rank || chosen >> stage->axis_first != ((uint64_t)1 << stage->axis_count) - 1)
        return FAIL_AT(STATUS_CONFIG, axes->at, "%sthe axes must be adjacent, and each named once",
                       stage->owner);
    return STATUS_OK;
}

static Status bind_stage(Graph *graph, Stage *stage) {
    stage->n_operands = stage->n_inputs;
    stage->shape = *stage->operands[0]->shape;
    TRY(bind_axes(stage));
    TRY(stage->type->bind(graph, stage));
    PUSH(graph->arena, graph->stages, stage);
    return STATUS_OK;
}

Status graph_add_stage(Graph *graph, const char *name, const Value *options) {
    const Value *inputs = value_get(options, "input");
    Stage *stage = NEW(graph->arena, Stage);
    stage->type = stage_type_named(value_get(options, "op")->text);
    stage->name = name;
    stage->owner = arena_format(graph->arena, "stage \"%s\": ", name);
    stage->options = options;
    stage->site = (Site){stage->owner, value_item(inputs, 0), 0};
    stage->n_inputs = value_count(inputs);
    for (int k = 0; k < stage->n_inputs; k++)
        TRY(node_from_text(graph, stage->owner, value_item(inputs, k), &stage->operands[k]));
    Reduction ignored;
    TRY(node_broadcast_together(graph, stage->operands, stage->n_inputs, stage->site, &ignored));
    TRY(bind_stage(graph, stage));
    add_name(graph, name, (Named){.stage = stage});
    return STATUS_OK;
}

Status graph_add_helper(Graph *graph, const StageType *type, Node **node) {
    Stage *stage = NEW(graph->arena, Stage);
    Site site = (*node)->site;
    stage->type = type;
    stage->name = arena_format(graph->arena, "%s of %.60s", type->op, site.value->text);
    stage->owner = site.owner;
    stage->site = site;
    stage->is_helper = true;
    stage->operands[stage->n_inputs++] = *node;
    TRY(bind_stage(graph, stage));
    *node = stage->value;
    return STATUS_OK;
}

Status graph_hold(Graph *graph, Node **node) {
    return (*node)->kind == NODE_RESULT ? STATUS_OK : graph_add_helper(graph, &stage_hold, node);
}

bool graph_can_hold(const Graph *graph, const Node *node) {
    return size_mul(shape_count(node->shape), type_size(node->type) + 1) <= graph->hold_limit_bytes;
}

static Status hold_below(Graph *graph, Node *node, int64_t most_elements, int walk) {
    if (!node->may_read || node->visit == walk)
        return STATUS_OK;
    node->visit = walk;
    if (node->kind == NODE_INPUT)
        return shape_count(node->shape) <= most_elements && graph_can_hold(graph, node)
                   ? hold_input(graph, node)
                   : STATUS_OK;
    node->may_read = false;
    for (int k = 0; k < COUNT_OF(node->in) && node->in[k]; k++) {
        TRY(hold_below(graph, node->in[k], most_elements, walk));
        node->may_read |= node->in[k]->may_read;
    }
    return STATUS_OK;
}

Status graph_hold_small_inputs(Graph *graph, Node *node) {
    return hold_below(graph, node, shape_count(node->shape), graph_begin_walk(graph));
}

void graph_close(Graph *graph) {
    EACH (stage, graph->stages)
        for (int k = 0; k < (*stage)->n_results; k++)
            free((*stage)->results[k].data);
}

int64_t graph_join_sizes(Graph *graph, int64_t a, int64_t b) {
    PUSH(graph->arena, graph->sizes, (OpenSize){-1, {a, b}});
    return -graph->sizes.count;
}

int64_t graph_new_size(Graph *graph) {
    return graph_join_sizes(graph, 0, 0);
}

// A joined size comes after its two parts, so one pass settles all that can be.
void graph_decide_size(Graph *graph, int64_t extent, int64_t value) {
    OpenSize *sizes = graph->sizes.items;
    sizes[-1 - extent].value = value;
    EACH (size, graph->sizes) {
        if (!size->joined[0])
            continue;
        int64_t a = sizes[-1 - size->joined[0]].value, b = sizes[-1 - size->joined[1]].value;
        size->value = a < 0 || b < 0 ? -1 : a == 1 ? b : a;
    }
}

Shape graph_shape(const Graph *graph, const Shape *shape) {
    Shape settled = *shape;
    for (int a = 0; a < shape->rank; a++)
        if (shape->extent[a] < 0 && graph->sizes.items[-1 - shape->extent[a]].value >= 0)
            settled.extent[a] = graph->sizes.items[-1 - shape->extent[a]].value;
    return settled;
}

void graph_settle_shapes(const Graph *graph, Stage *stage) {
    stage->shape = graph_shape(graph, &stage->shape);
    for (int k = 0; k < stage->n_results; k++)
        stage->results[k].shape = graph_shape(graph, &stage->results[k].shape);
}

#include "stages/graph/groups.h"

#include "stages/expr/axes.h"
#include "stages/graph/keys.h"
#include "stages/graph/materialize.h"
#include "stages/graph/operands.h"

// The ids of `inner` within those of `outer`, which is NULL at first. Each outer id stands for as many as the
// axes [first, end) of the results have.
static Status nest_ids(Graph *graph, const Stage *stage, Node *inner, int first, int end, Node **outer) {
    Scope *scope = &graph->scope;
    Shape sizes = {0};
    for (int a = first; a < end; a++)
        sizes.extent[sizes.rank++] = stage->groups.shape.extent[a];
    if (!*outer && inner->type == TYPE_I32) {
        *outer = inner;
        return STATUS_OK;
    }
    Node *operands[] = {*outer ? *outer : node_literal(scope, scalar_int(0), inner->site), inner,
                        node_size(scope, &sizes, inner->site)};
    *outer = node_new(scope, NODE_MAP, TYPE_I32, inner->shape, inner->site);
    (*outer)->op = MAP_NEST;
    for (int k = 0; k < COUNT_OF(operands); k++) {
        TRY(node_broadcast_to(scope, &operands[k], inner->shape, inner->site));
        node_attach(*outer, k, operands[k]);
    }
    return STATUS_OK;
}

static Status bind_keys(Graph *graph, Stage *stage, const Value *by) {
    Groups *groups = &stage->groups;
    Shape *shape = &groups->shape;
    int count = value_count(by);
    if (count > MAX_KEYS)
        return FAIL_AT(STATUS_CONFIG, by->at, "%s\"by\" has %d keys, and the limit is %d", stage->owner,
                       count, MAX_KEYS);
    if (shape->rank + count > MAX_RANK)
        return FAIL_AT(STATUS_INPUT, by->at, "%sthe result would have more than %d axes", stage->owner,
                       MAX_RANK);
    groups->first = stage->axis_first;
    groups->count = count;
    memmove(shape->extent + groups->first + count, shape->extent + groups->first,
            (size_t)(shape->rank - groups->first) * sizeof *shape->extent);
    shape->rank += count;
    for (int k = 0; k < count; k++) {
        GroupKey key;
        int axis = groups->first + k;
        TRY(key_bind(graph, stage, value_item(by, k), &key));
        groups->scales[k] = key.scale;
        groups->has_periods |= key.is_period;
        shape->extent[axis] = key.extent;
        TRY(nest_ids(graph, stage, key.ids, axis, axis + 1, &groups->ids));
    }
    return STATUS_OK;
}

// Several lengths go with the axes in the order in which `axis` lists them.
static Status bind_blocks(Graph *graph, Stage *stage, const Value *block) {
    Groups *groups = &stage->groups;
    const Value *axes = value_get(stage->options, "axis");
    int rank = stage->shape.rank;
    if (block->kind == VALUE_LIST && value_count(block) != stage->axis_count)
        return FAIL_AT(axes ? STATUS_CONFIG : STATUS_INPUT, block->at,
                       "%s\"block\" has %d lengths for %d axes", stage->owner, value_count(block),
                       stage->axis_count);
    groups->has_blocks = true;
    groups->shape = stage->shape;
    groups->first = stage->axis_first;
    groups->count = stage->axes ? 32 - __builtin_clz(stage->axes) - groups->first : 0;
    for (int a = 0; a < rank; a++)
        groups->block[a] = 1;
    for (int k = 0; k < (int)max64(stage->axis_count, 1); k++) {
        const Value *length = value_item(block, k);
        if (length->number.i < 1)
            return FAIL_AT(STATUS_CONFIG, length->at, "%sa block's length must be 1 or more, not %s",
                           stage->owner, length->text);
        if (!stage->axis_count)
            break;
        int64_t a = axes ? stage->listed_axes[k] : k, extent = stage->shape.extent[a];
        groups->block[a] = extent < 0 ? length->number.i : min64(length->number.i, max64(extent, 1));
        groups->shape.extent[a] = scope_count_blocks(&graph->scope, extent, groups->block[a]);
    }
    return STATUS_OK;
}

Status groups_bind(Graph *graph, Stage *stage) {
    const Value *by = value_get(stage->options, "by"), *block = value_get(stage->options, "block");
    stage->groups.shape = stage_kept_shape(stage);
    return by ? bind_keys(graph, stage, by) : block ? bind_blocks(graph, stage, block) : STATUS_OK;
}

static Status block_ids(Graph *graph, const Stage *stage, Node **ids) {
    Scope *scope = &graph->scope;
    *ids = NULL;
    for (int a = 0, previous = 0; a < stage->shape.rank; a++) {
        if (!stage_reduces(stage, a))
            continue;
        Node *operands[] = {node_index(scope, stage->operands[0], a, stage->site),
                            node_literal(scope, scalar_int(stage->groups.block[a]), stage->site)},
             *number;
        TRY(node_call(scope, "//", 2, operands, stage->site, &number));
        TRY(node_broadcast_to(scope, &number, stage->operands[0]->shape, stage->site));
        TRY(nest_ids(graph, stage, number, *ids ? previous + 1 : a, a + 1, ids));
        previous = a;
    }
    return STATUS_OK;
}

Status groups_use_ids(Graph *graph, Stage *stage) {
    Groups *groups = &stage->groups;
    if (groups->has_blocks)
        TRY(block_ids(graph, stage, &groups->ids));
    if (!groups->ids)
        return STATUS_OK;
    groups->by_position = (node_varying_axes(groups->ids) & ~stage->axes) == 0;
    operand_prepare(graph, groups->ids);
    stage->cuts.flow = flow_join(stage->cuts.flow, groups->ids->flow);
    return STATUS_OK;
}

Node *groups_membership(Graph *graph, const Stage *stage) {
    Node *operands[] = {stage->groups.ids, node_literal(&graph->scope, scalar_int(0), stage->site)},
         *test = NULL;
    Status status = node_call(&graph->scope, ">=", 2, operands, stage->site, &test);
    assert(status == STATUS_OK); // a literal broadcasts to anything
    (void)status;
    return test;
}

Result *groups_add_result(Graph *graph, Stage *stage, const char *name, ElemType type, const Shape *own) {
    const Groups *groups = &stage->groups;
    Shape shape = groups->shape;
    for (int a = 0; a < own->rank; a++)
        shape.extent[shape.rank++] = own->extent[a];
    Result *result = stage_add_result(stage, name, type, &shape);
    result->own_rank = own->rank;
    result->scales = NEW_ARRAY(graph->arena, const Result *, shape.rank);
    for (int k = 0; !groups->has_blocks && k < groups->count; k++)
        result->scales[groups->first + k] = groups->scales[k];
    for (int a = 0; a < stage->shape.rank; a++)
        if (!stage_reduces(stage, a))
            result_follows(&graph->scope, result, stage_result_axis(stage, a), 1, stage->operands[0], a);
    if (shape.rank && !groups->count && !own->rank)
        result->reduction = (Reduction){stage->shape.rank, stage->axes};
    return result;
}

static bool is_taken(Scope *scope, Stage *stage, int key, const char *name) {
    bool taken = stage_result(stage, name) != NULL;
    for (int a = 0; a < stage->shape.rank; a++) {
        const char *kept = stage_reduces(stage, a) ? NULL : axis_name(scope, stage->operands[0], a);
        taken |= kept && strcmp(kept, name) == 0;
    }
    for (int k = 0; k < key; k++)
        taken |= strcmp(stage->groups.scales[k]->axis_name, name) == 0;
    return taken;
}

void groups_add_keys(Graph *graph, Stage *stage) {
    const Groups *groups = &stage->groups;
    for (int k = 0; !groups->has_blocks && k < groups->count; k++) {
        Result *scale = groups->scales[k];
        const char *name =
            groups->count == 1 ? scale->name : arena_format(graph->arena, "%s_%d", scale->name, k);
        Result *result = stage_add_result(stage, name, scale->type, &scale->shape);
        result->storage = RESULT_BORROWED;
        result->lender = scale;
        result->units = scale->units;
        result->is_positions = true;
        result->is_unwritten = stage->results[0].is_unwritten;
        result->scales = NEW(graph->arena, const Result *);
        result->scales[0] = scale->spacing == NO_EDGES ? scale : NULL;
        scale->scales = result->scales;
    }
    for (int k = 0; !groups->has_blocks && k < groups->count; k++)
        while (is_taken(&graph->scope, stage, k, groups->scales[k]->axis_name))
            groups->scales[k]->axis_name = arena_format(graph->arena, "%s_", groups->scales[k]->axis_name);
}

Status groups_ungroup(Graph *graph, Result *result, Site site, Node **node) {
    Scope *scope = &graph->scope;
    const Stage *stage = result->stage;
    const Groups *groups = &stage->groups;
    const Shape *shape = stage->operands[0]->shape;
    if (!result->scales || result->storage == RESULT_BORROWED || result->own_rank)
        return FAIL_IN(STATUS_CONFIG, site,
                       "ungroup takes a result of a reduction with one value for each lane and group, and "
                       "%s.%s is not one",
                       stage->name, result->name);
    *node = result_node(scope, result);
    if (!groups->count)
        return node_broadcast_along(scope, node, stage->operands[0], ~stage->axes, site);
    Take *take = NEW(graph->arena, Take);
    *take = (Take){
        {groups->shape.rank}, groups->first, groups->count, NEW_ARRAY(graph->arena, NodeAxis, shape->rank)};
    for (int a = 0; a < groups->shape.rank; a++)
        take->table.axis[a] = (AxisMap){FIXED_AXIS, 0, 1};
    for (int a = 0; a < shape->rank; a++) {
        take->lineage[a] = (NodeAxis){stage->operands[0], a};
        if (!stage_reduces(stage, a))
            take->table.axis[stage_result_axis(stage, a)].from = a;
    }
    Node *ids = groups->ids;
    if (!ids)
        TRY(block_ids(graph, stage, &ids));
    *node = node_take(scope, ids, materialize(graph, *node), take, site);
    return STATUS_OK;
}

Phrase groups_blame(const Graph *graph, const Stage *stage) {
    const Value *by = value_get(stage->options, "by");
    Shape shape = scope_shape(&graph->scope, &stage->groups.shape);
    const int64_t *extent = shape.extent + stage->groups.first;
    int most = 0;
    for (int k = 1; by && k < stage->groups.count; k++)
        most = extent[k] > extent[most] ? k : most;
    if (!by || extent[most] < 2)
        return phrase("; stage \"%.60s\" has the largest results", stage->name);
    const Value *key = value_item(by, most);
    return phrase("; the key \"%.60s\" of stage \"%.60s\" makes %s groups; %s",
                  (key->kind == VALUE_MAP ? value_get(key, "value") : key)->text, stage->name,
                  count_text(extent[most]).text,
                  stage->groups.scales[most]->spacing == NO_EDGES ? "to group by ranges, give it `bins`"
                                                                  : "give it fewer `bins`");
}

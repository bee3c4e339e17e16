#include "stages/graph/graph.h"

#include <stdlib.h>

#include "stages/expr/axes.h"
#include "stages/graph/coordinates.h"
#include "stages/graph/format.h"
#include "stages/graph/groups.h"
#include "stages/graph/lineage.h"
#include "stages/graph/materialize.h"
#include "stages/graph/operands.h"
#include "stages/graph/tables.h"

typedef struct {
    Node *input;
    Stage *stage;
} Named;

static void add_name(Graph *graph, const char *name, Named named) {
    table_put(graph->arena, &graph->names, name, strlen(name),
              arena_copy(graph->arena, &named, sizeof named));
}

static Status add_table(Graph *graph, const InputInfo *table, const Value *name) {
    tables_add(graph, table->name, &table->members, NULL);
    EACH (member, table->members)
        if (member->input)
            TRY(graph_add_input(graph, member->input, name));
    return STATUS_OK;
}

Status graph_add_input(Graph *graph, const InputInfo *input, const Value *name) {
    if (input->members.label)
        return add_table(graph, input, name);
    Site site = {arena_format(graph->arena, "input \"%s\": ", input->name), name, 0};
    Node *node = node_input(&graph->scope, input, site);
    add_name(graph, input->name, (Named){.input = input->is_attribute ? materialize(graph, node) : node});
    return STATUS_OK;
}

static void offer_axes(Scope *scope, Node *node, Suggestion *nearest, Phrase *all) {
    for (int a = 0; a < node->shape->rank; a++)
        if (axis_name(scope, node, a)) {
            suggestion_offer(nearest, axis_name(scope, node, a));
            *all = phrase("%s%s%s", all->text, *all->text ? ", " : "; it has ", axis_name(scope, node, a));
        }
}

static Status no_such_coordinate(Scope *scope, Node *input, const char *name, const char *member, Site site) {
    Phrase all = phrase("%s", "");
    Suggestion nearest = {.word = member};
    offer_axes(scope, input, &nearest, &all);
    if (nearest.best && strcmp(nearest.best, member) == 0)
        return FAIL_IN(STATUS_CONFIG, site,
                       "several axes of input \"%s\" are called \"%s\"; rename them with `dims`", name,
                       member);
    return FAIL_IN(STATUS_CONFIG, site, "input \"%s\" has no coordinate \"%s\"%s", name, member,
                   nearest.best ? suggestion_hint(&nearest).text
                   : *all.text  ? all.text
                                : ": its axes have no names");
}

// What a stage's coordinates are those of.
static Node *labelled_node(Scope *scope, Stage *stage) {
    return stage->value ? stage->value : result_node(scope, &stage->results[0]);
}

static Status no_such_member(Scope *scope, Stage *stage, const char *member, Site site) {
    const Result *saved = stage_result(stage, member);
    if (saved) // only a result of the stage's own shape is what its name stands for
        return FAIL_IN(STATUS_CONFIG, site,
                       "%s.%s is streamed to the file by `save`, so later stages cannot use it%s",
                       stage->name, member,
                       saved->storage == RESULT_STREAMED ? phrase("; use %.100s itself", stage->name).text
                                                         : "; a second job can read it from the result file");
    Phrase all = phrase("%s", "");
    Suggestion nearest = {.word = member};
    EACH_RESULT (result, stage)
        if (!result->is_file_only) {
            suggestion_offer(&nearest, result->name);
            all = phrase("%s%s%s", all.text, *all.text ? ", " : "; it has ", result->name);
        }
    offer_axes(scope, labelled_node(scope, stage), &nearest, &all);
    return FAIL_IN(STATUS_CONFIG, site, "stage \"%s\" has no result \"%s\"%s", stage->name, member,
                   nearest.best ? suggestion_hint(&nearest).text : all.text);
}

static Status look_up(Scope *scope, const char *name, const char *member, Site site, Node **node) {
    Graph *graph = (Graph *)scope;
    TRY(tables_resolve(graph, &name, &member, site));
    const Named *named = table_get(&graph->names, name, strlen(name));
    if (!named && !member && strcmp(name, "pi") == 0) {
        *node = node_literal(scope, scalar_real(M_PI), site);
        return STATUS_OK;
    }
    if (!named)
        return FAIL_IN(STATUS_CONFIG, site, "unknown name \"%s\"", name);
    if (!member) {
        *node = named->input ? named->input : named->stage->value;
        return *node ? STATUS_OK
                     : FAIL_IN(STATUS_CONFIG, site,
                               "\"%s\" has lanes or groups, so its bare name is ambiguous; write %s.count",
                               name, name);
    }
    Result *result = named->input ? NULL : stage_result(named->stage, member);
    *node = result && !result->is_file_only ? result_node(scope, result) : NULL;
    if (!result)
        TRY(coordinate_named(graph, named->input ? named->input : labelled_node(scope, named->stage), member,
                             site, node));
    return *node          ? STATUS_OK
           : named->input ? no_such_coordinate(scope, named->input, name, member, site)
                          : no_such_member(scope, named->stage, member, site);
}

static Status ungroup(Scope *scope, const char *name, const char *member, Site site, Node **node) {
    const Named *named = table_get(&((Graph *)scope)->names, name, strlen(name));
    TRY(look_up(scope, name, member, site, node));
    if (!named || named->input || !named->stage->n_results || (member && !stage_result(named->stage, member)))
        return FAIL_IN(STATUS_CONFIG, site, "ungroup takes a reduction, and \"%s%s%s\" is not one", name,
                       member ? "." : "", member ? member : "");
    return groups_ungroup(
        (Graph *)scope, member ? stage_result(named->stage, member) : &named->stage->results[0], site, node);
}

static Status bind_axes(Scope *scope, Stage *stage) {
    const Value *axes = value_get(stage->options, "axis");
    stage->has_axis = axes != NULL;
    stage_use_all_axes(stage);
    if (!axes)
        return STATUS_OK;
    stage->axes = 0;
    for (int k = 0; k < value_count(axes); k++) {
        const Value *axis = value_item(axes, k);
        int number;
        if (axis_find(scope, stage->operands[0], option_axis_name(axis), axis->number.i, &number) !=
            STATUS_OK)
            return FAIL_AT(STATUS_INPUT, axis->at, "%s%s", stage->owner, failure_text());
        stage->axes |= (uint32_t)1 << number;
        stage->listed_axes[k % MAX_RANK] = (int8_t)number;
    }
    stage->axis_first = __builtin_ctz(stage->axes);
    stage->axis_count = __builtin_popcount(stage->axes);
    return stage->axis_count == value_count(axes)
               ? STATUS_OK
               : FAIL_AT(STATUS_CONFIG, axes->at, "%seach axis must be named once", stage->owner);
}

void graph_open(Graph *graph, Arena *arena, int64_t memory_bytes, Notes *notes) {
    *graph = (Graph){.scope = {arena, look_up, ungroup, lineage_find_axis, lineage_name_axes,
                               coordinate_of_sources, coordinates_compare, notes},
                     .arena = arena,
                     .memory_bytes = memory_bytes,
                     .notes = notes};
}

// An input that is made only of coordinates takes the shape of its weights.
static Status bind_inputs(Graph *graph, Stage *stage, const Value *inputs) {
    const Value *weights = value_get(stage->options, "weights");
    Node *weighed = NULL;
    int rank = 0;
    bool has_coordinates = false, has_others = false;
    stage->n_inputs = stage->n_operands = value_count(inputs);
    for (int k = 0; k < stage->n_inputs; k++) {
        TRY(node_from_text(&graph->scope, stage->owner, value_item(inputs, k), &stage->operands[k]));
        const Node *input = stage->operands[k];
        has_coordinates |= input->reduction.home != NULL;
        has_others |= !input->reduction.home && input->shape->rank;
        rank = (int)max64(rank, input->shape->rank);
    }
    if (weights && has_coordinates && !has_others)
        TRY(node_from_text(&graph->scope, stage->owner, weights, &weighed));
    if (weighed && (weighed->reduction.home || weighed->shape->rank >= rank))
        stage->operands[stage->n_operands++] = weighed;
    Reduction ignored;
    TRY(node_broadcast_together(&graph->scope, stage->operands, stage->n_operands, stage->site, &ignored));
    stage->shape = *stage->operands[0]->shape;
    return STATUS_OK;
}

// Its inputs must be bound.
static Status bind_stage(Graph *graph, Stage *stage) {
    TRY(bind_axes(&graph->scope, stage));
    TRY(stage->type->bind(graph, stage));
    TRY(format_bind(graph, stage));
    groups_add_keys(graph, stage);
    EACH_RESULT (result, stage)
        stage->cuts.needs_slabs |= result_has_sink(result);
    PUSH(graph->arena, graph->stages, stage);
    return STATUS_OK;
}

// Later stages see it as a table too.
static Status add_members(Graph *graph, const Stage *pattern, TableColumns columns) {
    Members *members = NEW(graph->arena, Members);
    Stage *first = NULL, *last = NULL;
    members->label = arena_format(graph->arena, "a %s of one", pattern->type->op);
    EACH (column, columns) {
        Stage *stage = arena_copy(graph->arena, pattern, sizeof *pattern);
        stage->first_member = first;
        stage->n_inputs = stage->n_operands = 1;
        stage->operands[0] = column->node;
        stage->shape = *column->node->shape;
        TRY(bind_stage(graph, stage));
        tables_name_results(graph, stage, column, columns);
        last = *(last ? &last->next_member : &first) = stage;
        PUSH(graph->arena, *members, (Member){column->name});
        add_name(graph, arena_format(graph->arena, "%s.%s", stage->name, column->name),
                 (Named){.stage = stage});
    }
    add_name(graph, pattern->name, (Named){.stage = first});
    tables_add(graph, pattern->name, members, first);
    return STATUS_OK;
}

Status graph_add_stage(Graph *graph, const StageType *type, const char *name, const Value *options) {
    const Value *inputs = value_get(options, "input");
    Stage *stage = NEW(graph->arena, Stage);
    stage->type = type;
    stage->name = name;
    stage->owner = arena_format(graph->arena, "stage \"%s\": ", name);
    stage->options = options;
    stage->site = (Site){stage->owner, value_item(inputs, 0), 0};
    TableColumns columns = {0};
    if (type->takes_tables)
        TRY(tables_columns(graph, stage->site, &columns));
    if (columns.count)
        return add_members(graph, stage, columns);
    TRY(bind_inputs(graph, stage, inputs));
    TRY(bind_stage(graph, stage));
    add_name(graph, name, (Named){.stage = stage});
    return STATUS_OK;
}

void graph_close(Graph *graph) {
    EACH (stage, graph->stages)
        EACH_RESULT (result, *stage)
            free(result->storage == RESULT_HELD ? result->data : NULL);
}

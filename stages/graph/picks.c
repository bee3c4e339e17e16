#include "stages/graph/picks.h"

#include "stages/expr/axes.h"
#include "stages/graph/materialize.h"
#include "stages/graph/operands.h"
#include "stages/task/work.h"

Node *picks_numbers(Scope *scope, const Picking *picking, int64_t length, Site site) {
    static const SourceInfo source = {.label = "row numbers",
                                      .shape = {1, {INT64_MAX / 16}},
                                      .record_bytes = sizeof(int64_t),
                                      .chunk = {1},
                                      .is_row_numbers = true};
    static const InputInfo numbers = {.name = "row numbers",
                                      .source = &source,
                                      .type = TYPE_I64,
                                      .view = {1, {{0, 0, 1}}},
                                      .is_plain = true};
    return node_picked(scope, &(Picked){&numbers, 0, *picking}, &(Shape){1, {length}}, site);
}

// The first result of `stage` holds the picks.
static Node *numbers_of(Graph *graph, Stage *stage, bool is_list, int64_t length) {
    Picks *picks = NEW(graph->arena, Picks);
    *picks = (Picks){stage, &stage->results[0].data, &stage->results[0].shape, is_list};
    PUSH(graph->arena, graph->stages, stage);
    return picks_numbers(&graph->scope, &(Picking){1, {{picks, 0, 1}}}, length, stage->site);
}

static Status process_flags(Work *work) {
    const void *flags;
    TRY(work->ops->fetch(work, work->flags, work->count, &flags));
    picks_set_flags(work->task->stage->results[0].data, work->box.origin[0], work->count, flags);
    return STATUS_OK;
}

static Status finish_flags(Task *task) {
    const Result *blocks = &task->stage->results[0], *kept = &task->stage->results[1];
    scope_decide_size(&task->graph->scope, kept->shape.extent[0],
                      picks_count_flags(blocks->data, blocks->shape.extent[0]));
    return STATUS_OK;
}

static Status check_condition(Scope *scope, Node *table, Node *where, Site site) {
    const Shape *own = where->shape, *shape = table->shape;
    if (own->rank != 1 ||
        (own->extent[0] != shape->extent[0] && min64(own->extent[0], shape->extent[0]) >= 0))
        return FAIL_IN(STATUS_INPUT, site,
                       "take's `where` needs one value for each row of shape %s, and this has shape %s%s",
                       shape_text(shape).text, shape_text(own).text,
                       own->rank > 1 ? "; reduce each row first, as with {op: max, axis: ...}" : "");
    int along = where->reduction.home ? scope->find_axis(scope, where, 0, table) : -1;
    along = along < 0 ? axis_named(scope, table, axis_name(scope, where, 0)) : along;
    if (along < 0 && where->reduction.source_rank == shape->rank && !where->reduction.home)
        along = __builtin_ctz(~where->reduction.dropped);
    return along <= 0 ? STATUS_OK
                      : FAIL_IN(STATUS_INPUT, site,
                                "take keeps rows along the first of the axes %s, and this runs along axis %d",
                                axes_text(scope, table).text, along);
}

// The second result has no elements. It stands for the new axis, and its length.
static Status add_flags(Graph *graph, Node *table, Node *where, Node **rows) {
    static const StageType type = {.op = "rows", .process = process_flags, .finish = finish_flags};
    Scope *scope = &graph->scope;
    int64_t n_rows = table->shape->extent[0];
    Site site = where->site;
    TRY(node_broadcast_along(scope, &where, node_index(scope, table, 0, site), 1, site));
    operand_prepare(graph, where);
    Stage *stage = helper_new(graph, &type, where);
    stage->where = where;
    stage->aggregate = &aggregate_elements;
    stage->columns = COLUMN_FLAGS;
    stage_add_result(stage, "flags", TYPE_U64,
                     &(Shape){2, {scope_count_blocks(scope, n_rows, PICK_BLOCK_ROWS), PICK_BLOCK_WORDS}});
    Result *kept =
        stage_add_result(stage, "kept", TYPE_U8, &(Shape){2, {scope_new_size_within(scope, n_rows), 0}});
    kept->storage = RESULT_COMPACTED;
    kept->is_unwritten = true;
    *rows = numbers_of(graph, stage, false, kept->shape.extent[0]);
    (*rows)->lineage = axes_of(scope, result_node(scope, kept), 1);
    return STATUS_OK;
}

Status picks_where(Graph *graph, Node *table, Site site, Node **rows) {
    Scope *scope = &graph->scope;
    Node *where;
    TRY(node_from_text(scope, site.owner, site.value, &where));
    TRY(check_condition(scope, table, where, site));
    const char *key =
        arena_format(graph->arena, "%lld %s", (long long)table->shape->extent[0], site.value->text);
    *rows = table_get(&graph->conditions, key, strlen(key));
    if (!*rows) {
        where = arena_copy(graph->arena, where, sizeof *where);
        where->site = site;
        TRY(add_flags(graph, table, where, rows));
        table_put(graph->arena, &graph->conditions, key, strlen(key), *rows);
    }
    const NodeAxis *lineage = (*rows)->lineage;
    Picked picked = *(*rows)->picked;
    picked.among = (NodeAxis){table, 0};
    *rows = node_picked(scope, &picked, (*rows)->shape, site);
    (*rows)->lineage = lineage;
    return STATUS_OK;
}

static Status finish_list(Task *task) {
    const Stage *stage = task->stage;
    const Result *at = stage->lookup->result;
    int64_t *rows = stage->results[0].data, count = shape_count(&at->shape), nearby = 0,
            n_rows = scope_shape(&task->graph->scope, stage->parameters).extent[0];
    for (int64_t k = 0; k < count; k++)
        TRY(position_load(task->arena, stage->site, at, k, n_rows, &rows[k]));
    for (int64_t k = count - 1; k >= 0; k--)
        nearby = rows[k] < 0 ? nearby : rows[k];
    for (int64_t k = 0; k < count; k++)
        nearby = rows[k] = rows[k] < 0 ? nearby : rows[k];
    return STATUS_OK;
}

Node *picks_at(Graph *graph, Node *table, Node *at, Site site) {
    static const StageType type = {.op = "rows", .works_on_host = true, .finish = finish_list};
    Stage *stage = helper_new(graph, &type, node_literal(&graph->scope, scalar_int(0), site));
    stage->lookup = at;
    stage->parameters = table->shape;
    stage_add_result(stage, "rows", TYPE_I64, at->shape);
    Node *rows = numbers_of(graph, stage, true, at->shape->extent[0]);
    rows->lineage = axes_of(&graph->scope, at, 1);
    return rows;
}

// take: the rows of an array at given positions, or where a condition holds.
//
// They are picked from the inputs wherever they are needed, and never held. But positions may come in any
// order, so with `at` a small array is held and gathered from, and few or narrow rows are fetched once and
// held.
#include "stages/expr/axes.h"
#include "stages/graph/materialize.h"
#include "stages/graph/operands.h"
#include "stages/graph/picks.h"
#include "stages/graph/reduction.h"
#include "stages/graph/rows.h"

// A row of this size is worth a read of its own.
static const int64_t WIDE_ROW_BYTES = KIB;

static const Option options[] = {
    OPTION_OP,
    OPTION_INPUT,
    {"at", OPTION_EXPRESSION, "integer positions on the first axis; -1 gives a missing value"},
    {"where", OPTION_EXPRESSION, "instead: keep the rows where this 1-D condition is true", .excludes = "at"},
    {"save", OPTION_CHOICE, "`value` leaves out the indices, and `none` the rows too; later stages see both",
     .choices = "values|value|none"},
    OPTIONS_OF_FORMAT,
    {0},
};

static bool gathers(const Node *table, const Node *at) {
    return shape_is_decided(table->shape) && shape_count(table->shape) > 0 &&
           (table->kind == NODE_RESULT ||
            (shape_is_decided(at->shape) && table->shape->extent[0] <= shape_count(at->shape)));
}

// Whether the rows are wide, and both they and the array may be too large to hold.
static bool streams(const Graph *graph, const Node *table, const Node *at) {
    const Shape *shape = table->shape;
    int64_t row_bytes = size_mul(shape_span(shape, 1, shape->rank), type_size(table->type)),
            rows = shape_is_decided(at->shape) ? min64(shape_count(at->shape), shape->extent[0])
                                               : shape->extent[0];
    return at->shape->rank == 1 && table->may_read && row_bytes >= WIDE_ROW_BYTES &&
           rows > graph_spare_bytes(graph) / row_bytes;
}

static Status pick_rows_at(Graph *graph, Node *table, Node *at, Site site, Node **rows) {
    Scope *scope = &graph->scope;
    Node *is_row;
    TRY(rows_pick(graph, table, 0, picks_at(graph, table, at, site), rows));
    TRY(node_call(scope, ">=", 2, (Node *[]){at, node_literal(scope, scalar_int(0), site)}, site, &is_row));
    TRY(node_broadcast_along(scope, &is_row, *rows, 1, site));
    *rows = node_filter(scope, *rows, is_row);
    return STATUS_OK;
}

static Status take_at(Graph *graph, Stage *stage, Site site, Node **rows) {
    Node *table = stage->operands[0], *at;
    TRY(node_from_text(&graph->scope, stage->owner, site.value, &at));
    if (type_is_float(at->type))
        return FAIL_IN(STATUS_INPUT, site,
                       "`at` must be integers, not %s; for the position of a max, write its name with .index",
                       type_name(at->type));
    if (at->shape->rank + table->shape->rank - 1 > MAX_RANK)
        return FAIL_IN(STATUS_INPUT, site, "the result would have more than %d axes", MAX_RANK);
    bool picks = streams(graph, table, at);
    if (!picks)
        operand_prepare(graph, table);
    operand_prepare(graph, at);
    if (!picks && gathers(table, at))
        return rows_gather(graph, table, 0, at, site, rows);
    const Stage *first = stage->first_member; // the members of a table share their positions
    stage->parameters = at = first && first->parameters ? (Node *)first->parameters : materialize(graph, at);
    if (picks)
        return pick_rows_at(graph, table, at, site, rows);
    *rows = rows_fetch(graph, table, at, site);
    return STATUS_OK;
}

static Result *add_stream(Scope *scope, Stage *stage, const char *name, Node *node) {
    Result *result = stage_add_result(stage, name, node->type, node->shape);
    result_follows(scope, result, 0, node->shape->rank, node, 0);
    result->storage = RESULT_STREAMED;
    result->units = node->units;
    result->is_unwritten = save_leaves_out(stage, true) ||
                           (result > stage->results && option_has(stage->options, "save", "value"));
    result->node = node;
    return result;
}

static Status bind(Graph *graph, Stage *stage) {
    const Value *at = value_get(stage->options, "at"), *where = value_get(stage->options, "where");
    Site site = {stage->owner, at ? at : where, 0};
    Node *table = stage->operands[0], *numbers = NULL, *rows;
    if (!site.value)
        return FAIL_AT(STATUS_CONFIG, stage->options->at, "%stake needs the key \"at\" or \"where\"",
                       stage->owner);
    if (stage->shape.rank == 0)
        return FAIL_IN(STATUS_INPUT, stage->site, "take needs an array, and this is a single value");
    if (where)
        TRY(picks_where(graph, table, site, &numbers));
    TRY(where ? rows_pick(graph, table, 0, numbers, &rows) : take_at(graph, stage, site, &rows));
    add_stream(&graph->scope, stage, "values", rows);
    if (where)
        add_stream(&graph->scope, stage, "indices", numbers)->is_positions = true;
    stage->value = stage->operands[0] = rows;
    stage->shape = *rows->shape;
    stage_use_all_axes(stage);
    operand_prepare_all(graph, stage);
    return STATUS_OK;
}

const StageType stage_take = {
    .op = "take",
    .summary = "the rows that pass `where`, or those at given positions, such as a skyline's",
    .options = options,
    .most_inputs = 1,
    .takes_tables = true,
    .bind = bind,
};

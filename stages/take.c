// take: the rows of an array at given positions.
//
// The smaller of the two is kept in memory: the array, from which the rows are then gathered wherever they
// are needed; or the rows, which are fetched without reading the rest.
#include "stages/graph/materialize.h"
#include "stages/graph/operands.h"
#include "stages/graph/reduction.h"

static const Option options[] = {
    OPTION_OP,
    OPTION_INPUT,
    {"at", OPTION_EXPRESSION, "integer positions on the first axis; -1 gives a missing value",
     .required = true},
    {"save", OPTION_CHOICE, "write the rows, or nothing; later stages still see them",
     .choices = "values|value|none"},
    OPTIONS_OF_FORMAT,
    {0},
};

static bool gathers(const Node *table, const Node *at) {
    return shape_is_decided(table->shape) && shape_count(table->shape) > 0 &&
           (table->kind == NODE_RESULT ||
            (shape_is_decided(at->shape) && table->shape->extent[0] <= shape_count(at->shape)));
}

static Status gather_rows(Graph *graph, Node *table, Node *at, const Result *values, Site site, Node **rows) {
    int at_rank = at->shape->rank;
    Take *take = NEW(graph->arena, Take);
    *take = (Take){{table->shape->rank, {{FIXED_AXIS, 0, 1}}}, 0, 1, values->lineage};
    for (int a = 1; a < table->shape->rank; a++)
        take->table.axis[a] = (AxisMap){at_rank + a - 1, 0, 1};
    View leading = view_identity(at_rank);
    if (values->shape.rank > at_rank)
        TRY(node_view(&graph->scope, at, arena_copy(graph->arena, &values->shape, sizeof(Shape)),
                      arena_copy(graph->arena, &leading, sizeof leading), site, &at));
    *rows = node_take(&graph->scope, at, materialize(graph, table), take, site);
    return STATUS_OK;
}

static Status bind(Graph *graph, Stage *stage) {
    Scope *scope = &graph->scope;
    Node *table = stage->operands[0], *at, *rows;
    Site site = {stage->owner, value_get(stage->options, "at"), 0};
    TRY(node_from_text(scope, stage->owner, site.value, &at));
    if (stage->shape.rank == 0)
        return FAIL_IN(STATUS_INPUT, stage->site, "take needs an array, and this is a single value");
    if (type_is_float(at->type))
        return FAIL_IN(STATUS_INPUT, site,
                       "`at` must be integers, not %s; for the position of a max, write its name with .index",
                       type_name(at->type));
    Shape *shape = arena_copy(graph->arena, at->shape, sizeof *shape);
    if (shape->rank + table->shape->rank - 1 > MAX_RANK)
        return FAIL_IN(STATUS_INPUT, site, "the result would have more than %d axes", MAX_RANK);
    for (int a = 1; a < table->shape->rank; a++)
        shape->extent[shape->rank++] = table->shape->extent[a];

    operand_prepare(graph, table);
    operand_prepare(graph, at);
    Result *values = stage_add_result(stage, "values", table->type, shape);
    result_follows(scope, values, 0, at->shape->rank, at, 0);
    result_follows(scope, values, at->shape->rank, table->shape->rank - 1, table, 1);
    if (gathers(table, at)) {
        TRY(gather_rows(graph, table, at, values, site, &rows));
    } else {
        const Stage *first = stage->first_member; // the members of a table share their positions
        stage->parameters = first && first->parameters ? first->parameters : materialize(graph, at);
        rows = materialize_rows(graph, table, (Node *)stage->parameters, shape, site);
    }
    values->storage = RESULT_STREAMED;
    values->units = table->units;
    values->is_unwritten = save_leaves_out(stage, true);
    values->node = stage->value = stage->operands[0] = rows;
    stage->shape = *shape;
    stage_use_all_axes(stage);
    return operand_bind_where(graph, stage);
}

const StageType stage_take = {
    .op = "take",
    .summary = "the rows at given positions, such as a skyline's or a maximum's",
    .options = options,
    .most_inputs = 1,
    .takes_tables = true,
    .bind = bind,
};

// skyline: the rows that no other row dominates. The algorithm is in kernels/skyline.h.
#include <inttypes.h>

#include "base/team.h"
#include "stages/aggregate/aggregate.h"
#include "stages/aggregate/front.h"
#include "stages/graph/graph.h"
#include "stages/graph/operands.h"

static const Option options[] = {
    OPTION_OP,
    {"input", OPTION_EXPRESSION, "an (n, d) array, or a list of d columns", .required = true,
     .list_depth = 1},
    {"where", OPTION_EXPRESSION, "use only the rows where this is true"},
    {"sense", OPTION_CHOICE, "which way is better, for all columns or for each", .choices = "min|max",
     .fallback = "min", .list_depth = 1},
    {"duplicates", OPTION_CHOICE, "which of identical rows to keep", .choices = "first|all",
     .fallback = "first"},
    OPTIONS_OF_FORMAT,
    {0},
};

typedef struct {
    uint64_t maximised; // by column
    Rows rows;          // only their form
} Skyline;

// The aggregate's state, which varies in size.
typedef struct {
    Front front;
    atomic_bool has_pruners;
} Underway;

static const Aggregate aggregate_front;

// Makes the operands one 1-D node per column.
static Status split_columns(Graph *graph, Stage *stage, bool is_list) {
    Node *table = stage->operands[0];
    const Shape *shape = table->shape;
    if (shape->rank == 1)
        return STATUS_OK;
    if (is_list || shape->rank != 2 || shape->extent[1] < 1)
        return FAIL_IN(STATUS_INPUT, stage->site,
                       "a skyline takes an (n, d) array or a list of 1-D columns, not shape %s",
                       shape_text(shape).text);
    if (shape->extent[1] > MAX_SKYLINE_COLUMNS)
        return FAIL_IN(STATUS_CONFIG, stage->site, "shape %s has more than the limit of %d skyline columns",
                       shape_text(shape).text, MAX_SKYLINE_COLUMNS);
    stage->n_inputs = stage->n_operands = (int)shape->extent[1];
    for (int j = 0; j < stage->n_inputs; j++)
        TRY(node_subscript(&graph->scope, table, (SliceItem[]){SLICE_ALL, {SLICE_INDEX, j}}, 2, stage->site,
                           &stage->operands[j]));
    stage->shape.rank = 1;
    stage_use_all_axes(stage);
    return STATUS_OK;
}

static Status bind(Graph *graph, Stage *stage) {
    Skyline *skyline = NEW(graph->arena, Skyline);
    stage->parameters = skyline;
    bool is_list = value_get(stage->options, "input")->kind == VALUE_LIST;
    TRY(split_columns(graph, stage, is_list));
    TRY(operand_bind_where(graph, stage));
    int columns = stage->n_inputs;
    const Value *sense = value_get(stage->options, "sense");
    if (sense->kind == VALUE_LIST && value_count(sense) != columns)
        return FAIL_AT(is_list ? STATUS_CONFIG : STATUS_INPUT, sense->at,
                       "%s\"sense\" has %d entries, and the input has %d columns", stage->owner,
                       value_count(sense), columns);

    skyline->rows.columns = columns;
    ElemType type = stage->operands[0]->type;
    const char *units = stage->operands[0]->units;
    for (int j = 0; j < columns; j++) {
        const Node *column = stage->operands[j];
        skyline->maximised |= (uint64_t)(strcmp(value_item(sense, j)->text, "max") == 0) << j;
        skyline->rows.wide |= type_size(column->type) == 8;
        type = column->type == stage->operands[0]->type ? type : TYPE_F64;
        units = units && column->units && strcmp(units, column->units) == 0 ? units : NULL;
    }
    stage->aggregate = &aggregate_front;
    stage->columns = COLUMN_OPERANDS | (columns == 1 ? COLUMN_FLAGS : 0); // with more, in[0].valid covers NaN

    int64_t size = scope_new_size(&graph->scope);
    stage_add_result(stage, "indices", TYPE_I64, &(Shape){1, {size}})->is_positions = true;
    Result *points = stage_add_result(stage, "points", type, &(Shape){2, {size, columns}});
    points->units = units;
    stage->value = result_node(&graph->scope, points);
    return STATUS_OK;
}

static int64_t row_bytes(const Rows *rows) {
    return (int64_t)rows->columns * (rows->wide ? 8 : 4);
}

// The front's own size is data, so only its start can be planned for.
static void layout(Task *task) {
    const Rows *rows = &((const Skyline *)task->stage->parameters)->rows;
    task->scratch_per_element = row_bytes(rows) + (int64_t)sizeof(RowTag);
    task->scratch_fixed = MAX_PRUNERS * row_bytes(rows);
    task->host_bytes = front_bytes(min64(shape_count(&task->stage->shape), 16384), rows->columns, rows->wide);
}

static Front *front_of(const Task *task) {
    return &((Underway *)task->aggregate_own)->front;
}

static Status open_front(Task *task) {
    const Stage *stage = task->stage;
    task->aggregate_own = NEW(task->arena, Underway);
    Front *front = front_of(task);
    front->rows = ((const Skyline *)stage->parameters)->rows;
    front->keep_duplicates = option_has(stage->options, "duplicates", "all");
    front->purpose = arena_format(task->arena, "the front of skyline \"%s\"", stage->name);
    front->pool = task->pool;
    front->threads = task->threads;
    front->total_rows = shape_count(&stage->shape);
    return front_open(front);
}

static Status prefilter_tile(Work *work, PrefilterArgs *args, int64_t *count) {
    void *pruners = work_scratch(work, work->task->scratch_fixed);
    args->pruners = pruners;
    TRY(work->ops->acquire(work, NULL));
    TRY(front_copy_pruners(front_of(work->task), pruners, &args->n_pruners));
    TRY(LAUNCH(work, prefilter, args));
    return work_fetch_count(work, args->n_out, count);
}

static Status update(Work *work, const Batch *batch) {
    const Stage *stage = work->task->stage;
    const Skyline *skyline = stage->parameters;
    Underway *underway = work->task->aggregate_own;
    Front *front = &underway->front;
    PrefilterArgs args = {.count = work->count,
                          .first_row = work->box.origin[0],
                          .valid = stage->columns & COLUMN_FLAGS ? work->flags : batch->in.valid,
                          .maximised = skyline->maximised,
                          .out = skyline->rows};
    for (int j = 0; j < stage->n_inputs; j++) {
        args.types[j] = work->in[j].type;
        args.data[j] = work->in[j].data;
    }
    args.out.keys = work_scratch(work, work->count * row_bytes(&args.out));
    args.out.tags = work_scratch(work, work->count * (int64_t)sizeof(RowTag));
    args.n_out = work_scratch(work, 8);

    // Until there are pruners the tiles go one at a time, so that only the first goes unfiltered.
    int64_t count = 0;
    bool alone = front->pruners && !atomic_load(&underway->has_pruners);
    Status status = alone ? work->ops->acquire(work, &front->lock) : STATUS_OK;
    if (alone && front->solved) {
        alone = false;
        pthread_mutex_unlock(&front->lock);
    }
    if (status == STATUS_OK)
        status = prefilter_tile(work, &args, &count);
    if (!alone && (status != STATUS_OK || count == 0))
        return status;
    if (status == STATUS_OK)
        status = work->ops->acquire(work, alone ? NULL : &front->lock);
    if (status == STATUS_OK)
        status = front_append(front, &args.out, count, work->count);
    atomic_store(&underway->has_pruners, front->solved > 0);
    pthread_mutex_unlock(&front->lock);
    return status;
}

static Status serialize(Task *task, Stream *stream) {
    return front_serialize(front_of(task), stream);
}

static Status flush(Task *task, Flush how) {
    Front *front = front_of(task);
    front->count = how.step == FLUSH_CLEAR ? 0 : front->count;
    front->portion = how.step == FLUSH_SHARE ? (Portion){how.share, how.n_shares}
                                             : (Portion){.none = how.step != FLUSH_OWN};
    return front_solve(front, true);
}

enum { STRETCH = 1024 };

typedef struct {
    Stage *stage;
    Rows rows;
    int64_t count;
} Unkeying;

static void unkey_stretch(void *context, int64_t stretch) {
    const Unkeying *job = context;
    const Skyline *skyline = job->stage->parameters;
    const Result *points = stage_result(job->stage, "points");
    int64_t *indices = stage_result(job->stage, "indices")->data, first = stretch * STRETCH;
    int64_t end = min64(job->count, first + STRETCH);
    for (int64_t row = first; row < end; row++)
        indices[row] = job->rows.tags[row].row;
    for (int j = 0; j < job->rows.columns; j++)
        restore_column(&job->rows, first, end,
                       (PointColumn){j, job->stage->operands[j]->type, skyline->maximised >> j & 1,
                                     points->type, points->data});
}

static Status finalize(Task *task) {
    Stage *stage = task->stage;
    const Front *front = front_of(task);
    Unkeying job = {stage, front->rows, front->count};
    scope_decide_size(&task->graph->scope, stage->results[0].shape.extent[0], front->count);
    stage_resolve_shapes(&task->graph->scope, stage);
    for (int k = 0; k < stage->n_results; k++)
        TRY(result_allocate(&stage->results[k], task->pool->budget));
    TRY(pool_download(task->pool, front->rows.keys, job.count * row_bytes(&job.rows), front->purpose,
                      &job.rows.keys));
    TRY(pool_download(task->pool, front->rows.tags, job.count * (int64_t)sizeof(RowTag), front->purpose,
                      &job.rows.tags));
    parallel_for(task->threads, ceil_div(job.count, STRETCH), unkey_stretch, &job);
    return STATUS_OK;
}

static const Aggregate aggregate_front = {.layout = layout,
                                          .open = open_front,
                                          .update = update,
                                          .serialize = serialize,
                                          .flush = flush,
                                          .finalize = finalize};

const StageType stage_skyline = {
    .op = "skyline",
    .summary = "the Pareto front: the rows that no other row beats in every column",
    .options = options,
    .most_inputs = MAX_SKYLINE_COLUMNS,
    .bind = bind,
};

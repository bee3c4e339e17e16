// skyline: the rows that no other row dominates. The algorithm is in kernels/skyline.h.
#include <inttypes.h>

#include "base/team.h"
#include "stages/front.h"
#include "stages/graph.h"

static const Option options[] = {
    OPTION_OP,
    {"input", OPTION_EXPRESSION, "an (n, d) array, or a list of d columns", .required = true,
     .list_depth = 1},
    {"where", OPTION_EXPRESSION, "use only the rows where this is true"},
    {"sense", OPTION_CHOICE, "which way is better, for all columns or for each", .choices = "min|max",
     .fallback = "min", .list_depth = 1},
    {"duplicates", OPTION_CHOICE, "which of identical rows to keep", .choices = "first|all",
     .fallback = "first"},
    {0},
};

typedef struct {
    uint64_t maximised; // by column
    bool wide;
    Front front;
    atomic_bool has_pruners;
} Skyline;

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
    if (table->has_scan)
        TRY(graph_hold(graph, &table));
    stage->n_inputs = stage->n_operands = (int)shape->extent[1];
    for (int j = 0; j < stage->n_inputs; j++)
        TRY(node_subscript(graph, table, (Index[]){{INDEX_ALL, 0}, {INDEX_AT, j}}, 2, stage->site,
                           &stage->operands[j]));
    stage->shape.rank = stage->axis_count = 1;
    return STATUS_OK;
}

static Status bind(Graph *graph, Stage *stage) {
    Skyline *skyline = stage->parameters = NEW(graph->arena, Skyline);
    bool is_list = value_get(stage->options, "input")->kind == VALUE_LIST;
    TRY(split_columns(graph, stage, is_list));
    TRY(stage_bind_operand(graph, stage, "where", &stage->where));
    int columns = stage->n_inputs;
    const Value *sense = value_get(stage->options, "sense");
    if (sense->kind == VALUE_LIST && value_count(sense) != columns)
        return FAIL_AT(is_list ? STATUS_CONFIG : STATUS_INPUT, sense->at,
                       "%s\"sense\" has %d entries, and the input has %d columns", stage->owner,
                       value_count(sense), columns);

    Front *front = &skyline->front;
    ElemType type = stage->operands[0]->type;
    const char *units = stage->operands[0]->units;
    for (int j = 0; j < columns; j++) {
        const Node *column = stage->operands[j];
        skyline->maximised |= (uint64_t)(strcmp(value_item(sense, j)->text, "max") == 0) << j;
        skyline->wide |= type_size(column->type) == 8;
        type = column->type == stage->operands[0]->type ? type : TYPE_F64;
        units = units && column->units && strcmp(units, column->units) == 0 ? units : NULL;
    }
    front->rows = (Rows){.columns = columns, .wide = skyline->wide};
    front->keep_duplicates = option_has(stage->options, "duplicates", "all");
    front->purpose = arena_format(graph->arena, "the front of skyline \"%s\"", stage->name);
    stage->needs_flags = columns == 1; // with more, in[0].valid already covers NaN

    int64_t size = graph_new_size(graph);
    stage_add_result(stage, "indices", TYPE_I64, &(Shape){1, {size}});
    Result *points = stage_add_result(stage, "points", type, &(Shape){2, {size, columns}});
    points->units = units;
    stage->value = result_node(graph, points);
    return STATUS_OK;
}

static int64_t row_bytes(const Rows *rows) {
    return (int64_t)rows->columns * (rows->wide ? 8 : 4);
}

// The front's own size is data, so only its start can be planned for.
static Status plan(Task *task) {
    const Rows *rows = &((Skyline *)task->stage->parameters)->front.rows;
    task->scratch_per_element = row_bytes(rows) + (int64_t)sizeof(RowTag);
    task->scratch_fixed = MAX_PRUNERS * row_bytes(rows);
    task->host_bytes = front_bytes(min64(shape_count(&task->stage->shape), 16384), rows->columns, rows->wide);
    return STATUS_OK;
}

static Status begin(Task *task) {
    Front *front = &((Skyline *)task->stage->parameters)->front;
    front->pool = task->pool;
    front->threads = task->threads;
    front->total_rows = shape_count(&task->stage->shape);
    return front_open(front);
}

static Status sieve_tile(Work *work, Skyline *skyline, SieveArgs *sieve, int64_t *count) {
    void *pruners = work_scratch(work, work->task->scratch_fixed);
    sieve->pruners = pruners;
    TRY(work->ops->resume(work));
    TRY(front_copy_pruners(&skyline->front, pruners, &sieve->n_pruners));
    TRY(LAUNCH(work, sieve, sieve));
    return work_fetch_count(work, sieve->n_out, count);
}

static Status process(Work *work) {
    const Stage *stage = work->task->stage;
    Skyline *skyline = stage->parameters;
    Front *front = &skyline->front;
    SieveArgs sieve = {.count = work->count,
                       .first_row = work->box.origin[0],
                       .valid = stage->needs_flags ? work->flags : work->in[0].valid,
                       .maximised = skyline->maximised,
                       .out = {.columns = stage->n_inputs, .wide = skyline->wide}};
    for (int j = 0; j < stage->n_inputs; j++) {
        sieve.types[j] = work->in[j].type;
        sieve.data[j] = work->in[j].data;
    }
    sieve.out.keys = work_scratch(work, work->count * row_bytes(&sieve.out));
    sieve.out.tags = work_scratch(work, work->count * (int64_t)sizeof(RowTag));
    sieve.n_out = work_scratch(work, 8);

    // Until there are pruners the tiles go one at a time, so that only the first goes unsieved.
    int64_t count = 0;
    TRY(work->ops->pause(work));
    bool alone = front->pruners && !atomic_load(&skyline->has_pruners);
    if (alone) {
        pthread_mutex_lock(&front->lock);
        alone = front->solved == 0;
        if (!alone)
            pthread_mutex_unlock(&front->lock);
    }
    Status status = sieve_tile(work, skyline, &sieve, &count);
    if (!alone && (status != STATUS_OK || count == 0))
        return status;
    if (!alone)
        pthread_mutex_lock(&front->lock);
    if (status == STATUS_OK)
        status = work->ops->resume(work);
    if (status == STATUS_OK)
        status = front_append(front, &sieve.out, count, work->count);
    atomic_store(&skyline->has_pruners, front->solved > 0);
    pthread_mutex_unlock(&front->lock);
    return status;
}

static Status settle(Task *task) {
    return front_solve(&((Skyline *)task->stage->parameters)->front, true);
}

static Status move(Task *task, Stream *stream) {
    return front_move(&((Skyline *)task->stage->parameters)->front, stream);
}

static Status sift(Task *task, Sifting step, int share, int n_shares) {
    Front *front = &((Skyline *)task->stage->parameters)->front;
    front->count = step == SIFT_CLEAR ? 0 : front->count;
    front->portion = step == SIFT_SHARE ? (Portion){share, n_shares} : (Portion){.none = true};
    return front_solve(front, true);
}

enum { STRETCH = 1024 };

typedef struct {
    Stage *stage;
    Rows rows;
    int64_t count;
} Decoding;

static void decode_stretch(void *context, int64_t stretch) {
    const Decoding *job = context;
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

static Status finish(Task *task) {
    Stage *stage = task->stage;
    const Front *front = &((Skyline *)stage->parameters)->front;
    Decoding job = {stage, front->rows, front->count};
    graph_decide_size(task->graph, stage->results[0].shape.extent[0], front->count);
    graph_settle_shapes(task->graph, stage);
    for (int k = 0; k < stage->n_results; k++)
        TRY(result_allocate(&stage->results[k], task->pool->budget));
    TRY(pool_download(task->pool, front->rows.keys, job.count * row_bytes(&job.rows), front->purpose,
                      &job.rows.keys));
    TRY(pool_download(task->pool, front->rows.tags, job.count * (int64_t)sizeof(RowTag), front->purpose,
                      &job.rows.tags));
    parallel_for(task->threads, ceil_div(job.count, STRETCH), decode_stretch, &job);
    return STATUS_OK;
}

const StageType stage_skyline = {
    .op = "skyline",
    .summary = "the Pareto front: the rows that no other row beats in every column",
    .options = options,
    .most_inputs = MAX_SKYLINE_COLUMNS,
    .bind = bind,
    .plan = plan,
    .begin = begin,
    .process = process,
    .settle = settle,
    .move = move,
    .sift = sift,
    .finish = finish,
};

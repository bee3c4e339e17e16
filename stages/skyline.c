// skyline: the rows that no other row dominates. The algorithm is in kernels/skyline.h.
#include <inttypes.h>

#include "base/team.h"
#include "stages/aggregate/aggregate.h"
#include "stages/aggregate/front.h"
#include "stages/graph/graph.h"
#include "stages/graph/groups.h"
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
    {"by", OPTION_EXPRESSION,
     "a front for each distinct value of this key, or of each key in a list; or for each bin of {value: KEY, "
     "bins: N}",
     .list_depth = 1, .keys = key_options},
    {"ranks", OPTION_INTEGER, "how many successive fronts to keep, each row with its rank", .choices = "all"},
    OPTIONS_OF_FORMAT,
    {0},
};

typedef struct {
    uint64_t maximised; // by column
    Rows rows;          // only their form
    int32_t fronts;
} Skyline;

// The aggregate's state, which varies in size.
typedef struct {
    Front front;
    atomic_bool has_pruners;
} Underway;

static const Aggregate aggregate_front, aggregate_ranks;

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

static Status count_fronts(const Stage *stage, int32_t *fronts) {
    const Value *ranks = value_get(stage->options, "ranks");
    int64_t count = !ranks ? 1 : option_has(stage->options, "ranks", "all") ? ALL_FRONTS : ranks->number.i;
    if (ranks && count < 1)
        return FAIL_AT(STATUS_CONFIG, ranks->at, "%s\"ranks\" must be 1 or more, or all, not %s",
                       stage->owner, ranks->text);
    *fronts = (int32_t)min64(count, ALL_FRONTS);
    return STATUS_OK;
}

static Status bind(Graph *graph, Stage *stage) {
    Skyline *skyline = NEW(graph->arena, Skyline);
    stage->parameters = skyline;
    bool is_list = value_get(stage->options, "input")->kind == VALUE_LIST;
    TRY(count_fronts(stage, &skyline->fronts));
    TRY(split_columns(graph, stage, is_list));
    TRY(operand_bind_where(graph, stage));
    TRY(groups_bind(graph, stage));
    TRY(groups_use_ids(graph, stage));
    int columns = stage->n_inputs;
    const Value *sense = value_get(stage->options, "sense");
    if (sense->kind == VALUE_LIST && value_count(sense) != columns)
        return FAIL_AT(is_list ? STATUS_CONFIG : STATUS_INPUT, sense->at,
                       "%s\"sense\" has %d entries, and the input has %d columns", stage->owner,
                       value_count(sense), columns);

    bool grouped = stage->groups.ids;
    skyline->rows =
        (Rows){columns + (grouped ? GROUP_KEYS : 0), .grouped = grouped, .ranked = skyline->fronts > 1};
    ElemType type = stage->operands[0]->type;
    const char *units = stage->operands[0]->units;
    for (int j = 0; j < columns; j++) {
        const Node *column = stage->operands[j];
        skyline->maximised |= (uint64_t)(strcmp(value_item(sense, j)->text, "max") == 0) << j;
        skyline->rows.wide |= type_size(column->type) == 8;
        type = column->type == stage->operands[0]->type ? type : TYPE_F64;
        units = units && column->units && strcmp(units, column->units) == 0 ? units : NULL;
    }
    stage->aggregate = skyline->rows.ranked ? &aggregate_ranks : &aggregate_front;
    stage->columns = COLUMN_OPERANDS | (columns == 1 ? COLUMN_FLAGS : 0); // with more, in[0].valid covers NaN

    int64_t size = scope_new_size(&graph->scope);
    stage_add_result(stage, "indices", TYPE_I64, &(Shape){1, {size}})->is_positions = true;
    Result *points = stage_add_result(stage, "points", type, &(Shape){2, {size, columns}});
    points->units = units;
    stage->value = result_node(&graph->scope, points);
    if (value_get(stage->options, "ranks"))
        stage_add_result(stage, "rank", TYPE_I64, &(Shape){1, {size}})->is_positions = true;
    if (grouped)
        stage_add_result(stage, "group", TYPE_I64, &(Shape){1, {size}})->is_positions = true;
    return STATUS_OK;
}

// The front's own size is data, so only its start can be planned for.
static void layout(Task *task) {
    const Rows *rows = &((const Skyline *)task->stage->parameters)->rows;
    task->scratch_per_element = row_bytes(rows) + (int64_t)sizeof(RowTag);
    task->scratch_fixed = 8;
    task->host_bytes = front_bytes(min64(shape_count(&task->stage->shape), 16384), rows);
}

static Front *front_of(const Task *task) {
    return &((Underway *)task->aggregate_own)->front;
}

static Status open_front(Task *task) {
    const Stage *stage = task->stage;
    task->aggregate_own = NEW(task->arena, Underway);
    Front *front = front_of(task);
    front->rows = ((const Skyline *)stage->parameters)->rows;
    front->fronts = ((const Skyline *)stage->parameters)->fronts;
    front->n_groups = max64(task->n_entries, 1);
    front->keep_duplicates = option_has(stage->options, "duplicates", "all");
    front->purpose = arena_format(task->arena, "the front of skyline \"%s\"", stage->name);
    front->pool = task->pool;
    front->threads = task->threads;
    front->deferred_seconds = &task->deferred_seconds;
    front->total_rows = shape_count(&stage->shape);
    return front_open(front);
}

static Status prefilter_tile(Work *work, PrefilterArgs *args, int64_t *count) {
    Pruners *pruners = &front_of(work->task)->pruners;
    TRY(work->ops->acquire(work, NULL));
    pthread_rwlock_rdlock(&pruners->lock);
    args->pruners = pruners->keys, args->n_pruners = pruners->count, args->pruner_room = pruners->room;
    Status status = LAUNCH(work, prefilter, args);
    pthread_rwlock_unlock(&pruners->lock);
    TRY(status);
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
                          .ids = work->ids,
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
    bool alone = front->pruners.room && !atomic_load(&underway->has_pruners);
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
    // Some of the rows cannot be ranked without the rest, but with a limit they can be thinned.
    if (front->rows.ranked)
        return front_solve(front, how.step == FLUSH_WHOLE || how.n_shares == 1);
    front->count = how.step == FLUSH_CLEAR ? 0 : front->count;
    front->portion = how.step == FLUSH_SHARE ? (Portion){how.share, how.n_shares}
                                             : (Portion){.none = how.step != FLUSH_OWN};
    return front_solve(front, true);
}

enum { STRETCH = 1024 };

typedef struct {
    Stage *stage;
    Rows rows;
    const int32_t *ranks; // NULL if they are all 0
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
    const Result *ranks = stage_result(job->stage, "rank"), *groups = stage_result(job->stage, "group");
    for (int64_t row = first; ranks && row < end; row++)
        ((int64_t *)ranks->data)[row] = job->ranks ? job->ranks[row] : 0;
    for (int64_t row = first; groups && row < end; row++)
        ((int64_t *)groups->data)[row] = group_of(&job->rows, row);
    for (int j = 0; j < value_columns(&job->rows); j++)
        restore_column(&job->rows, first, end,
                       (PointColumn){j, job->stage->operands[j]->type, skyline->maximised >> j & 1,
                                     points->type, points->data});
}

static Status finalize(Task *task) {
    Stage *stage = task->stage;
    const Front *front = front_of(task);
    Unkeying job = {stage, front->rows, NULL, front->count};
    scope_decide_size(&task->graph->scope, stage->results[0].shape.extent[0], front->count);
    stage_resolve_shapes(&task->graph->scope, stage);
    EACH_RESULT (result, stage)
        if (result->storage == RESULT_HELD)
            TRY(result_allocate(result, task->pool->budget));
    TRY(pool_download(task->pool, front->ranks, job.count * 4, front->purpose, &job.ranks));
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

static const Aggregate aggregate_ranks = {.layout = layout,
                                          .open = open_front,
                                          .update = update,
                                          .serialize = serialize,
                                          .flush = flush,
                                          .finalize = finalize,
                                          .flushes_whole = true};

const StageType stage_skyline = {
    .op = "skyline",
    .summary = "the Pareto front: the rows that no other row beats in every column",
    .options = options,
    .most_inputs = MAX_SKYLINE_COLUMNS,
    .bind = bind,
};

// take: the rows of an array at given positions. Tiles that hold none of them are not read.
#include <inttypes.h>
#include <stdlib.h>

#include "stages/graph.h"

static const Option options[] = {
    OPTION_OP,
    OPTION_INPUT,
    {"at", OPTION_EXPRESSION, "integer positions on the first axis; -1 gives a missing value",
     .required = true},
    {0},
};

typedef struct {
    int64_t row, place; // in the input, and in `at`
} Pick;

typedef struct {
    int64_t count;
    Pick picks[]; // by row
} Picks;

static Site site_of_at(const Stage *stage) {
    return (Site){stage->owner, value_get(stage->options, "at"), 0};
}

static Status bind(Graph *graph, Stage *stage) {
    const Node *input = stage->operands[0];
    Site site = site_of_at(stage);
    TRY(node_from_text(graph, stage->owner, site.value, &stage->lookup));
    if (stage->shape.rank == 0)
        return FAIL_IN(STATUS_INPUT, stage->site, "take needs an array, and this is a single value");
    if (type_is_float(stage->lookup->type))
        return FAIL_IN(STATUS_INPUT, site,
                       "`at` must be integers, not %s; for the position of a max, write its name with .index",
                       type_name(stage->lookup->type));
    TRY(graph_hold(graph, &stage->lookup));
    Shape shape = *stage->lookup->shape;
    if (shape.rank + stage->shape.rank - 1 > MAX_RANK)
        return FAIL_IN(STATUS_INPUT, site, "the result would have more than %d axes", MAX_RANK);
    for (int a = 1; a < stage->shape.rank; a++)
        shape.extent[shape.rank++] = stage->shape.extent[a];
    Result *values = stage_add_result(stage, "values", input->type, &shape);
    int at_rank = stage->lookup->shape->rank;
    result_follows(graph, values, 0, at_rank, stage->lookup, 0);
    result_follows(graph, values, at_rank, shape.rank - at_rank, stage->operands[0], 1);
    values->units = input->units;
    values->may_be_missing = true;
    stage->needs_blanks = stage->counts_itself = stage->fills_results = true;
    stage->value = result_node(graph, values);
    return STATUS_OK;
}

static Status plan(Task *task) {
    task->host_bytes =
        size_add(sizeof(Picks), size_mul(shape_count(&task->stage->lookup->result->shape), sizeof(Pick)));
    return STATUS_OK;
}

static int compare_picks(const void *a, const void *b) {
    int64_t x = ((const Pick *)a)->row, y = ((const Pick *)b)->row;
    return (x > y) - (x < y);
}

static Status begin(Task *task) {
    Stage *stage = task->stage;
    const Result *at = stage->lookup->result;
    int64_t rows = stage->shape.extent[0], width = shape_span(&stage->shape, 1, stage->shape.rank);
    TRY(pool_alloc(task->pool, ON_HOST, task->host_bytes, "the positions to take", &task->own));
    Picks *picks = task->own;
    picks->count = 0;
    for (int64_t place = 0, count = shape_count(&at->shape); place < count; place++) {
        Scalar position = scalar_load(at->type, at->data, place);
        int128 row = at->valid && !at->valid[place] ? -1 : scalar_to_wide(position);
        if (row < -1 || row >= rows)
            return FAIL_IN(STATUS_INPUT, site_of_at(stage),
                           "position %s is out of range: the input has %" PRId64 " rows",
                           scalar_text(position, at->type).text, rows);
        if (row >= 0)
            picks->picks[picks->count++] = (Pick){(int64_t)row, place};
        for (int64_t i = 0; row < 0 && i < width; i++)
            result_set_missing(&stage->results[0], place * width + i, false);
    }
    qsort(picks->picks, (size_t)picks->count, sizeof(Pick), compare_picks);
    return STATUS_OK;
}

// The first pick at or after a row.
static int64_t first_pick(const Picks *picks, int64_t row) {
    int64_t low = 0, high = picks->count;
    while (low < high) {
        int64_t middle = (low + high) / 2;
        if (picks->picks[middle].row < row)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool wants(const Task *task, const Box *box) {
    return first_pick(task->own, box->origin[0]) <
           first_pick(task->own, box->origin[0] + box->shape.extent[0]);
}

static Status copy_rows(Work *work, const void *tile, int64_t size, char *values) {
    const Picks *picks = work->task->own;
    const Shape *shape = &work->task->stage->shape;
    int64_t to_stride[MAX_RANK], from_stride[MAX_RANK], top = work->box.origin[0];
    shape_strides(shape, size, to_stride);
    shape_strides(&work->box.shape, size, from_stride);
    TRY(work->ops->fetch(work, 0, tile, work->count * size, &tile));
    Box row = work->box;
    row.shape.extent[0] = 1;
    for (int64_t k = first_pick(picks, top), end = first_pick(picks, top + work->box.shape.extent[0]);
         k < end; k++) {
        row.origin[0] = picks->picks[k].place;
        copy_strided(&row.shape, size, values + box_first_index(&row, shape) * size, to_stride,
                     (const char *)tile + (picks->picks[k].row - top) * from_stride[0], from_stride);
    }
    return STATUS_OK;
}

static Status process(Work *work) {
    const Result *values = &work->task->stage->results[0];
    if (!wants(work->task, &work->box))
        return STATUS_OK;
    TRY(copy_rows(work, work->blanked, type_size(values->type), values->data));
    return values->valid && work->in[0].valid ? copy_rows(work, work->in[0].valid, 1, (char *)values->valid)
                                              : STATUS_OK;
}

static Status finish(Task *task) {
    Stage *stage = task->stage;
    const Result *values = &stage->results[0];
    stage->n_elements = shape_count(&values->shape);
    for (int64_t i = 0; i < stage->n_elements; i++)
        stage->n_missing +=
            values->valid ? !values->valid[i] : scalar_is_missing(scalar_load(values->type, values->data, i));
    stage->n_used = stage->n_elements - stage->n_missing;
    return STATUS_OK;
}

const StageType stage_take = {
    .op = "take",
    .summary = "the rows at given positions, such as a skyline's or a maximum's",
    .options = options,
    .most_inputs = 1,
    .works_on_host = true,
    .bind = bind,
    .plan = plan,
    .begin = begin,
    .wants = wants,
    .process = process,
    .finish = finish,
};

#include "stages/task/running.h"

#include "kernels/digits.h"

// Sizes that follow from the stage.
typedef struct {
    int64_t length, width; // of a lane, with what it looks ahead; and the lanes that may be under way
    int64_t window;        // no more than any position takes
    int64_t delay;         // of the summed column, or 0 if no row is needed again
    ElemType type;         // of that column
    DigitPlan digits;
    // The carry of TICKET_HISTORY starts with the ring of that column. Here are the ring of its mask, the
    // ring and the row of an extreme, and the end.
    int64_t mask_at, best_ring_at, best_at, end;
} Sizes;

static int64_t after(int64_t offset_bytes, int64_t count, int size) {
    return size_add(size_add(offset_bytes, size_mul(count, size)), 7) / 8 * 8;
}

static Sizes sizes_of(const Stage *stage) {
    const Running *running = stage->parameters;
    int64_t own_length = stage_lane_length(stage), ahead = stage_lookahead(stage);
    Sizes sizes = {.length = own_length + ahead,
                   .width = max64(1, shape_span(&stage->shape, stage->axis_first + stage->axis_count,
                                                stage->shape.rank)),
                   .window = clamp64(own_length - 1, 0, running->behind) + 1 + ahead,
                   .type = running->variant == RUNNING_COUNT ? TYPE_U8 : stage->operands[0]->type};
    sizes.delay = running->exclusive ? 1 : sizes.window < sizes.length ? sizes.window : 0;
    sizes.digits = digit_plan(running->variant, sizes.type);
    int64_t delayed = size_mul(sizes.delay, sizes.width);
    int size = running->extreme ? type_size(stage->operands[0]->type) : 0;
    sizes.mask_at = after(0, delayed, running->variant == RUNNING_COUNT ? 0 : type_size(sizes.type));
    sizes.best_ring_at = after(sizes.mask_at, delayed, 1);
    sizes.best_at = after(sizes.best_ring_at, size_mul(sizes.window, sizes.width), size);
    sizes.end = after(sizes.best_at, sizes.width, size);
    return sizes;
}

Status running_plan(Task *task) {
    const Running *running = task->stage->parameters;
    Sizes sizes = sizes_of(task->stage);
    int64_t n_digits = sizes.digits.first[N_NUMBERS], row_bytes = n_digits * (int64_t)sizeof(int64_t),
            size = running->extreme ? type_size(task->stage->operands[0]->type) : 0;
    task->carries[TICKET_HISTORY] = (Carry){sizes.end, ON_DEVICE};
    task->carries[TICKET_SCAN] =
        (Carry){size_mul(size_add(size_mul(sizes.width, sizeof(int32_t)), 1), n_digits), ON_DEVICE};
    task->scratch_per_element = (sizes.delay ? type_size(sizes.type) + 1 : 0) +
                                ceil_div(row_bytes, RUNNING_SEGMENT) + (size ? 3 * size + 1 : 0);
    task->scratch_per_column = row_bytes + size;
    task->scratch_fixed = row_bytes * RUNNING_BLOCK + 2 * n_digits;
    task->more_launches = running->extreme ? 16 : 8;
    return STATUS_OK;
}

typedef struct {
    Work *work;
    const Running *running;
    Sizes sizes;
    LanePart part;
    bool is_cut; // the tile has only a part of its lanes
    int n_rings;
    HistoryArgs rings[2];
} Tile;

// Gives `data`, `delay` rows later. What comes from earlier tiles is there after exchange_history.
static Status delay(Tile *tile, PadArgs pad, int64_t rows, int64_t ring_at, const void **delayed) {
    const Lanes *lanes = &tile->part.lanes;
    char *carry = tile->work->task->carries[TICKET_HISTORY].data;
    int size = type_size(pad.type);
    *delayed = pad.out = work_scratch(tile->work, tile->work->count * size);
    if (pad.from)
        tile->rings[tile->n_rings++] =
            (HistoryArgs){tile->part, size, pad.first, rows, pad.from, pad.out, carry + ring_at};
    else // a constant has no need of a ring
        pad.first = max64(pad.first - lanes->along.base, 0);
    pad.outer = lanes->outer, pad.inner = lanes->inner;
    pad.length = pad.from_length = lanes->length;
    return LAUNCH(tile->work, pad, &pad);
}

// Before a lane's start, floats are NaN and masks 0.
static Status delay_column(Tile *tile, Column in, Column *out) {
    const Sizes *sizes = &tile->sizes;
    bool is_real = type_is_float(in.type);
    const void *mask = NULL;
    *out = in;
    if (in.valid || !is_real)
        TRY(delay(tile,
                  (PadArgs){TYPE_U8, .first = sizes->delay, .from = in.valid, .constant = scalar_int(1)},
                  sizes->delay, sizes->mask_at, &mask));
    out->data = out->valid = mask;
    if (tile->running->variant == RUNNING_COUNT)
        return STATUS_OK;
    return delay(
        tile,
        (PadArgs){in.type, .first = sizes->delay, .from = in.data, .fill = type_fill_value(in.type, false)},
        sizes->delay, 0, &out->data);
}

static Status begin_extreme(Tile *tile, BlockMaxArgs *blocks) {
    Work *work = tile->work;
    const Sizes *sizes = &tile->sizes;
    char *carry = work->task->carries[TICKET_HISTORY].data;
    ElemType type = work->in[0].type;
    int64_t size = type_size(type);
    *blocks = (BlockMaxArgs){.part = tile->part,
                             .in = work->in[0],
                             .flip = tile->running->extreme == WINDOW_MIN,
                             .window = sizes->window,
                             .carry = carry + sizes->best_at,
                             .ring = carry + sizes->best_ring_at,
                             .values = work->out[OUTPUT_VALUE]};
    blocks->forward = work_scratch(work, work->count * size);
    blocks->backward = work_scratch(work, work->count * size);
    blocks->before = work_scratch(work, tile->part.lanes.inner * size);
    TRY(LAUNCH(work, block_maxima, blocks));
    return delay(
        tile,
        (PadArgs){type, .first = sizes->window - 1, .from = blocks->backward, .fill = type_lowest(type)},
        sizes->window, sizes->best_ring_at, &blocks->delayed);
}

// `blocks` may be NULL.
static Status exchange_history(const Tile *tile, const BlockMaxArgs *blocks) {
    Work *work = tile->work;
    if (!tile->sizes.end)
        return STATUS_OK;
    TRY(work->ops->wait_ticket(work, TICKET_HISTORY));
    if (blocks && tile->is_cut)
        TRY(LAUNCH(work, block_advance, blocks));
    for (int k = 0; tile->is_cut && k < tile->n_rings; k++)
        TRY(LAUNCH(work, history, &tile->rings[k]));
    return work->ops->pass_ticket(work, TICKET_HISTORY);
}

// With the columns and the outputs set.
static Status run_sums(const Tile *tile, RunningArgs *sums) {
    Work *work = tile->work;
    const Sizes *sizes = &tile->sizes;
    int64_t n_digits = sizes->digits.first[N_NUMBERS], row_bytes = n_digits * (int64_t)sizeof(int64_t);
    sums->part = tile->part;
    sums->window = sizes->window;
    sums->variant = tile->running->variant;
    sums->min_count = tile->running->min_count;
    sums->ddof = tile->running->ddof;
    sums->digits = sizes->digits;
    sums->changed = work_scratch(work, 2 * n_digits);
    sums->held = sums->changed + n_digits;
    sums->totals = work_scratch(work, row_bytes * tile->part.lanes.inner);
    sums->partial = work_scratch(work, row_bytes * (RUNNING_BLOCK + work->count / RUNNING_SEGMENT));
    sums->carry = work->task->carries[TICKET_SCAN].data;
    sums->carry_has = (uint8_t *)(sums->carry + n_digits * sizes->width);
    sums->check = work->check;
    sums->first_checked = stage_lookahead(work->task->stage) - tile->part.lanes.along.base;

    TRY(LAUNCH(work, running_summarize, sums));
    TRY(work->ops->wait_ticket(work, TICKET_SCAN));
    if (tile->is_cut)
        TRY(LAUNCH(work, running_advance, sums));
    TRY(work->ops->pass_ticket(work, TICKET_SCAN));
    return LAUNCH(work, running_apply, sums);
}

Status running_process(Work *work) {
    const Running *running = work->task->stage->parameters;
    Tile tile = {work, running, sizes_of(work->task->stage)};
    Lanes *lanes = &tile.part.lanes;
    work_lanes(work, lanes);
    tile.part.width = tile.sizes.width;
    tile.part.ends_lanes = lanes->along.base + lanes->length == tile.sizes.length;
    tile.is_cut = lanes->length < tile.sizes.length;
    lanes->kept.base %= tile.sizes.width;

    RunningArgs sums = {.in = running->variant == RUNNING_COUNT ? (Column){TYPE_U8, work->flags, work->flags}
                                                                : work->in[0],
                        .values = running->extreme ? NULL : work->out[OUTPUT_VALUE],
                        .valid = work->out[OUTPUT_MASK]};
    BlockMaxArgs blocks;
    bool finds_extreme = running->extreme && work->out[OUTPUT_VALUE];
    if (tile.sizes.delay)
        TRY(delay_column(&tile, sums.in, running->exclusive ? &sums.in : &sums.leaving));
    if (finds_extreme) {
        TRY(begin_extreme(&tile, &blocks));
        blocks.valid = sums.valid = sums.valid ? sums.valid : work_scratch(work, work->count);
    }
    TRY(exchange_history(&tile, finds_extreme ? &blocks : NULL));
    TRY(run_sums(&tile, &sums));
    return finds_extreme ? LAUNCH(work, window_extreme, &blocks) : STATUS_OK;
}

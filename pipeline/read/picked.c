#include "pipeline/read/picked.h"

#include <string.h>

enum { BATCH = 2048 };
// Reading over a gap of this size costs less than a further read.
static const int64_t GAP_BYTES = 4 * KIB;

// The rows of a selection, a batch at a time. Zero `done` and `count` to start.
typedef struct {
    int64_t done, count;
    int64_t rows[BATCH];
} Batch;

static bool next_batch(const Feed *feed, const Selection *selection, Batch *batch) {
    int axis = feed->picked_axis;
    batch->done += batch->count;
    batch->count =
        shape_count(&selection->shape) ? min64(BATCH, selection->shape.extent[axis] - batch->done) : 0;
    picking_rows(feed->picking, selection->start[axis] + batch->done * selection->step[axis],
                 selection->step[axis], batch->count, batch->rows);
    return batch->count > 0;
}

// How many picks from `first` on rise by at most `stride` each, and together span at most `most` rows.
static int64_t run_length(const Batch *batch, int64_t first, int64_t stride, int64_t most) {
    const int64_t *rows = batch->rows;
    int64_t end = first + 1;
    while (end < batch->count && (uint64_t)(rows[end] - rows[end - 1] - 1) < (uint64_t)stride &&
           rows[end] - rows[first] < most)
        end++;
    return end - first;
}

static Selection rows_of(const Feed *feed, const Selection *selection, int64_t first, int64_t count) {
    Selection rows = *selection;
    rows.start[feed->picked_axis] = first;
    rows.step[feed->picked_axis] = 1;
    rows.shape.extent[feed->picked_axis] = count;
    return rows;
}

void picked_open(Feed *feed, int axis, const Picking *picking) {
    feed->picking = picking;
    feed->picked_axis = axis;
    feed->all = rows_of(feed, &feed->all, 0, feed_info(feed)->shape.extent[axis]);
}

// The selection is `outer` times the picks, of `inner_bytes` each.
typedef struct {
    Feed *feed;
    Reader *reader;
    const Selection *selection;
    int64_t repeats, outer, inner_bytes;
    // The chunks that the last row lies in end at `band_end`, and `unread` of their rows were passed over.
    int64_t last, band_end, unread;
} Picker;

static Status read_rows(const Picker *picker, int64_t first, int64_t count, int64_t weight, char *to) {
    Selection rows = rows_of(picker->feed, picker->selection, first, count);
    if (!to)
        TRY(buffer_reserve(&picker->reader->rows, picker->outer * count * picker->inner_bytes));
    return feed_read(picker->feed, picker->reader, &rows, picker->repeats * weight,
                     to ? to : picker->reader->rows.data);
}

// A cached chunk goes when all its records are taken. Those that no pick needs are given up for them, as soon
// as the picks move on, by taking the last row again that many times.
static Status pass_to(Picker *picker, int64_t row) {
    const SourceInfo *source = feed_info(picker->feed);
    int axis = picker->feed->picked_axis;
    if (source->chunk[axis] == 1 || !picking_ascends(picker->feed->picking))
        return STATUS_OK;
    picker->unread += picker->band_end ? min64(row, picker->band_end) - picker->last - 1 : 0;
    if (row >= picker->band_end) {
        if (picker->unread)
            TRY(read_rows(picker, picker->last, 1, picker->unread, NULL));
        int64_t band = source_chunk_start(source, axis, row);
        picker->unread = picker->band_end ? row - band : 0;
        picker->band_end = band + source->chunk[axis];
        int file = last_at_or_before(source->first_row, sizeof(int64_t), source->n_files, row);
        if (axis == 0 && file + 1 < source->n_files)
            picker->band_end = min64(picker->band_end, source->first_row[file + 1]);
    }
    picker->last = row;
    return STATUS_OK;
}

static inline void copy_rows(char *to, const char *from, const int64_t *rows, int64_t count, size_t size) {
    for (int64_t i = 0; i < count; i++)
        memcpy(to + (size_t)i * size, from + (size_t)(rows[i] - rows[0]) * size, size);
}

static Status read_run(Picker *picker, const int64_t *rows, int64_t count, char *to) {
    int64_t span = rows[count - 1] - rows[0] + 1, size = picker->inner_bytes;
    bool is_direct = span == count && picker->outer == 1;
    TRY(read_rows(picker, rows[0], span, 1, is_direct ? to : NULL));
    for (int64_t k = 0; !is_direct && k < picker->outer; k++) {
        char *part = to + k * picker->selection->shape.extent[picker->feed->picked_axis] * size;
        const char *from = picker->reader->rows.data + k * span * size;
        switch (size) { // constant sizes make plain moves
        case 2: copy_rows(part, from, rows, count, 2); break;
        case 4: copy_rows(part, from, rows, count, 4); break;
        case 8: copy_rows(part, from, rows, count, 8); break;
        default: copy_rows(part, from, rows, count, (size_t)size);
        }
    }
    picker->last = rows[count - 1];
    return STATUS_OK;
}

Status picked_read(Feed *feed, Reader *reader, const Selection *selection, int64_t repeats, char *records) {
    if (!feed->picking)
        return feed_read(feed, reader, selection, repeats, records);
    const SourceInfo *source = feed_info(feed);
    const Shape *shape = &selection->shape;
    int axis = feed->picked_axis;
    if (source->is_row_numbers) {
        picking_rows(feed->picking, selection->start[0], selection->step[0], shape->extent[0],
                     (int64_t *)(void *)records);
        return STATUS_OK;
    }
    Picker picker = {feed,
                     reader,
                     selection,
                     repeats,
                     shape_span(shape, 0, axis),
                     shape_span(shape, axis + 1, shape->rank) * source->record_bytes};
    int64_t row_bytes = max64(1, picker.outer * picker.inner_bytes),
            stride = min64(1 + GAP_BYTES / row_bytes, source->chunk_bytes ? source->chunk[axis] : INT64_MAX),
            most = stride == 1 && picker.outer == 1 ? INT64_MAX : READ_AHEAD_BYTES / row_bytes;
    Batch batch;
    for (batch.done = batch.count = 0; next_batch(feed, selection, &batch);)
        for (int64_t k = 0, count; k < batch.count; k += count) {
            TRY(pass_to(&picker, batch.rows[k]));
            count = run_length(&batch, k, stride,
                               picker.band_end ? min64(most, picker.band_end - batch.rows[k]) : most);
            TRY(read_run(&picker, batch.rows + k, count, records + (batch.done + k) * picker.inner_bytes));
        }
    return STATUS_OK;
}

Status picked_visit(const Feed *feed, const Selection *selection, char *records, PieceVisitor visit,
                    void *context) {
    if (!feed->picking)
        return feed_visit(feed, selection, records, visit, context);
    int64_t row_bytes =
        shape_span(&selection->shape, 1, selection->shape.rank) * feed_info(feed)->record_bytes;
    Batch batch;
    for (batch.done = batch.count = 0; next_batch(feed, selection, &batch);)
        for (int64_t k = 0, count; k < batch.count; k += count) {
            count = run_length(&batch, k, 1, INT64_MAX);
            Selection rows = rows_of(feed, selection, batch.rows[k], count);
            TRY(feed_visit(feed, &rows, records + (batch.done + k) * row_bytes, visit, context));
        }
    return STATUS_OK;
}

// A list that falls has passed what lies below its first row, too.
void picked_span(const Feed *feed, Selection *selection) {
    int axis = feed->picked_axis;
    int64_t ends[2], first;
    if (!feed->picking || !shape_count(&selection->shape))
        return;
    picking_rows(feed->picking, selection->start[axis],
                 (selection->shape.extent[axis] - 1) * selection->step[axis], 2, ends);
    picking_rows(feed->picking, 0, 1, 1, &first);
    first = max64(first, ends[0]);
    *selection = rows_of(feed, selection, first, max64(1, ends[1] - first + 1));
}

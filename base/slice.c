#include "base/slice.h"

#include <inttypes.h>
#include <string.h>

#include "base/scalar.h"

static bool accept(const char **at, const char *token) {
    *at += strspn(*at, " \t\n");
    bool found = strncmp(*at, token, strlen(token)) == 0;
    *at += found ? strlen(token) : 0;
    return found;
}

static bool accept_integer(const char **at, int64_t *integer) {
    const char *after = *at;
    bool negative = accept(&after, "-");
    Scalar number, whole;
    size_t length = scalar_scan(after, &number);
    if (!length || !type_floor(TYPE_I64, number, false, &whole) ||
        scalar_compare(number, whole) != ORDER_EQUAL)
        return false;
    *integer = negative ? -whole.i : whole.i;
    *at = after + length;
    return true;
}

static bool parse_item(const char **at, SliceItem *item) {
    *item = SLICE_ALL;
    if (accept(at, "..."))
        item->kind = SLICE_REST;
    else if (accept(at, "None"))
        item->kind = SLICE_NEW_AXIS;
    if (item->kind != SLICE_RANGE)
        return true;
    bool has_start = accept_integer(at, &item->start);
    if (!accept(at, ":")) {
        item->kind = SLICE_INDEX;
        return has_start;
    }
    accept_integer(at, &item->stop);
    if (accept(at, ":"))
        accept_integer(at, &item->step);
    return true;
}

Status slice_parse(const char *text, Slice *slice) {
    const char *at = text;
    bool bracketed = accept(&at, "["), good = true;
    int ellipses = 0;
    slice->count = 0;
    do {
        if (slice->count == COUNT_OF(slice->items))
            return FAIL(STATUS_CONFIG, "the slice has too many entries");
        SliceItem *item = &slice->items[slice->count++];
        good = parse_item(&at, item);
        ellipses += item->kind == SLICE_REST;
        if (item->step < 1)
            return FAIL(STATUS_CONFIG, "the steps of a slice must be positive, and \"%.200s\" has %" PRId64,
                        text, item->step);
    } while (good && accept(&at, ",") && accept(&at, "") && *at && *at != ']');
    if (!good || ellipses > 1 || (bracketed && !accept(&at, "]")) || !accept(&at, "") || *at)
        return FAIL(STATUS_CONFIG,
                    "cannot read the slice \"%.200s\" at column %d; write it as in \"100:200, :, 3\"", text,
                    (int)(at - text) + 1);
    return STATUS_OK;
}

int64_t slice_position(int64_t position, int64_t extent) {
    return clamp64(position < 0 ? position + extent : position, 0, extent);
}

int64_t slice_count(SliceItem range, int64_t extent) {
    return ceil_div(max64(0, slice_position(range.stop, extent) - slice_position(range.start, extent)),
                    range.step);
}

static Status apply_item(SliceItem item, const Shape *whole, Shape *shape, View *view) {
    int64_t extent = item.kind == SLICE_NEW_AXIS ? 1 : whole->extent[view->rank];
    if (item.kind == SLICE_INDEX) {
        if (item.start < -extent || item.start >= extent)
            return FAIL(STATUS_INPUT,
                        "index %" PRId64 " of the slice is out of range for axis %d of shape %s", item.start,
                        (int)view->rank, shape_text(whole).text);
        view->axis[view->rank++] = (AxisMap){FIXED_AXIS, slice_position(item.start, extent), 1};
        return STATUS_OK;
    }
    if (shape->rank == MAX_RANK)
        return FAIL(STATUS_INPUT, "an array may have at most %d axes", MAX_RANK);
    int64_t start = slice_position(item.start, extent), count = slice_count(item, extent);
    if (item.kind != SLICE_NEW_AXIS)
        view->axis[view->rank++] = (AxisMap){shape->rank, start, count > 1 ? item.step : 1};
    shape->extent[shape->rank++] = count;
    return STATUS_OK;
}

bool slice_spell_out(const SliceItem *items, int count, int rank, Slice *full) {
    int unnamed = rank;
    for (int k = 0; k < count; k++)
        unnamed -= items[k].kind == SLICE_RANGE || items[k].kind == SLICE_INDEX;
    full->count = 0;
    if (unnamed < 0 || count + unnamed > COUNT_OF(full->items))
        return false;
    for (int k = 0; k <= count; k++) {
        if (k < count && items[k].kind != SLICE_REST)
            full->items[full->count++] = items[k];
        else
            for (; unnamed; unnamed--)
                full->items[full->count++] = SLICE_ALL;
    }
    return true;
}

Status slice_apply(const Slice *slice, const Shape *whole, Shape *shape, View *view) {
    Slice full;
    if (!slice_spell_out(slice->items, slice->count, whole->rank, &full))
        return FAIL(STATUS_INPUT, "the slice has too many entries for shape %s", shape_text(whole).text);
    *shape = (Shape){0};
    *view = (View){0};
    for (int k = 0; k < full.count; k++)
        TRY(apply_item(full.items[k], whole, shape, view));
    return STATUS_OK;
}

#include "base/shape.h"

#include <inttypes.h>
#include <string.h>

int64_t shape_span(const Shape *shape, int first, int end) {
    int64_t count = 1;
    for (int a = first; a < end; a++)
        if (shape->extent[a] >= 0 && __builtin_mul_overflow(count, shape->extent[a], &count))
            count = INT64_MAX;
    return count;
}

int64_t shape_count(const Shape *shape) {
    return shape_span(shape, 0, shape->rank);
}

bool shape_equal(const Shape *a, const Shape *b) {
    return a->rank == b->rank && memcmp(a->extent, b->extent, (size_t)a->rank * sizeof *a->extent) == 0;
}

bool shape_is_decided(const Shape *shape) {
    for (int a = 0; a < shape->rank; a++)
        if (shape->extent[a] < 0)
            return false;
    return true;
}

void shape_strides(const Shape *shape, int64_t unit, int64_t *stride) {
    for (int a = shape->rank - 1; a >= 0; a--) {
        stride[a] = unit;
        unit = (int64_t)((uint64_t)unit * (uint64_t)shape->extent[a]); // may wrap if the array is empty
    }
}

Phrase shape_text(const Shape *shape) {
    Phrase text = phrase("(");
    for (int a = 0; a < shape->rank; a++)
        text = phrase("%s%s%s", text.text, a ? ", " : "",
                      shape->extent[a] < 0 ? "?" : phrase("%" PRId64, shape->extent[a]).text);
    return phrase("%s%s)", text.text, shape->rank == 1 ? "," : "");
}

int64_t box_first_index(const Box *box, const Shape *whole) {
    int64_t index = 0;
    for (int a = 0; a < whole->rank; a++)
        index = index * whole->extent[a] + box->origin[a];
    return index;
}

int64_t positions_within(int64_t start, int64_t step, int64_t count, int64_t low, int64_t high,
                         int64_t *first) {
    *first = low <= start ? 0 : ceil_div(low - start, step);
    int64_t end = high <= start ? 0 : min64(count, ceil_div(high - start, step));
    return max64(0, end - *first);
}

View view_identity(int rank) {
    View view = {.rank = rank};
    for (int a = 0; a < rank; a++)
        view.axis[a] = (AxisMap){a, 0, 1};
    return view;
}

void view_compose(const View *inner, const View *outer, View *result) {
    result->rank = inner->rank;
    for (int a = 0; a < inner->rank; a++) {
        AxisMap map = inner->axis[a];
        if (map.from != FIXED_AXIS) {
            AxisMap via = outer->axis[map.from];
            map = (AxisMap){via.from, map.start + map.step * via.start,
                            via.from == FIXED_AXIS ? 1 : map.step * via.step};
        }
        result->axis[a] = map;
    }
}

bool index_advance(int64_t *index, const int64_t *extent, int rank) {
    for (int a = rank - 1; a >= 0; a--) {
        if (++index[a] < extent[a])
            return true;
        index[a] = 0;
    }
    return false;
}

static inline void copy_items(int64_t count, size_t item_bytes, char *to, int64_t to_stride, const char *from,
                              int64_t from_stride) {
    for (int64_t i = 0; i < count; i++)
        memcpy(to + i * to_stride, from + i * from_stride, item_bytes);
}

static void copy_row(int64_t count, int64_t item_bytes, char *to, int64_t to_stride, const char *from,
                     int64_t from_stride) {
    if (from_stride == 0 && to_stride == item_bytes) { // a fill: double what is already there
        memcpy(to, from, (size_t)item_bytes);
        for (int64_t done = 1; done < count; done *= 2)
            memcpy(to + done * item_bytes, to, (size_t)(min64(done, count - done) * item_bytes));
        return;
    }
    switch (item_bytes) { // a constant size makes each copy one move
    case 1: copy_items(count, 1, to, to_stride, from, from_stride); break;
    case 2: copy_items(count, 2, to, to_stride, from, from_stride); break;
    case 4: copy_items(count, 4, to, to_stride, from, from_stride); break;
    case 8: copy_items(count, 8, to, to_stride, from, from_stride); break;
    default: copy_items(count, (size_t)item_bytes, to, to_stride, from, from_stride);
    }
}

void copy_strided(const Shape *shape, int64_t item_bytes, void *to, const int64_t *to_stride,
                  const void *from, const int64_t *from_stride) {
    if (shape_count(shape) == 0)
        return;
    // Trailing axes that are dense on both sides become one item.
    int last = shape->rank - 1;
    while (last >= 0 &&
           (shape->extent[last] == 1 || (to_stride[last] == item_bytes && from_stride[last] == item_bytes)))
        item_bytes *= shape->extent[last--];
    if (last < 0) {
        memcpy(to, from, (size_t)item_bytes);
        return;
    }
    int64_t index[MAX_RANK] = {0};
    do {
        int64_t to_offset = 0, from_offset = 0;
        for (int a = 0; a < last; a++) {
            to_offset += index[a] * to_stride[a];
            from_offset += index[a] * from_stride[a];
        }
        copy_row(shape->extent[last], item_bytes, (char *)to + to_offset, to_stride[last],
                 (const char *)from + from_offset, from_stride[last]);
    } while (index_advance(index, shape->extent, last));
}

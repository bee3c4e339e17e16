#include "stages/expr/scope.h"

static int64_t most_of(const Scope *scope, int64_t extent) {
    return extent < 0 ? scope->sizes.items[-1 - extent].most : extent;
}

int64_t scope_new_size_within(Scope *scope, int64_t extent) {
    int64_t most = most_of(scope, extent);
    PUSH(scope->arena, scope->sizes, (OpenSize){-1, .most = most});
    return -scope->sizes.count;
}

int64_t scope_join_sizes(Scope *scope, int64_t a, int64_t b) {
    int64_t most = max64(most_of(scope, a), most_of(scope, b));
    PUSH(scope->arena, scope->sizes, (OpenSize){-1, {a, b}, .most = most});
    return -scope->sizes.count;
}

int64_t scope_new_size(Scope *scope) {
    return scope_join_sizes(scope, 0, 0);
}

int64_t scope_count_range(Scope *scope, int64_t extent, SliceItem range) {
    if (extent >= 0)
        return slice_count(range, extent);
    if (range.start == 0 && range.stop == INT64_MAX && range.step == 1)
        return extent;
    // Shapes are equal only if they name the same sizes, as those of x[1:] and y[:-1] should.
    if (range.start >= 0 && range.stop < 0)
        range.start = size_add(range.start, -range.stop), range.stop = INT64_MAX;
    EACH (size, scope->sizes)
        if (size->joined[0] == extent && size->range.start == range.start && size->range.stop == range.stop &&
            size->range.step == range.step)
            return -1 - (size - scope->sizes.items);
    int64_t most = slice_count(range, most_of(scope, extent));
    PUSH(scope->arena, scope->sizes, (OpenSize){-1, {extent, extent}, range, most});
    return -scope->sizes.count;
}

int64_t scope_count_blocks(Scope *scope, int64_t extent, int64_t block) {
    return scope_count_range(scope, extent, (SliceItem){SLICE_RANGE, 0, INT64_MAX, block});
}

// A joined size comes after its two parts, so one pass settles all that can be.
void scope_decide_size(Scope *scope, int64_t extent, int64_t value) {
    OpenSize *sizes = scope->sizes.items;
    sizes[-1 - extent].value = value;
    EACH (size, scope->sizes) {
        if (!size->joined[0])
            continue;
        int64_t a = sizes[-1 - size->joined[0]].value, b = sizes[-1 - size->joined[1]].value;
        size->value = a < 0 || b < 0 ? -1 : size->range.step ? slice_count(size->range, a) : a == 1 ? b : a;
    }
}

Shape scope_shape(const Scope *scope, const Shape *shape) {
    Shape settled = *shape;
    for (int a = 0; a < shape->rank; a++)
        if (shape->extent[a] < 0 && scope->sizes.items[-1 - shape->extent[a]].value >= 0)
            settled.extent[a] = scope->sizes.items[-1 - shape->extent[a]].value;
    return settled;
}

Shape scope_largest_shape(const Scope *scope, const Shape *shape) {
    Shape largest = *shape;
    for (int a = 0; a < shape->rank; a++)
        largest.extent[a] =
            most_of(scope, shape->extent[a]) ? most_of(scope, shape->extent[a]) : shape->extent[a];
    return largest;
}

const char *scope_calendar(const Scope *scope, const char *units) {
    return table_get(&scope->calendars, &units, sizeof units);
}

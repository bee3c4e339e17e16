#include "kernels/column.h"

void lanes_flat(int64_t count, Lanes *lanes) {
    lanes->outer = lanes->inner = 1;
    lanes->length = count;
    lanes->kept.rank = lanes->along.rank = 0;
    lanes->kept.base = lanes->along.base = 0;
    index_map_append(&lanes->along, count, 1);
}

void lanes_of_box(const Box *box, const Shape *whole, int axis_first, int axis_count, Lanes *lanes) {
    int axis_end = axis_first + axis_count;
    lanes_flat(1, lanes);
    lanes->outer = shape_span(&box->shape, 0, axis_first);
    lanes->length = shape_span(&box->shape, axis_first, axis_end);
    lanes->inner = shape_span(&box->shape, axis_end, whole->rank);
    for (int a = 0; a < whole->rank; a++) {
        bool is_along = a >= axis_first && a < axis_end;
        IndexMap *map = is_along ? &lanes->along : &lanes->kept;
        int64_t stride = shape_span(whole, a + 1,
                                    is_along         ? axis_end
                                    : a < axis_first ? axis_first
                                                     : whole->rank);
        if (a < axis_first)
            stride *= shape_span(whole, axis_end, whole->rank);
        map->base += box->origin[a] * stride;
        index_map_append(map, box->shape.extent[a], stride);
    }
}

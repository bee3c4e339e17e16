#include "pipeline/read/scale.h"

#include <string.h>

#include "base/budget.h"
#include "pipeline/read/store.h"

// Whole chunks, so that none is decoded twice, but not many, as H5Dread takes memory for each.
int64_t scale_choose_block(hid_t dataset, int64_t usual) {
    enum { MOST_CHUNKS = 256 };
    SCOPED hid_t creation = H5Dget_create_plist(dataset);
    Filter filters[MAX_FILTERS];
    hsize_t stored_chunk;
    int n_filters = filters_read(creation, filters);
    for (int k = 0; k < n_filters; k++)
        filter_offer_to_library(&filters[k]);
    if (H5Pget_layout(creation) != H5D_CHUNKED || H5Pget_chunk(creation, 1, &stored_chunk) < 1)
        return usual;
    int64_t chunk = max64(1, (int64_t)(stored_chunk & INT64_MAX));
    return !n_filters && chunk > usual ? usual : chunk * clamp64(usual / chunk, 1, MOST_CHUNKS);
}

bool scale_open(Arena *arena, const Variable *variable, int axis, Scale *scale) {
    *scale = (Scale){.dataset = variable->dimensions[axis].scale,
                     .length = variable->shape.extent[axis],
                     .fault = variable->dimensions[axis].fault};
    if (scale->dataset < 0 || h5_is_bare_dimension(scale->dataset))
        return false;
    SCOPED hid_t type = H5Dget_type(scale->dataset);
    SCOPED hid_t space = H5Dget_space(scale->dataset);
    Shape shape;
    if (!h5_shape(space, &shape) || shape.rank != 1 || !h5_element_type(type, &scale->conversion.stored))
        return false;
    scale->n_stored = variable->may_have_grown ? min64(shape.extent[0], scale->length) : shape.extent[0];
    scale->block = scale_choose_block(scale->dataset, 32768);
    if (scale->n_stored > scale->length || (!variable->is_netcdf && scale->n_stored < scale->length))
        return false;
    if (conventions_read(arena, scale->dataset, variable->is_netcdf, &scale->conversion, &scale->meaning) !=
        STATUS_OK)
        scale->fault = arena_format(arena, "%s", failure_text());
    return !scale->fault;
}

int64_t scale_reading_bytes(const Scale *scale) {
    return size_mul(scale->block, 4 * (int64_t)type_size(scale->conversion.stored));
}

static Status read_block(const Scale *scale, hsize_t start, hsize_t step, hsize_t count, Buffer *buffer) {
    ElemType type = scale->conversion.stored;
    SCOPED hid_t space = H5Dget_space(scale->dataset);
    SCOPED hid_t memory = H5Screate_simple(1, &count, NULL);
    TRY(buffer_reserve(buffer, (int64_t)count * type_size(type)));
    memset(buffer->data, 0, count * (size_t)type_size(type)); // H5Dread may leave unwritten values untouched
    return H5Sselect_hyperslab(space, H5S_SELECT_SET, &start, &step, &count, NULL) >= 0 &&
                   H5Dread(scale->dataset, h5_native_type(type), memory, space, H5P_DEFAULT, buffer->data) >=
                       0
               ? STATUS_OK
               : FAIL(STATUS_INPUT, "a dimension scale %s", h5_fault().text);
}

Status scale_read(const Scale *scale, int64_t start, int64_t step, int64_t count, ValueVisitor visit,
                  void *context) {
    Buffer buffer = {0};
    Status status = STATUS_OK;
    int64_t size = type_size(scale->conversion.stored);
    while (count && start < scale->n_stored) {
        int64_t end = min64(scale->n_stored, size_add(start / scale->block * scale->block, scale->block));
        int64_t taken = min64(count, ceil_div(end - start, step));
        TRY_GOTO(read_block(scale, (hsize_t)start, (hsize_t)step, (hsize_t)taken, &buffer));
        for (int64_t k = 0; k < taken; k++)
            TRY_GOTO(visit(context, conversion_load(&scale->conversion, buffer.data + k * size)));
        start += taken * step;
        count -= taken;
    }
    for (; count; count--)
        TRY_GOTO(visit(context, scalar_real(NAN)));
done:
    buffer_free(&buffer);
    return status;
}

#include "pipeline/read/text_scale.h"

#include <string.h>

#include "base/budget.h"
#include "pipeline/h5/activity.h"

// What libhdf5 may allocate for a usual string of variable length.
enum { VARIABLE_BYTES = 64 };

bool text_scale_open(const Variable *variable, int axis, TextScale *scale) {
    *scale = (TextScale){.dataset = variable->dimensions[axis].scale, .length = variable->shape.extent[axis]};
    if (scale->dataset < 0)
        return false;
    SCOPED hid_t type = H5Dget_type(scale->dataset);
    SCOPED hid_t space = H5Dget_space(scale->dataset);
    Shape shape;
    if (H5Tget_class(type) != H5T_STRING || !h5_shape(space, &shape) || shape.extent[0] != scale->length)
        return false;
    scale->is_variable = H5Tis_variable_str(type) > 0;
    if (shape.rank != 1 && (shape.rank != 2 || scale->is_variable))
        return false;
    scale->entry_bytes = size_mul((int64_t)H5Tget_size(type), shape_span(&shape, 1, shape.rank));
    if (scale->entry_bytes == 0)
        return false;
    scale->block = scale_choose_block(scale->dataset, clamp64(64 * KIB / scale->entry_bytes, 1, 4096));
    return true;
}

int64_t text_scale_reading_bytes(const TextScale *scale) {
    return size_mul(scale->block, size_mul(4, scale->is_variable ? VARIABLE_BYTES : scale->entry_bytes));
}

static Status read_block(const TextScale *scale, int64_t first, int64_t count, Buffer *buffer) {
    H5_BRIEF_CALL(scale->dataset);
    SCOPED hid_t type = H5Dget_type(scale->dataset);
    SCOPED hid_t space = H5Dget_space(scale->dataset);
    hsize_t start[2] = {(hsize_t)first, 0},
            extent[2] = {(hsize_t)count, (hsize_t)scale->entry_bytes / H5Tget_size(type)};
    SCOPED hid_t memory = H5Screate_simple(H5Sget_simple_extent_ndims(space), extent, NULL);
    TRY(buffer_reserve(buffer, count * scale->entry_bytes));
    memset(buffer->data, 0, (size_t)(count * scale->entry_bytes));
    return H5Sselect_hyperslab(space, H5S_SELECT_SET, start, NULL, extent, NULL) >= 0 &&
                   H5Dread(scale->dataset, type, memory, space, H5P_DEFAULT, buffer->data) >= 0
               ? STATUS_OK
               : FAIL(STATUS_INPUT, "a dimension scale %s", h5_fault().text);
}

// Frees a string of variable length.
static uint64_t take_hash(const TextScale *scale, const char *entry) {
    char *own = NULL;
    if (scale->is_variable)
        memcpy(&own, entry, sizeof own);
    size_t length = !scale->is_variable ? strnlen(entry, (size_t)scale->entry_bytes) : own ? strlen(own) : 0;
    const char *text = own ? own : entry;
    while (length && text[length - 1] == ' ')
        length--;
    uint64_t hash = hash_bytes(text, length);
    H5free_memory(own);
    return hash;
}

Status text_scale_read(const TextScale *scale, ValueVisitor visit, void *context) {
    Buffer buffer = {0};
    Status status = STATUS_OK;
    for (int64_t first = 0; status == STATUS_OK && first < scale->length; first += scale->block) {
        int64_t count = min64(scale->block, scale->length - first);
        TRY_GOTO(read_block(scale, first, count, &buffer));
        for (int64_t k = 0; k < count; k++) {
            uint64_t hash = take_hash(scale, buffer.data + k * scale->entry_bytes);
            status = status == STATUS_OK ? visit(context, scalar_uint(hash)) : status;
        }
    }
done:
    buffer_free(&buffer);
    return status;
}

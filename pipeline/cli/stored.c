#include "pipeline/cli/stored.h"

#include <stdlib.h>
#include <string.h>

#include "pipeline/config/yaml_tree.h"
#include "pipeline/read/store.h"

const Value *stored_config(Arena *arena, hid_t file) {
    const char *text = h5_text_dataset(arena, file, "provenance/resolved_config");
    const Value *root = NULL;
    return text && yaml_load(arena, "resolved_config", text, false, &root) == STATUS_OK ? root : NULL;
}

const Value *stored_config_get(const Value *map, const char *key) {
    if (map && map->kind == VALUE_MAP)
        EACH (entry, map->entries)
            if (strcmp(entry->key->text, key) == 0)
                return entry->value;
    return NULL;
}

Status stored_unreadable(const Stored *stored, const char *path) {
    const char *filter = filter_name(stored->lacked_filter);
    return stored->lacked_filter ? FAIL(STATUS_INPUT, "%s needs the filter %s, which this build lacks", path,
                                        filter ? filter : phrase("%d", stored->lacked_filter).text)
                                 : FAIL(STATUS_INPUT, "%s cannot be read: %s", path, h5_reason().text);
}

// Takes whole trailing axes while they fit, and part of the next.
static void next_box(Slabs *slabs, int64_t most) {
    const Shape *whole = &slabs->stored->shape;
    int64_t rest = slabs->first;
    bool is_open = true;
    slabs->box.shape.rank = whole->rank;
    slabs->count = 1;
    for (int a = whole->rank - 1; a >= 0; rest /= whole->extent[a--]) {
        slabs->box.origin[a] = rest % whole->extent[a];
        slabs->box.shape.extent[a] =
            is_open ? min64(whole->extent[a] - slabs->box.origin[a], most / slabs->count) : 1;
        slabs->count *= slabs->box.shape.extent[a];
        is_open = slabs->box.shape.extent[a] == whole->extent[a] && is_open;
    }
}

bool slabs_next(Slabs *slabs) {
    const Stored *stored = slabs->stored;
    int64_t total = shape_count(&stored->shape),
            most = h5_is_attribute(stored->id) ? total : min64(total, slabs->most ? slabs->most : MIB);
    slabs->first += slabs->count;
    if (slabs->first >= total)
        return false;
    next_box(slabs, most);
    slabs->buffer =
        slabs->buffer ? slabs->buffer : must_realloc(NULL, (size_t)(most * type_size(stored->type)));
    slabs->has_failed = !stored_read_box(stored, &slabs->box, slabs->buffer);
    return !slabs->has_failed;
}

static bool read_points(const Stored *stored, const int64_t *positions, int64_t count, ElemType type,
                        void *values) {
    int rank = stored->shape.rank;
    hsize_t *points = must_realloc(NULL, (size_t)(count * rank) * sizeof *points);
    for (int64_t k = 0; k < count; k++)
        for (int64_t a = rank - 1, rest = positions[k]; a >= 0; rest /= stored->shape.extent[a--])
            points[k * rank + a] = (hsize_t)(rest % stored->shape.extent[a]);
    SCOPED hid_t space = H5Dget_space(stored->id);
    SCOPED hid_t memory = h5_space(&(Shape){1, {count}});
    bool good = H5Sselect_elements(space, H5S_SELECT_SET, (size_t)count, points) >= 0 &&
                H5Dread(stored->id, h5_native_type(type), memory, space, H5P_DEFAULT, values) >= 0;
    free(points);
    return good;
}

bool stored_sample(const Stored *stored, const int64_t *positions, int64_t count, double *values) {
    bool good = read_points(stored, positions, count, TYPE_F64, values);
    double fill = scalar_to_real(stored_count(stored->id, "_FillValue"));
    for (int64_t k = 0; good && k < count; k++)
        values[k] = values[k] == fill ? NAN : values[k];
    return good;
}

Scalar stored_element(const Stored *stored, int64_t position) {
    _Alignas(8) char bytes[8];
    return read_points(stored, &position, 1, stored->type, bytes) ? scalar_load(stored->type, bytes, 0)
                                                                  : scalar_real(NAN);
}

const char *stored_scale_name(Arena *arena, hid_t group, const Stored *array, int axis) {
    SCOPED_STORED Stored axes = stored_attribute(group, "axes");
    const char **names =
        axes.is_text && shape_count(&axes.shape) == array->shape.rank ? stored_texts(arena, &axes) : NULL;
    if (!names || strcmp(names[axis], ".") == 0)
        return NULL;
    SCOPED_STORED Stored scale = stored_dataset(group, names[axis]);
    return scale.is_numeric && scale.shape.rank == 1 && scale.shape.extent[0] == array->shape.extent[axis]
               ? names[axis]
               : NULL;
}

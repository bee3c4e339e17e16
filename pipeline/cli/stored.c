#include "pipeline/cli/stored.h"

#include <stdlib.h>
#include <string.h>

#include "pipeline/config/yaml_tree.h"
#include "pipeline/h5/activity.h"
#include "pipeline/read/store.h"

Status stored_open(const char *path, hid_t *file) {
    TRY(h5_open(path, file));
    Scalar format = stored_count(*file, "ppipe_format");
    if (scalar_is_missing(format) || H5Lexists(*file, "results", H5P_DEFAULT) <= 0)
        return FAIL(STATUS_INPUT, "%s is not a ppipe result; `ppipe init` makes a config for such a file",
                    path);
    return scalar_compare(format, scalar_int(RESULT_FORMAT)) != ORDER_GREATER
               ? STATUS_OK
               : FAIL(STATUS_INPUT, "%s has result format %s, and this ppipe reads up to %d", path,
                      scalar_text(format, TYPE_F64).text, RESULT_FORMAT);
}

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

typedef struct {
    Arena *arena;
    Names names;
} Listing;

static herr_t add_member(hid_t group, const char *name, const H5L_info_t *link, void *context) {
    Listing *listing = context;
    (void)group;
    if (link->type == H5L_TYPE_HARD)
        PUSH(listing->arena, listing->names, arena_format(listing->arena, "%s", name));
    return 0;
}

Names stored_members(Arena *arena, hid_t group) {
    Listing listing = {arena};
    if (H5Literate(group, H5_INDEX_CRT_ORDER, H5_ITER_INC, NULL, add_member, &listing) < 0 &&
        !listing.names.count)
        H5Literate(group, H5_INDEX_NAME, H5_ITER_INC, NULL, add_member, &listing);
    return listing.names;
}

static herr_t add_attribute(hid_t object, const char *name, const H5A_info_t *info, void *context) {
    Listing *listing = context;
    (void)object, (void)info;
    PUSH(listing->arena, listing->names, arena_format(listing->arena, "%s", name));
    return 0;
}

Names stored_attributes(Arena *arena, hid_t object) {
    Listing listing = {arena};
    H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_INC, NULL, add_attribute, &listing);
    return listing.names;
}

static Stored describe(hid_t id) {
    Stored stored = {id};
    if (id < 0)
        return stored;
    SCOPED hid_t type = h5_type_of(id);
    SCOPED hid_t space = h5_space_of(id);
    bool has_shape = h5_shape(space, &stored.shape);
    stored.is_numeric = has_shape && h5_element_type(type, &stored.type);
    stored.is_text = has_shape && H5Tis_variable_str(type) > 0 && shape_count(&stored.shape) <= INT32_MAX / 8;
    stored.is_scale = !h5_is_attribute(id) && H5Aexists(id, "CLASS") > 0;
    return stored;
}

// Gives a filter of the dataset that neither ppipe nor a plugin decodes, or 0.
static int offer_filters(hid_t dataset) {
    SCOPED hid_t creation = H5Dget_create_plist(dataset);
    Filter filters[MAX_FILTERS];
    int lacked = 0;
    for (int k = 0, count = filters_read(creation, filters); k < count; k++)
        lacked = filter_offer_to_library(&filters[k]) ? lacked : filters[k].id;
    return lacked;
}

Stored stored_dataset(hid_t group, const char *name) {
    Stored stored = describe(H5Dopen2(group, name, H5P_DEFAULT));
    stored.lacked_filter = stored.id >= 0 ? offer_filters(stored.id) : 0;
    return stored;
}

Stored stored_attribute(hid_t object, const char *name) {
    return describe(H5Aopen(object, name, H5P_DEFAULT));
}

void stored_close(const Stored *stored) {
    h5_close(stored->id);
}

static Scalar stored_scalar(const Stored *stored) {
    _Alignas(8) char bytes[8];
    return stored->is_numeric && shape_count(&stored->shape) == 1 &&
                   h5_read_whole(stored->id, h5_native_type(stored->type), bytes)
               ? scalar_load(stored->type, bytes, 0)
               : scalar_real(NAN);
}

Scalar stored_number(hid_t group, const char *name) {
    SCOPED_STORED Stored stored = stored_dataset(group, name);
    return stored_scalar(&stored);
}

Scalar stored_count(hid_t object, const char *attribute) {
    SCOPED_STORED Stored stored = stored_attribute(object, attribute);
    return stored_scalar(&stored);
}

const char **stored_texts(Arena *arena, const Stored *stored) {
    if (!stored->is_text)
        return NULL;
    H5_BRIEF_CALL(stored->id);
    SCOPED hid_t type = h5_type_of(stored->id);
    char **texts = NEW_ARRAY(arena, char *, shape_count(&stored->shape));
    if (!h5_read_whole(stored->id, type, texts))
        return NULL;
    for (int64_t k = 0; k < shape_count(&stored->shape); k++) {
        char *own = texts[k];
        texts[k] = arena_format(arena, "%s", own ? own : "");
        H5free_memory(own);
    }
    return (const char **)texts;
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
    if (slabs->count == total) {
        slabs->has_failed = !h5_read_whole(stored->id, h5_native_type(stored->type), slabs->buffer);
        return !slabs->has_failed;
    }
    SCOPED hid_t space = H5Dget_space(stored->id);
    SCOPED hid_t memory = h5_space(&slabs->box.shape);
    slabs->has_failed =
        h5_select_box(space, &slabs->box) < 0 ||
        H5Dread(stored->id, h5_native_type(stored->type), memory, space, H5P_DEFAULT, slabs->buffer) < 0;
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

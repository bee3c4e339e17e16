#include "pipeline/cli/arrays.h"

#include <stdlib.h>
#include <string.h>

#include "base/os.h"
#include "pipeline/h5/activity.h"
#include "stages/graph/bins.h"
#include "stages/graph/keys.h"

typedef struct {
    ArraySource *source;
    const char *name, *op;
    hid_t group;
    const Value *options;
    Table scales; // by name, so that a table's members share them
} Group;

static Array *adopt(const Group *group, const char *name, Stored stored) {
    Arena *arena = group->source->arena;
    if (!stored.is_numeric) {
        stored_close(&stored);
        return NULL;
    }
    Array *array = NEW(arena, Array);
    *array = (Array){name, group->name,
                     arena_format(arena, "%s: /results/%s/%s", group->source->path, group->name, name),
                     stored, .fill = scalar_real(NAN)};
    if (!h5_is_attribute(stored.id)) {
        array->units = h5_text_attribute(arena, stored.id, "units");
        array->calendar = h5_text_attribute(arena, stored.id, "calendar");
        array->fill = stored_count(stored.id, "_FillValue");
    }
    PUSH(arena, group->source->open, array);
    return array;
}

static herr_t keep_scale_path(hid_t dataset, unsigned axis, hid_t scale, void *path) {
    (void)dataset, (void)axis;
    return H5Iget_name(scale, path, sizeof(Phrase)) > 0;
}

static ArrayAxis find_dimension(Group *group, const Array *array, int axis) {
    Arena *arena = group->source->arena;
    ArrayAxis found = {arena_format(arena, "dim_%d", axis), array->stored.shape.extent[axis]};
    Phrase path = {""};
    {
        H5_BRIEF_CALL(array->stored.id);
        if (H5DSiterate_scales(array->stored.id, (unsigned)axis, NULL, keep_scale_path, path.text) <= 0)
            return found;
    }
    const char *name = arena_format(arena, "%s", path_name(path.text));
    Array *scale = table_get(&group->scales, name, strlen(name));
    if (!scale && (scale = adopt(group, name, stored_dataset(group->group, name))))
        table_put(arena, &group->scales, name, strlen(name), scale);
    if (scale && shape_equal(&scale->stored.shape, &(Shape){1, {found.length}})) {
        found.name = name;
        found.scale = h5_is_bare_dimension(scale->stored.id) ? NULL : scale;
    }
    return found;
}

// NULL unless it is a dataset of numbers, and no scale.
static Array *open_array(Group *group, const char *name) {
    Stored stored = stored_dataset(group->group, name);
    stored.is_numeric &= !stored.is_scale;
    Array *array = adopt(group, name, stored);
    if (array)
        array->dimensions = NEW_ARRAY(group->source->arena, ArrayAxis, stored.shape.rank);
    for (int a = 0; array && a < stored.shape.rank; a++)
        array->dimensions[a] = find_dimension(group, array, a);
    return array;
}

static bool is_for_each_row(const Array *column, const Array *of) {
    return column && of->stored.shape.rank &&
           shape_equal(&column->stored.shape, &(Shape){1, {of->stored.shape.extent[0]}});
}

static void add_indices(Array *array, Array *indices) {
    if (is_for_each_row(indices, array))
        array->dimensions[0].indices = indices;
}

static bool option_is(const Value *options, const char *key, const char *word) {
    const Value *value = value_get(options, key);
    return value && value->kind == VALUE_TEXT && keyword_equal(value->text, word);
}

static bool is_named_like_indices(const Array *array) {
    return strncmp(array->name, "indices", 7) == 0 && !array->name[7 + strspn(array->name + 7, "_")];
}

// A table's members may have any names. If one is `indices`, the stage's own have the first free name after
// it.
static void find_taken(Group *group, StageArrays *stage) {
    Arena *arena = group->source->arena;
    Names names = stored_members(arena, group->group);
    Arrays all = {0};
    EACH (name, names) {
        Array *array = open_array(group, *name);
        if (array)
            PUSH(arena, all, array);
    }
    Array *indices = NULL;
    if (value_get(group->options, "where") && !option_is(group->options, "save", "value"))
        EACH (array, all)
            if (is_named_like_indices(*array) && (!indices || strlen((*array)->name) > strlen(indices->name)))
                indices = *array;
    EACH (array, all)
        if (*array != indices) {
            add_indices(*array, indices);
            PUSH(arena, stage->values, *array);
        }
    stage->is_table = stage->values.count > 1 ||
                      (stage->values.count && strcmp(stage->values.items[0]->name, "values") != 0);
}

// Only a key without bins has a scale in a skyline's group, so the config describes the others.
static Array *open_key(Group *group, const Array *groups, const char *suffix, const Value *key) {
    Arena *arena = group->source->arena;
    Array *values = open_array(group, arena_format(arena, "keys%s", suffix));
    Array *keys = values ? values : open_array(group, arena_format(arena, "key_edges%s", suffix));
    if (!keys || keys->stored.shape.rank != 1 || (!values && keys->stored.type != TYPE_F64))
        return NULL;
    Array *column = arena_copy(arena, groups, sizeof *groups);
    column->keys = keys, column->units = keys->units, column->calendar = keys->calendar;
    column->name = values ? values->dimensions[0].name : key_axis_name(arena, key);
    column->key_kind = values                             ? KEY_VALUES
                       : option_is(key, "spacing", "log") ? KEY_LOG_BINS
                                                          : KEY_LINEAR_BINS;
    return column;
}

static int64_t count_keys(const Array *column) {
    return column->keys->stored.shape.extent[0] - (column->key_kind != KEY_VALUES);
}

static void find_extras(Group *group, const Array *points, Arrays *extras) {
    Arena *arena = group->source->arena;
    Array *rank = open_array(group, "rank"), *groups = open_array(group, "group");
    if (is_for_each_row(rank, points))
        PUSH(arena, *extras, rank);
    const Value *by = value_get(group->options, "by");
    for (int k = 0; k < value_count(by) && is_for_each_row(groups, points); k++) {
        Array *key =
            open_key(group, groups, value_count(by) > 1 ? phrase("_%d", k).text : "", value_item(by, k));
        if (!key)
            return;
        EACH (outer, *extras)
            (*outer)->groups_per_key = size_mul((*outer)->groups_per_key, max64(count_keys(key), 1));
        key->groups_per_key = 1;
        PUSH(arena, *extras, key);
    }
}

static void find_main(Group *group, StageArrays *stage) {
    static const struct {
        const char *name, *indices;
    } mains[] = {{"value", "index"},
                 {"values", "indices"},
                 {"counts"},
                 {"points", "indices"},
                 {"record_values", "record_indices"},
                 {"count"}};
    for (int k = 0; k < COUNT_OF(mains); k++) {
        Array *array = open_array(group, mains[k].name);
        if (!array)
            continue;
        Array *indices = mains[k].indices ? open_array(group, mains[k].indices) : NULL;
        if (indices && shape_equal(&indices->stored.shape, &array->stored.shape))
            array->found_at = indices;
        if (strcmp(array->name, "value") != 0) // a lane's `index` says nothing of which lane it is
            add_indices(array, indices);
        if (strcmp(array->name, "points") == 0)
            find_extras(group, array, &stage->extras);
        PUSH(group->source->arena, stage->values, array);
        return;
    }
    Stored shown = stored_attribute(group->group, "value");
    shown.is_numeric &= shown.shape.rank == 0;
    Array *array = adopt(group, "value", shown);
    if (array)
        PUSH(group->source->arena, stage->values, array);
}

static Status refuse_unknown(const ArraySource *source, hid_t parent, const char *what, const char *name) {
    Names known = stored_members(source->arena, parent);
    Suggestion nearest = {.word = name};
    EACH (each, known)
        if (strcmp(*each, name) != 0)
            suggestion_offer(&nearest, *each);
    return FAIL(STATUS_INPUT, "%s has no %s \"%s\"%s", source->path, what, name,
                nearest.best ? suggestion_hint(&nearest).text : "; `ppipe show` lists what it has");
}

Status arrays_of_stage(ArraySource *source, const char *name, StageArrays *stage) {
    Arena *arena = source->arena;
    const char *dot = strchr(name, '.'), *own = arena_text(arena, name, strcspn(name, "."));
    SCOPED hid_t results = H5Gopen2(source->file, "results", H5P_DEFAULT);
    SCOPED hid_t id = strchr(own, '/') ? H5I_INVALID_HID : H5Gopen2(results, own, H5P_DEFAULT);
    Group group = {source, own, id < 0 ? NULL : h5_text_attribute(arena, id, "op"), id,
                   stored_config_get(stored_config_get(source->config, "stages"), own)};
    *stage = (StageArrays){name};
    if (!group.op)
        return refuse_unknown(source, results, "stage", own);
    if (dot) {
        Array *array = open_array(&group, dot + 1);
        if (!array)
            return refuse_unknown(source, id, arena_format(arena, "result of \"%s\" called", own), dot + 1);
        PUSH(arena, stage->values, array);
    } else if (strcmp(group.op, "take") == 0) {
        find_taken(&group, stage);
    } else {
        find_main(&group, stage);
    }
    bool is_prefix = strcmp(group.op, "prefix-max") == 0 || strcmp(group.op, "prefix-min") == 0;
    bool is_extreme = strcmp(group.op, "max") == 0 || strcmp(group.op, "min") == 0;
    bool uses_all = scalar_compare(stored_count(id, "n_used"), stored_count(id, "n_elements")) == ORDER_EQUAL;
    stage->fills_high = strstr(group.op, "min");
    stage->may_have_gaps = !dot && (option_is(group.options, "exclusive", "true") ||
                                    (!uses_all && (is_prefix || is_extreme || strcmp(group.op, "take") == 0 ||
                                                   strcmp(group.op, "compute") == 0)));
    if (stage->values.count && !stage->is_table)
        stage->values.items[0]->name = dot ? arena_format(arena, "%s_%s", own, dot + 1) : own;
    return STATUS_OK;
}

void arrays_close(ArraySource *source) {
    EACH (array, source->open)
        stored_close(&(*array)->stored);
    source->open.count = 0;
}

static bool search(const Array *array, bool (*matches)(Scalar x, Scalar other), Scalar other,
                   const JobControl *control) {
    Slabs slabs = {&array->stored};
    ElemType type = array->stored.type;
    bool is_found = false;
    while (!is_found && !control_request(control) && slabs_next(&slabs))
        for (int64_t k = 0; k < slabs.count; k++)
            is_found |= matches(scalar_load(type, slabs.buffer, k), other);
    free(slabs.buffer);
    return is_found;
}

static bool equals(Scalar x, Scalar wanted) {
    return scalar_compare(x, wanted) == ORDER_EQUAL;
}

static bool is_too_large(Scalar x, Scalar fill) {
    return !equals(x, fill) && fabs(scalar_to_real(x)) >= 0x1p53;
}

bool array_has(const Array *array, Scalar wanted, const JobControl *control) {
    return search(array, equals, wanted, control);
}

bool array_fits_float64(const Array *array, const JobControl *control) {
    return !search(array, is_too_large, array->fill, control);
}

static bool same_text(const char *a, const char *b) {
    return a && b ? strcmp(a, b) == 0 : a == b;
}

// What cannot be read counts as different, and fails the export when it is copied.
static bool same_labels(const Array *a, const Array *b) {
    if (a == b)
        return true;
    Slabs x = {&a->stored}, y = {&b->stored};
    bool same = a->stored.type == b->stored.type && same_text(a->units, b->units) &&
                same_text(a->calendar, b->calendar);
    while (same && slabs_next(&x) && slabs_next(&y))
        same = memcmp(x.buffer, y.buffer, (size_t)(x.count * type_size(a->stored.type))) == 0;
    free(x.buffer);
    free(y.buffer);
    return same && !x.has_failed && !y.has_failed;
}

static bool has_name(const ArrayAxis *dimension) {
    const char *name = dimension->name;
    return dimension->scale || strncmp(name, "dim_", 4) != 0 || name[4 + strspn(name + 4, "0123456789_")];
}

const char *dimensions_differ(const ArrayAxis *a, const ArrayAxis *b) {
    if (a->length != b->length)
        return "lengths";
    if (!a->scale != !b->scale || (a->scale && !same_labels(a->scale, b->scale)))
        return "coordinates";
    if (has_name(a) && has_name(b) && strcmp(a->name, b->name) != 0)
        return "names";
    return a->indices && b->indices && !same_labels(a->indices, b->indices) ? "indices" : NULL;
}

static Scalar read_through(Cursor *cursor, Slabs *slabs, const Array *array, int64_t position) {
    const Stored *stored = &array->stored;
    if (cursor->status == STATUS_OK && (position < slabs->first || position >= slabs->first + slabs->count)) {
        slabs->stored = stored, slabs->most = cursor->most, slabs->count = 0;
        slabs->first = stored->shape.rank == 1 ? position - position % cursor->most : position;
        if (!slabs_next(slabs))
            cursor->status = stored_unreadable(stored, array->path);
    }
    return cursor->status == STATUS_OK ? scalar_load(stored->type, slabs->buffer, position - slabs->first)
                                       : scalar_real(NAN);
}

static Scalar read_key(Cursor *cursor, Scalar group) {
    const Array *array = cursor->array;
    if (cursor->status == STATUS_OK && (group.kind != SCALAR_INT || group.i < 0 || count_keys(array) < 1))
        cursor->status = FAIL(STATUS_INPUT, "%s does not go with the stage's keys", array->path);
    if (cursor->status != STATUS_OK)
        return scalar_real(NAN);
    int64_t place = group.i / array->groups_per_key % count_keys(array);
    Scalar key = read_through(cursor, &cursor->other, array->keys, place);
    if (array->key_kind == KEY_VALUES)
        return key;
    double edges[] = {key.f, read_through(cursor, &cursor->other, array->keys, place + 1).f};
    Result bin = {.data = edges, .spacing = array->key_kind == KEY_LOG_BINS ? EDGES_LOG : EDGES_LINEAR};
    return scalar_real(bins_center(&bin, 0));
}

Scalar cursor_read(Cursor *cursor, int64_t position) {
    const Array *array = cursor->array;
    Scalar x = read_through(cursor, &cursor->own, array, position);
    if (array->keys)
        return read_key(cursor, x);
    bool is_missing = scalar_compare(x, array->fill) == ORDER_EQUAL ||
                      (array->found_at && x.kind != SCALAR_REAL &&
                       read_through(cursor, &cursor->other, array->found_at, position).i == -1);
    return is_missing ? scalar_real(NAN) : x;
}

void cursor_free(Cursor *cursor) {
    free(cursor->own.buffer);
    free(cursor->other.buffer);
}

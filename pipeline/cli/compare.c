#include "pipeline/cli/compare.h"

#include <stdlib.h>
#include <string.h>

static Status differs(const char *what, const char *stored, const char *fresh) {
    return FAIL(STATUS_DIFFERENT, "%s is %s in the file, and %s now", what, stored, fresh);
}

static Phrase kind_text(const Stored *array) {
    return array->id < 0 ? phrase("absent")
                         : phrase("%s %s",
                                  array->is_numeric ? type_name(array->type)
                                  : array->is_text  ? "text"
                                                    : "of another type",
                                  shape_text(&array->shape).text);
}

static Phrase index_text(const Shape *shape, int64_t flat) {
    Phrase text = phrase("%s", shape->rank ? "]" : "");
    for (int a = shape->rank - 1; a >= 0; flat /= shape->extent[a--])
        text = phrase("%s%lld%s", a ? ", " : "[", (long long)(flat % shape->extent[a]), text.text);
    return text;
}

static Status compare_numbers(Arena *arena, const char *path, const Stored *stored, const Stored *fresh) {
    Slabs a = {stored}, b = {fresh};
    Status status = STATUS_OK;
    size_t size = (size_t)type_size(stored->type);
    while (status == STATUS_OK && slabs_next(&a) && slabs_next(&b)) {
        if (memcmp(a.buffer, b.buffer, (size_t)a.count * size) == 0)
            continue;
        int64_t k = 0;
        while (memcmp((char *)a.buffer + (size_t)k * size, (char *)b.buffer + (size_t)k * size, size) == 0)
            k++;
        status = differs(arena_format(arena, "%s%s", path, index_text(&stored->shape, a.first + k).text),
                         scalar_text(scalar_load(stored->type, a.buffer, k), stored->type).text,
                         scalar_text(scalar_load(stored->type, b.buffer, k), stored->type).text);
    }
    free(a.buffer);
    free(b.buffer);
    return a.has_failed || b.has_failed ? FAIL(STATUS_INPUT, "%s cannot be read: %s", path, h5_reason().text)
                                        : status;
}

static Status compare_arrays(Arena *arena, const char *path, const Stored *stored, const Stored *fresh) {
    if (strcmp(kind_text(stored).text, kind_text(fresh).text) != 0 ||
        !shape_equal(&stored->shape, &fresh->shape))
        return differs(path, kind_text(stored).text, kind_text(fresh).text);
    const char **a = stored_texts(arena, stored), **b = stored_texts(arena, fresh);
    for (int64_t k = 0; a && b && k < shape_count(&stored->shape); k++)
        if (strcmp(a[k], b[k]) != 0)
            return differs(path, arena_format(arena, "\"%s\"", a[k]), arena_format(arena, "\"%s\"", b[k]));
    return stored->is_numeric ? compare_numbers(arena, path, stored, fresh) : STATUS_OK;
}

// Every version writes these. A file may lack the others, which a later version can have added.
static bool is_always_written(const char *attribute) {
    static const char *const names[] = {"op", "n_elements", "n_missing", "n_used", "units"};
    for (int k = 0; k < COUNT_OF(names); k++)
        if (strcmp(attribute, names[k]) == 0)
            return true;
    return false;
}

// Those that ppipe does not write, such as a user's notes, do not count.
static Status compare_attributes(Arena *arena, const char *path, hid_t stored, hid_t fresh) {
    Names names = stored_attributes(arena, fresh);
    EACH (name, names) {
        SCOPED_STORED Stored a = stored_attribute(stored, *name);
        SCOPED_STORED Stored b = stored_attribute(fresh, *name);
        if ((b.is_numeric || b.is_text) && (a.id >= 0 || is_always_written(*name)))
            TRY(compare_arrays(arena, arena_format(arena, "%s@%s", path, *name), &a, &b));
    }
    return STATUS_OK;
}

static Status compare_groups(Arena *arena, const char *path, hid_t stored, hid_t fresh);

static Status compare_member(Arena *arena, const char *parent, const char *name, hid_t stored, hid_t fresh) {
    const char *path = arena_format(arena, "%s/%s", parent, name);
    SCOPED_STORED Stored a = stored_dataset(stored, name);
    SCOPED_STORED Stored b = stored_dataset(fresh, name);
    // A scale that is new, or that had only a length, is no difference.
    if (a.id >= 0 ? h5_is_bare_dimension(a.id) || (b.id >= 0 && h5_is_bare_dimension(b.id)) : b.is_scale)
        return STATUS_OK;
    if (a.id >= 0 || b.id >= 0) {
        TRY(compare_arrays(arena, path, &a, &b));
        return compare_attributes(arena, path, a.id, b.id);
    }
    SCOPED hid_t stored_group = H5Gopen2(stored, name, H5P_DEFAULT);
    SCOPED hid_t fresh_group = H5Gopen2(fresh, name, H5P_DEFAULT);
    if (stored_group < 0 || fresh_group < 0)
        return differs(path, stored_group < 0 ? "absent" : "a group", fresh_group < 0 ? "absent" : "a group");
    return compare_groups(arena, path, stored_group, fresh_group);
}

static Status compare_groups(Arena *arena, const char *path, hid_t stored, hid_t fresh) {
    Names ours = stored_members(arena, fresh), theirs = stored_members(arena, stored);
    // Scales and the UHI copy come last, since a difference there usually follows from another.
    for (int is_extra = 0; is_extra < 2; is_extra++)
        EACH (name, ours) {
            SCOPED_STORED Stored member = stored_dataset(fresh, *name);
            if ((member.is_scale || (member.id < 0 && H5Aexists(fresh, "op") > 0)) == is_extra)
                TRY(compare_member(arena, path, *name, stored, fresh));
        }
    EACH (name, theirs)
        if (H5Lexists(fresh, *name, H5P_DEFAULT) <= 0)
            TRY(compare_member(arena, path, *name, stored, fresh));
    return compare_attributes(arena, path, stored, fresh);
}

Status compare_results(Arena *arena, hid_t stored_file, hid_t fresh_file) {
    return compare_member(arena, "", "results", stored_file, fresh_file);
}

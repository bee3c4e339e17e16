#include "pipeline/read/members.h"

#include <string.h>

#include "base/os.h"
#include "pipeline/read/matches.h"
#include "pipeline/read/record.h"
#include "pipeline/read/select.h"

typedef struct {
    Catalog *catalog;
    const Config *config;
    const char *name; // of the input
    const Value *options;
    hid_t file;
    const char *path, *dataset;
    LinkNames axes; // the names that the members give theirs, if there is a `select`
    Members *members;
} Lister;

static bool has_name(const LinkNames *names, const char *name) {
    EACH (known, *names)
        if (strcmp(*known, name) == 0)
            return true;
    return false;
}

// Gives the length of the first axis, or -1 if there is none.
static int64_t look_at_axes(Lister *lister, hid_t dataset) {
    Arena *arena = lister->catalog->arena;
    SCOPED hid_t space = H5Dget_space(dataset);
    Shape shape;
    if (!h5_shape(space, &shape))
        return -1;
    if (value_get(lister->options, "select")) {
        Variable variable;
        variable_open(lister->catalog, arena, dataset, &shape, &variable);
        for (int a = 0; a < shape.rank; a++) {
            const char *name = grid_axis_name(&(GridAxis){variable.dimensions[a].name});
            if (name && !has_name(&lister->axes, name))
                PUSH(arena, lister->axes, name);
        }
        variable_close(&variable);
    }
    return shape.rank ? shape.extent[0] : -1;
}

static const char *why_not_numbers(Arena *arena, hid_t type, const char *field) {
    return record_check(type, field) == STATUS_OK ? NULL : arena_format(arena, "%s", failure_text());
}

static void list_fields(Lister *lister, hid_t dataset, hid_t type) {
    Arena *arena = lister->catalog->arena;
    int64_t length = look_at_axes(lister, dataset);
    FieldNames fields = {0};
    record_list_fields(arena, type, &fields);
    EACH (field, fields)
        PUSH(arena, *lister->members,
             (Member){*field, .why_not = why_not_numbers(arena, type, *field), .stored_length = length});
}

// A link that cannot be followed is left to fail when it is joined.
static void look_at_link(Lister *lister, Member *member) {
    Arena *arena = lister->catalog->arena;
    SCOPED hid_t object = H5I_INVALID_HID;
    const char *name = path_join(arena, lister->dataset, member->name);
    bool is_absent = false;
    if (netcdf_locate(lister->catalog, lister->file, lister->path, &name, true, &object, &is_absent) !=
        STATUS_OK)
        return;
    SCOPED hid_t type = H5Iget_type(object) == H5I_DATASET ? H5Dget_type(object) : H5I_INVALID_HID;
    member->why_not = type < 0                  ? "is no dataset, but a group or a type"
                      : record_has_fields(type) ? "is a table itself, and needs an input of its own"
                      : is_absent && !option_is_set(lister->options, "raw")
                          ? "is a netCDF dimension with no variable"
                          : why_not_numbers(arena, type, NULL);
    if (!member->why_not)
        member->stored_length = look_at_axes(lister, object);
}

static Status list_group(Lister *lister, hid_t group) {
    Arena *arena = lister->catalog->arena;
    LinkNames links;
    if (!list_links(arena, group, &links))
        return FAIL(STATUS_INPUT, "%s: %s %s", lister->path, lister->dataset, h5_fault().text);
    bool looks_at_all =
        value_get(lister->options, "select") || config_uses(lister->config, lister->name, NULL);
    EACH (link, links) {
        Member member = {*link, .stored_length = -1};
        if (strcmp(*link, netcdf_name(arena, *link)) != 0)
            continue;
        if (looks_at_all || config_uses(lister->config, lister->name, *link))
            look_at_link(lister, &member);
        PUSH(arena, *lister->members, member);
    }
    return STATUS_OK;
}

static Status list_object(Lister *lister, hid_t object) {
    Members *members = lister->members;
    SCOPED hid_t type = H5Iget_type(object) == H5I_DATASET ? H5Dget_type(object) : H5I_INVALID_HID;
    members->group = H5Iget_type(object) == H5I_GROUP ? lister->dataset : NULL;
    if (!members->group && (type < 0 || !record_has_fields(type)))
        return STATUS_OK;
    members->label = arena_format(lister->catalog->arena, "%s: %s is a %s", lister->path, lister->dataset,
                                  members->group ? "group" : "compound type");
    if (members->group)
        TRY(list_group(lister, object));
    else
        list_fields(lister, object, type);
    const Value *select = value_get(lister->options, "select");
    if (select)
        EACH (entry, select->entries)
            if (!has_name(&lister->axes, entry->key->text))
                return select_refuse_axis(lister->name, entry->key, lister->axes.items, lister->axes.count);
    return STATUS_OK;
}

Status members_list(Catalog *catalog, const Config *config, const Entry *input, const Value *paths,
                    Members *members) {
    const Value *options = input->value;
    bool goes_on = !value_get(options, "field") && !value_get(options, "attribute");
    *members = (Members){0};
    for (int k = 0; goes_on && k < value_count(paths); k++) {
        SCOPED hid_t file = H5I_INVALID_HID;
        const char *path = value_item(paths, k)->text;
        Matches matches;
        TRY(identity_open_and_keep(catalog, path, &file));
        TRY(matches_find(catalog, file, value_get(options, "dataset"), paths, k, &matches));
        for (int m = 0; goes_on && m < matches.names.count; m++) {
            SCOPED hid_t object = H5I_INVALID_HID;
            Lister lister = {catalog, config, input->key->text,       options,
                             file,    path,   matches.names.items[m], .members = members};
            bool is_absent = false;
            if (locate_object(catalog, file, path, lister.dataset, true, &object, &is_absent) == STATUS_OK)
                return list_object(&lister, object);
            goes_on = is_absent && option_is_set(options, "skip-absent");
        }
    }
    return STATUS_OK;
}

#include "pipeline/library/result_file.h"

#include "pipeline/h5/activity.h"
#include "pipeline/read/store.h"

Status stored_check(const char *path, hid_t file) {
    Scalar format = stored_count(file, "ppipe_format");
    if (scalar_is_missing(format) || H5Lexists(file, "results", H5P_DEFAULT) <= 0)
        return FAIL(STATUS_INPUT, "%s is not a ppipe result; `ppipe init` makes a config for such a file",
                    path);
    return scalar_compare(format, scalar_int(RESULT_FORMAT)) != ORDER_GREATER
               ? STATUS_OK
               : FAIL(STATUS_INPUT, "%s has result format %s, and this ppipe reads up to %d", path,
                      scalar_text(format, TYPE_F64).text, RESULT_FORMAT);
}

Status stored_open(const char *path, hid_t *file) {
    TRY(h5_open(path, file));
    return stored_check(path, *file);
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

bool stored_read_box(const Stored *stored, const Box *box, void *data) {
    if (shape_equal(&box->shape, &stored->shape))
        return h5_read_whole(stored->id, h5_native_type(stored->type), data);
    SCOPED hid_t space = H5Dget_space(stored->id);
    SCOPED hid_t memory = h5_space(&box->shape);
    return h5_select_box(space, box) >= 0 &&
           H5Dread(stored->id, h5_native_type(stored->type), memory, space, H5P_DEFAULT, data) >= 0;
}

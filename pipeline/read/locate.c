#include "pipeline/read/locate.h"

#include <string.h>

#include "base/os.h"

enum { MOST_LISTED = 20, MOST_SEARCHED = 5000 };

// The names on offer, for a message.
typedef struct {
    Arena arena;
    Text shown;
    int count;
    Suggestion nearest;
} Listing;

static bool list_name(Listing *listing, const char *name) {
    if (listing->count++ < MOST_LISTED)
        text_format(&listing->shown, "%s%.100s", listing->shown.length ? ", " : "", name);
    suggestion_offer(&listing->nearest, arena_format(&listing->arena, "%s", name));
    return listing->count < MOST_SEARCHED;
}

// Adds the listing to the failure's message.
static Status fail_with_listing(Listing *listing, const char *what) {
    failure_set("%s%s Its %s: %s%s", failure_text(),
                listing->nearest.best ? suggestion_hint(&listing->nearest).text : ".", what,
                listing->count ? text_string(&listing->shown) : "none",
                listing->count > MOST_LISTED ? ", and more" : "");
    text_free(&listing->shown);
    arena_free(&listing->arena);
    return STATUS_INPUT;
}

typedef struct {
    bool (*visit)(void *context, const char *name, hid_t dataset);
    void *context;
} Visitor;

static herr_t visit_link(hid_t root, const char *name, const H5L_info_t *link, void *context) {
    const Visitor *visitor = context;
    (void)link;
    SCOPED hid_t dataset = H5Dopen2(root, name, H5P_DEFAULT);
    Text path = {0};
    text_format(&path, "/%s", name);
    bool goes_on = dataset < 0 || visitor->visit(visitor->context, text_string(&path), dataset);
    text_free(&path);
    return !goes_on;
}

void each_dataset(hid_t file, bool (*visit)(void *context, const char *name, hid_t dataset), void *context) {
    H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, visit_link, &(Visitor){visit, context});
}

static bool list_dataset(void *listing, const char *name, hid_t dataset) {
    (void)dataset;
    return list_name(listing, name);
}

static Status fail_with_datasets(hid_t file, const char *name) {
    Listing listing = {.nearest = {.word = name}};
    each_dataset(file, list_dataset, &listing);
    return fail_with_listing(&listing, "datasets");
}

static Phrase link_target(hid_t file, const char *name) {
    H5L_info_t link;
    char value[4096] = "";
    const char *target_file = "", *target = "";
    unsigned flags;
    if (H5Lget_info(file, name, &link, H5P_DEFAULT) < 0 || link.type == H5L_TYPE_HARD ||
        H5Lget_val(file, name, value, sizeof value - 1, H5P_DEFAULT) < 0)
        return phrase("%s", "");
    if (link.type == H5L_TYPE_SOFT)
        return phrase("%s", value);
    return H5Lunpack_elink_val(value, link.u.val_size, &flags, &target_file, &target) < 0
               ? phrase("%s", "")
               : phrase("%s in %s", target, target_file);
}

// Follows `name` link by link, to the first that is absent or broken.
static Status explain_failure(hid_t file, const char *path, const char *name, bool *is_absent) {
    Phrase reason = h5_reason();
    char walked[4096];
    for (size_t end = 1; end < sizeof walked && name[end - 1]; end++) {
        if (name[end] && name[end] != '/')
            continue;
        snprintf(walked, end + 1, "%s", name);
        htri_t exists = H5Lexists(file, walked, H5P_DEFAULT);
        SCOPED hid_t object = exists > 0 ? H5Oopen(file, walked, H5P_DEFAULT) : H5I_INVALID_HID;
        *is_absent = exists == 0 || (object >= 0 && name[end] && H5Iget_type(object) != H5I_GROUP);
        if (*is_absent)
            return FAIL(STATUS_INPUT, "%s has no dataset %s", path, name);
        if (object < 0 && *link_target(file, walked).text)
            return FAIL(STATUS_INPUT, "%s: %s is a link to %s, which cannot be opened", path, walked,
                        link_target(file, walked).text);
    }
    return FAIL(STATUS_INPUT, "%s: %s is damaged or unreadable: %s", path, name, reason.text);
}

Status locate_object(hid_t file, const char *path, const char *name, bool any_kind, hid_t *object,
                     bool *is_absent) {
    bool absent = false;
    *object = H5Oopen(file, name, H5P_DEFAULT);
    if (*object >= 0 && (any_kind || H5Iget_type(*object) == H5I_DATASET))
        return STATUS_OK;
    Status status = *object < 0 ? explain_failure(file, path, name, &absent)
                                : FAIL(STATUS_INPUT, "%s: %s is a group, not a dataset", path, name);
    if (is_absent)
        *is_absent = absent;
    return (absent && !is_absent) || *object >= 0 ? fail_with_datasets(file, name) : status;
}

static herr_t list_attribute(hid_t object, const char *name, const H5A_info_t *info, void *listing) {
    (void)object, (void)info;
    return !list_name(listing, name);
}

Status locate_attribute(hid_t object, const char *label, const char *name, hid_t *attribute) {
    *attribute = H5Aopen(object, name, H5P_DEFAULT);
    if (*attribute >= 0)
        return STATUS_OK;
    Listing listing = {.nearest = {.word = name}};
    H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_INC, NULL, list_attribute, &listing);
    failure_set("%s has no attribute \"%s\"", label, name);
    return fail_with_listing(&listing, "attributes");
}

const char *file_of_object(Arena *arena, hid_t object) {
    size_t size = (size_t)max64(0, H5Fget_name(object, NULL, 0)) + 1;
    char *name = arena_alloc(arena, size);
    H5Fget_name(object, name, size);
    return *name == '/' ? name : path_absolute(arena, name);
}

#include "pipeline/read/locate.h"

#include <stdlib.h>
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
    Arena *arena;
    LinkNames *names;
} LinkList;

static herr_t add_link(hid_t group, const char *name, const H5L_info_t *link, void *context) {
    const LinkList *list = context;
    (void)group, (void)link;
    PUSH(list->arena, *list->names, arena_text(list->arena, name, strlen(name)));
    return 0;
}

static int compare_links(const void *a, const void *b) {
    return natural_compare(*(char *const *)a, *(char *const *)b);
}

bool list_links(Arena *arena, hid_t group, LinkNames *names) {
    *names = (LinkNames){0};
    if (H5Literate(group, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, add_link, &(LinkList){arena, names}) < 0)
        return false;
    if (names->items)
        qsort(names->items, (size_t)names->count, sizeof *names->items, compare_links);
    return true;
}

bool link_target(hid_t file, const char *name, hid_t access, Phrase *target, Phrase *target_file) {
    H5L_info_t link;
    char value[4096] = "";
    const char *in_file = "", *object = value;
    unsigned flags;
    if (H5Lget_info(file, name, &link, access) < 0 || link.type == H5L_TYPE_HARD ||
        H5Lget_val(file, name, value, sizeof value - 1, access) < 0 ||
        (link.type != H5L_TYPE_SOFT &&
         H5Lunpack_elink_val(value, (size_t)min64((int64_t)link.u.val_size, sizeof value), &flags, &in_file,
                             &object) < 0))
        return false;
    *target = phrase("%s", object);
    *target_file = phrase("%s", in_file);
    return true;
}

// Follows `name` link by link, to the first that is absent or broken. Call it right after the failure.
static Status explain_failure(hid_t file, hid_t access, const char *path, const char *name, bool *is_absent) {
    bool is_too_new = h5_is_too_old();
    Phrase fault = h5_fault(), target, target_file;
    char walked[4096];
    for (size_t end = 1; !is_too_new && end < sizeof walked && name[end - 1]; end++) {
        if (name[end] && name[end] != '/')
            continue;
        snprintf(walked, end + 1, "%s", name);
        htri_t exists = H5Lexists(file, walked, access);
        SCOPED hid_t object = exists > 0 ? H5Oopen(file, walked, access) : H5I_INVALID_HID;
        *is_absent = exists == 0 || (object >= 0 && name[end] && H5Iget_type(object) != H5I_GROUP);
        if (*is_absent)
            return FAIL(STATUS_INPUT, "%s has no dataset %s%s", path,
                        strpbrk(name, "*?[") ? "that matches " : "", name);
        if (object < 0 && link_target(file, walked, access, &target, &target_file))
            return FAIL(STATUS_INPUT, "%s: %s is a link to %s%s%s, which cannot be opened", path, walked,
                        target.text, *target_file.text ? " in " : "", target_file.text);
    }
    return FAIL(STATUS_INPUT, "%s: %s %s", path, name, fault.text);
}

typedef struct {
    bool (*visit)(void *context, const char *name, hid_t dataset);
    void *context;
    hid_t access;
    const char *path;
} Visitor;

static herr_t visit_link(hid_t root, const char *name, const H5L_info_t *link, void *context) {
    const Visitor *visitor = context;
    (void)link;
    Text path = {0};
    text_format(&path, "/%s", name);
    SCOPED hid_t object = H5Oopen(root, name, visitor->access);
    if (object < 0)
        explain_failure(root, visitor->access, visitor->path, text_string(&path), &(bool){false});
    bool goes_on = (object >= 0 && H5Iget_type(object) != H5I_DATASET) ||
                   visitor->visit(visitor->context, text_string(&path), object);
    text_free(&path);
    return !goes_on;
}

void each_dataset(Catalog *catalog, hid_t file, bool (*visit)(void *context, const char *name, hid_t dataset),
                  void *context) {
    Arena arena = {0};
    SCOPED hid_t access = identity_link_access(catalog);
    H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, visit_link,
             &(Visitor){visit, context, access, path_name(file_of_object(&arena, file))});
    arena_free(&arena);
}

static bool list_dataset(void *listing, const char *name, hid_t dataset) {
    return dataset < 0 || list_name(listing, name);
}

static Status fail_with_datasets(Catalog *catalog, hid_t file, const char *name) {
    Listing listing = {.nearest = {.word = name}};
    const char *failure = arena_format(&listing.arena, "%s", failure_text());
    each_dataset(catalog, file, list_dataset, &listing);
    failure_set("%s", failure);
    return fail_with_listing(&listing, "datasets");
}

Status locate_object(Catalog *catalog, hid_t file, const char *path, const char *name, bool any_kind,
                     hid_t *object, bool *is_absent) {
    bool absent = false;
    SCOPED hid_t access = identity_link_access(catalog);
    *object = H5Oopen(file, name, access);
    if (*object >= 0 && (any_kind || H5Iget_type(*object) == H5I_DATASET))
        return STATUS_OK;
    Status status = *object < 0 ? explain_failure(file, access, path, name, &absent)
                                : FAIL(STATUS_INPUT, "%s: %s is a group, not a dataset", path, name);
    if (is_absent)
        *is_absent = absent;
    return (absent && !is_absent) || *object >= 0 ? fail_with_datasets(catalog, file, name) : status;
}

static herr_t list_attribute(hid_t object, const char *name, const H5A_info_t *info, void *listing) {
    (void)object, (void)info;
    return !list_name(listing, name);
}

Status locate_attribute(hid_t object, const char *label, const char *name, hid_t *attribute) {
    *attribute = H5Aopen(object, name, H5P_DEFAULT);
    if (*attribute >= 0)
        return STATUS_OK;
    if (h5_is_too_old())
        return FAIL(STATUS_INPUT, "%s %s", label, h5_fault().text);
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

#include "pipeline/read/matches.h"

#include <fnmatch.h>
#include <string.h>

#include "pipeline/read/netcdf.h"

const char *dataset_absolute(Arena *arena, const char *name) {
    char *absolute = arena_format(arena, "/%s", name + strspn(name, "/"));
    for (size_t end = strlen(absolute); end > 1 && absolute[end - 1] == '/'; end--)
        absolute[end - 1] = '\0';
    return absolute;
}

typedef struct {
    Catalog *catalog;
    Arena scratch;
    hid_t access;
    const char *path;
    LinkNames *names;
} Search;

static Status search_below(Search *search, hid_t group, const char *walked, const char *pattern);

static Status follow(Search *search, hid_t group, const char *walked, const char *name, const char *rest) {
    if (*rest) {
        SCOPED hid_t object = H5Oopen(group, name, search->access);
        if (object >= 0)
            return H5Iget_type(object) == H5I_GROUP
                       ? search_below(search, object, arena_format(&search->scratch, "%s/%s", walked, name),
                                      rest)
                       : STATUS_OK;
    }
    Arena *arena = search->catalog->arena;
    PUSH(arena, *search->names, arena_format(arena, "%s/%s%s", walked, name, rest));
    return STATUS_OK;
}

// `pattern` starts with a slash.
static Status search_below(Search *search, hid_t group, const char *walked, const char *pattern) {
    pattern += strspn(pattern, "/");
    const char *rest = pattern + strcspn(pattern, "/"),
               *word = arena_text(&search->scratch, pattern, (size_t)(rest - pattern));
    if (H5Lexists(group, word, search->access) > 0)
        return follow(search, group, walked, word, rest);
    if (!strpbrk(word, "*?["))
        return STATUS_OK;
    LinkNames links;
    if (!list_links(&search->scratch, group, &links))
        return FAIL(STATUS_INPUT, "%s: %s %s", search->path, *walked ? walked : "/", h5_fault().text);
    EACH (link, links) // netCDF's second name for a variable is found through its first
        if (fnmatch(word, *link, 0) == 0 && strcmp(*link, netcdf_name(&search->scratch, *link)) == 0)
            TRY(follow(search, group, walked, *link, rest));
    return STATUS_OK;
}

static Status add_matches(Catalog *catalog, hid_t file, const char *path, const char *name,
                          Matches *matches) {
    int before = matches->names.count;
    if (strpbrk(name, "*?[")) {
        SCOPED hid_t access = identity_link_access(catalog);
        Search search = {catalog, {0}, access, path, &matches->names};
        Status status = search_below(&search, file, "", name);
        arena_free(&search.scratch);
        TRY(status);
    }
    if (matches->names.count == before)
        PUSH(catalog->arena, matches->names, name);
    matches->is_series |=
        matches->names.count > before + 1 || strcmp(matches->names.items[before], name) != 0;
    return STATUS_OK;
}

Status matches_find(Catalog *catalog, hid_t file, const Value *dataset, const Value *paths, int path_number,
                    Matches *matches) {
    *matches = (Matches){.is_series = dataset->kind == VALUE_LIST};
    if (value_item(dataset, 0)->kind == VALUE_LIST) {
        if (value_count(dataset) != value_count(paths))
            return FAIL_AT(STATUS_INPUT, dataset->at,
                           "\"dataset\" has a list for each of %d files, but \"file\" gives %d",
                           value_count(dataset), value_count(paths));
        dataset = value_item(dataset, path_number);
    }
    for (int k = 0; k < value_count(dataset); k++)
        TRY(add_matches(catalog, file, value_item(paths, path_number)->text,
                        dataset_absolute(catalog->arena, value_item(dataset, k)->text), matches));
    return STATUS_OK;
}

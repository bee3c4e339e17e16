#include "pipeline/read/search.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/os.h"

static const char ORIGIN[] = "${ORIGIN}";

static bool exists(const char *path) {
    return access(path, F_OK) == 0;
}

static const char *search(Arena *arena, const char *own_path, const char *name, const char *prefixes,
                          bool knows_origin) {
    const char *origin = path_folder(arena, own_path), *likeliest = path_join(arena, origin, name);
    if (*name == '/' && exists(name))
        return likeliest;
    name = *name == '/' ? path_name(name) : name;
    for (const char *at = prefixes ? prefixes : ""; *at; at += strspn(at, ":")) {
        const char *prefix = arena_text(arena, at, strcspn(at, ":"));
        at += strlen(prefix);
        if (knows_origin && strncmp(prefix, ORIGIN, strlen(ORIGIN)) == 0)
            prefix = arena_format(arena, "%s/%s", origin, prefix + strlen(ORIGIN));
        if (*prefix && exists(path_join(arena, prefix, name)))
            return path_absolute(arena, path_join(arena, prefix, name));
    }
    if (exists(path_join(arena, origin, name)))
        return path_join(arena, origin, name);
    char *real = realpath(own_path, NULL);
    const char *beside_target = path_join(arena, path_folder(arena, real ? real : own_path), name);
    free(real);
    return exists(name) ? path_absolute(arena, name) : exists(beside_target) ? beside_target : likeliest;
}

const char *search_link_target(Arena *arena, const char *own_path, const char *name) {
    return search(arena, own_path, name, getenv("HDF5_EXT_PREFIX"), false);
}

const char *search_virtual_source(Arena *arena, const char *own_path, const char *name,
                                  bool *library_agrees) {
    const char *prefixes = getenv("HDF5_VDS_PREFIX");
    *library_agrees = true;
    if (strcmp(name, ".") == 0)
        return own_path;
    const char *path = search(arena, own_path, name, prefixes, true);
    if (prefixes && strchr(prefixes, ':'))
        *library_agrees = !exists(path) || same_file(path, search(arena, own_path, name, prefixes, false));
    return path;
}

#include "pipeline/read/files.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/os.h"
#include "pipeline/h5/h5.h"
#include "pipeline/read/checkpoint_signature.h"

static int compare_paths(const void *a, const void *b) {
    return natural_compare(*(char *const *)a, *(char *const *)b);
}

// The folder that a pattern starts from is a plain name, whatever characters it has.
static const char *escape_glob(Arena *arena, const char *folder) {
    char *escaped = arena_alloc(arena, 2 * strlen(folder) + 1), *to = escaped;
    for (; *folder; *to++ = *folder++)
        if (strchr("*?[]\\", *folder))
            *to++ = '\\';
    return escaped;
}

// Without "..", so that the recorded path does not depend on the config's folder staying there.
static void add_path(Arena *arena, Value *paths, const char *path) {
    char *folder = strstr(path, "/../") ? realpath(path_folder(arena, path), NULL) : NULL;
    path = folder ? path_join(arena, folder, path_name(path)) : path;
    free(folder);
    value_add(arena, paths, NULL, value_new(arena, VALUE_TEXT, paths->at, path));
}

// Of any run, since none holds data. A file system that crashes can leave an empty one.
static bool is_checkpoint(const char *path) {
    const char *suffix = strrchr(path, '.');
    struct stat status;
    if (!suffix || strcmp(suffix, CHECKPOINT_SUFFIX) != 0 || stat(path, &status) != 0 ||
        !S_ISREG(status.st_mode))
        return false;
    bool is_found = status.st_size == 0;
    return checkpoint_find_signature(path, status.st_size, &is_found) == 0 && is_found;
}

static bool is_own_file(const char *path, const char *output) {
    return output && same_file(path, output) ? h5_is_result_file(path) : is_checkpoint(path);
}

static Status expand_one(Arena *arena, const Config *config, const Value *item, const char *output,
                         Value *paths) {
    const char *rest, *folder = config_path_start(config, item, &rest);
    folder = strcmp(folder, ".") == 0 ? path_folder(arena, path_absolute(arena, "x"))
                                      : path_absolute(arena, folder);
    const char *path = path_join(arena, folder, rest);
    struct stat status;
    if (lstat(path, &status) == 0 || !strpbrk(rest, "*?[")) {
        add_path(arena, paths, path);
        return STATUS_OK;
    }
    glob_t matches = {0};
    int before = paths->entries.count;
    if (glob(path_join(arena, escape_glob(arena, folder), rest), GLOB_NOSORT, NULL, &matches) == 0)
        qsort(matches.gl_pathv, matches.gl_pathc, sizeof(char *), compare_paths);
    for (size_t k = 0; k < matches.gl_pathc; k++)
        if (!is_own_file(matches.gl_pathv[k], output))
            add_path(arena, paths, arena_format(arena, "%s", matches.gl_pathv[k]));
    globfree(&matches);
    return paths->entries.count > before ? STATUS_OK
                                         : FAIL_AT(STATUS_INPUT, item->at, "no file matches %s", path);
}

Status files_expand(Arena *arena, const Config *config, const Value *file, const char *output,
                    Value **paths) {
    *paths = value_new(arena, VALUE_LIST, file->at, NULL);
    for (int k = 0; k < value_count(file); k++)
        TRY(expand_one(arena, config, value_item(file, k), output, *paths));
    return STATUS_OK;
}

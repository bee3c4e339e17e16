#include "pipeline/cli/changes.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "base/table.h"
#include "pipeline/cli/stored.h"
#include "pipeline/config/edit.h"
#include "pipeline/read/files.h"

enum { MOST_NAMED = 10 };

// The files that one note is about.
typedef struct {
    Table seen;
    Text named;
    int64_t count;
} Listing;

typedef struct {
    Arena *arena;
    const char *result_path;
    Listing changed, added;
} Changes;

static void list_file(Arena *arena, Listing *listing, const char *path, const char *words) {
    if (table_get(&listing->seen, path, strlen(path)))
        return;
    table_put(arena, &listing->seen, path, strlen(path), listing);
    if (listing->count++ < MOST_NAMED)
        text_format(&listing->named, "%s%s%s", listing->named.length ? "; " : "", path, words);
}

static const char *listing_text(Arena *arena, Listing *listing) {
    if (listing->count > MOST_NAMED)
        text_format(&listing->named, "; and %s more", count_text(listing->count - MOST_NAMED).text);
    const char *text = arena_format(arena, "%s", text_string(&listing->named));
    text_free(&listing->named);
    return text;
}

// A dataset of text. With `is_escaped`, the text is written as in a config. Empty if it cannot be read.
static Names read_names(Arena *arena, hid_t input, const char *name, bool is_escaped) {
    SCOPED_STORED Stored stored = stored_dataset(input, name);
    const char **texts = stored_texts(arena, &stored);
    Names names = {texts, texts ? (int)shape_count(&stored.shape) : 0};
    for (int k = 0; is_escaped && k < names.count; k++) {
        const Value *value = value_new(arena, VALUE_TEXT, (Location){name}, names.items[k]);
        if (edit_expand_variables(arena, &value) == STATUS_OK)
            names.items[k] = value->text;
    }
    return names;
}

static const char *how_it_changed(const char *path, int64_t size_bytes, int64_t modified_ns) {
    struct stat status;
    return stat(path, &status) != 0       ? " is gone"
           : status.st_size != size_bytes ? " has changed size"
           : status.st_mtim.tv_sec * 1000000000 + status.st_mtim.tv_nsec != modified_ns
               ? " has changed, by its time"
               : NULL;
}

static void find_changed(Changes *changes, hid_t input, Names paths) {
    SCOPED_STORED Stored sizes = stored_dataset(input, "size");
    SCOPED_STORED Stored times = stored_dataset(input, "mtime_ns");
    Shape shape = {1, {paths.count}};
    if (!sizes.is_numeric || !times.is_numeric || !shape_equal(&sizes.shape, &shape) ||
        !shape_equal(&times.shape, &shape))
        return;
    Slabs size = {&sizes}, time = {&times};
    while (slabs_next(&size) && slabs_next(&time))
        for (int64_t k = 0; k < size.count; k++) {
            const char *path = paths.items[size.first + k];
            const char *change = how_it_changed(path, scalar_load(sizes.type, size.buffer, k).i,
                                                scalar_load(times.type, time.buffer, k).i);
            if (change)
                list_file(changes->arena, &changes->changed, path, change);
        }
    free(size.buffer);
    free(time.buffer);
}

static void find_added(Changes *changes, hid_t input, Names paths) {
    Arena *arena = changes->arena;
    Names globs = read_names(arena, input, "glob", true),
          folders = read_names(arena, input, "glob_folder", true);
    Table known = {0};
    EACH (path, paths)
        table_put(arena, &known, *path, strlen(*path), &known);
    for (int k = 0; k < globs.count && k < folders.count; k++) {
        Value *glob = value_new(arena, VALUE_TEXT, (Location){"glob", 1, 1}, globs.items[k]), *matches;
        if (files_expand(arena, &(Config){.folder = folders.items[k]}, glob, changes->result_path,
                         &matches) != STATUS_OK)
            continue;
        EACH (match, matches->entries)
            if (!table_get(&known, match->value->text, strlen(match->value->text)))
                list_file(arena, &changes->added, match->value->text, "");
    }
}

static Names paths_of(Arena *arena, hid_t input) {
    Names paths = read_names(arena, input, "escaped_path", true);
    return paths.count ? paths : read_names(arena, input, "path", false);
}

Names changes_input_paths(Arena *arena, hid_t file) {
    SCOPED hid_t inputs = H5Gopen2(file, "provenance/inputs", H5P_DEFAULT);
    Names names = stored_members(arena, inputs), all = {0};
    EACH (name, names) {
        SCOPED hid_t input = H5Gopen2(inputs, *name, H5P_DEFAULT);
        Names paths = paths_of(arena, input);
        EACH (path, paths)
            PUSH(arena, all, *path);
    }
    return all;
}

void changes_note(Arena *arena, hid_t file, const char *path, Notes *notes) {
    SCOPED hid_t inputs = H5Gopen2(file, "provenance/inputs", H5P_DEFAULT);
    Names names = stored_members(arena, inputs);
    Changes changes = {arena, path};
    EACH (name, names) {
        SCOPED hid_t input = H5Gopen2(inputs, *name, H5P_DEFAULT);
        Names paths = paths_of(arena, input);
        find_changed(&changes, input, paths);
        find_added(&changes, input, paths);
    }
    if (changes.changed.count)
        note(notes, "the input %s", listing_text(arena, &changes.changed));
    if (changes.added.count)
        note(notes, "the config's glob now also matches files that the result does not cover: %s",
             listing_text(arena, &changes.added));
}

#include "pipeline/read/origin.h"

#include <string.h>

#include "pipeline/read/locate.h"

InputFile *origin_add_file(Catalog *catalog, InputOrigin *origin, int path_number, const char *dataset,
                           int64_t first_row) {
    const char *path = value_item(origin->paths, path_number)->text;
    const FileIdentity *identity = identity_find(catalog, path);
    PUSH(catalog->arena, origin->files,
         (InputFile){path, dataset, path_number, identity->size_bytes, identity->modified_ns, first_row});
    return &origin->files.items[origin->files.count - 1];
}

void origin_note_repeats(const Catalog *catalog, const InputOrigin *origin) {
    Arena arena = {0};
    Table seen = {0};
    EACH (file, origin->files) {
        const FileIdentity *identity = identity_find(catalog, file->path);
        uint64_t key[] = {identity->device, identity->inode,
                          hash_bytes(file->dataset, strlen(file->dataset))};
        const InputFile *earlier = table_get(&seen, key, sizeof key);
        bool is_renamed = earlier && strcmp(file->path, earlier->path) != 0;
        if (earlier && earlier->path_number == file->path_number)
            note(catalog->notes, "%s: %s is listed twice, so its data counts twice", file->path,
                 file->dataset);
        else if (earlier)
            note(catalog->notes, "%s is listed twice%s%s, so its data counts twice", file->path,
                 is_renamed ? ", also as " : "", is_renamed ? earlier->path : "");
        table_put(&arena, &seen, key, sizeof key, file);
    }
    arena_free(&arena);
}

int64_t origin_rows(const InputOrigin *origin, const InputFile *file, int64_t n_rows) {
    return (file + 1 < origin->files.items + origin->files.count ? file[1].first_row : n_rows) -
           file->first_row;
}

int origin_n_paths(const InputOrigin *origin) {
    return origin->files.items[origin->files.count - 1].path_number + 1;
}

const Value *origin_matches(Arena *arena, const InputOrigin *origin) {
    Location at = origin->paths->at;
    Value *lists = value_new(arena, VALUE_LIST, at, NULL), *list = NULL;
    EACH (file, origin->files) {
        if (!list || file->path_number == lists->entries.count)
            value_add(arena, lists, NULL, list = value_new(arena, VALUE_LIST, at, NULL));
        value_add(arena, list, NULL, value_new(arena, VALUE_TEXT, at, file->dataset));
    }
    bool are_same = true;
    EACH (other, lists->entries) {
        are_same &= value_count(other->value) == value_count(list);
        for (int k = 0; are_same && k < value_count(list); k++)
            are_same = strcmp(value_item(other->value, k)->text, value_item(list, k)->text) == 0;
    }
    return are_same ? list : lists;
}

Status origin_reopen(Catalog *catalog, Arena *scratch, const InputOrigin *origin, const InputFile *file,
                     int axis, int64_t length, hid_t *dataset, Variable *variable) {
    SCOPED hid_t handle = H5I_INVALID_HID;
    *dataset = H5I_INVALID_HID;
    variable->shape.rank = 0;
    TRY(identity_open_and_keep(catalog, file->path, &handle));
    TRY(locate_object(catalog, handle, file->path, file->store->name, false, dataset, NULL));
    variable_open(catalog, scratch, *dataset, &file->store->shape, variable);
    variable->is_netcdf &= !origin->grid.is_raw;
    variable->may_have_grown = file->store->file->writer == WRITER_SWMR;
    variable->shape.extent[axis] = length;
    return STATUS_OK;
}

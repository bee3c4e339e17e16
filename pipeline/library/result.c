// Reads a result file for the library's callers.
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/os.h"
#include "base/table.h"
#include "pipeline/library/ppipe.h"
#include "pipeline/library/result_file.h"

struct ppipe_result {
    Arena arena;
    const char *path;
    hid_t file;
    Table lists, texts; // by path, so that asking again takes no more memory
    Table scales;       // their paths, by themselves
};

// Opens a copy in memory if the file is small, so that a program can keep thousands of results. Negative if
// that fails, for whatever reason.
static hid_t open_copy(ppipe_result *result) {
    struct stat status;
    hid_t file = H5I_INVALID_HID;
    int fd = open(result->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return file;
    if (fstat(fd, &status) == 0 && status.st_size > 0 && status.st_size <= 256 * KIB) {
        SCOPED hid_t access = H5Pcreate(H5P_FILE_ACCESS);
        void *image = must_realloc(NULL, (size_t)status.st_size);
        // libhdf5 wants a name that no file and no other copy has.
        if (!read_fully(fd, image, status.st_size, 0) && H5Pset_fapl_core(access, 64 * KIB, false) >= 0 &&
            H5Pset_file_image(access, image, (size_t)status.st_size) >= 0)
            file = H5Fopen(phrase("/dev/null/%p", (void *)result).text, H5F_ACC_RDONLY, access);
        free(image);
    }
    close(fd);
    return file;
}

ppipe_status ppipe_result_open(const char *path, ppipe_result **result) {
    H5_LOCKED;
    ppipe_result *opened = must_realloc(NULL, sizeof *opened);
    *opened = (ppipe_result){0};
    opened->path = arena_text(&opened->arena, path, strlen(path));
    opened->file = open_copy(opened);
    Status status = opened->file >= 0 ? stored_check(path, opened->file) : stored_open(path, &opened->file);
    *result = status == STATUS_OK ? opened : NULL;
    if (status != STATUS_OK)
        ppipe_result_close(opened);
    return (ppipe_status)status;
}

void ppipe_result_close(ppipe_result *result) {
    if (!result)
        return;
    H5_LOCKED;
    h5_close(result->file);
    arena_free(&result->arena);
    free(result);
}

static bool is_group(const Stored *item) {
    return H5Iget_type(item->id) == H5I_GROUP;
}

static bool is_readable(const Stored *item) {
    return item->id >= 0 && (item->is_numeric || item->is_text || is_group(item));
}

static Stored open_item(hid_t file, const char *path) {
    Arena arena = {0};
    const char *at = strrchr(path, '@'); // the member of a table may have one in its name
    size_t length = at && H5Lexists(file, path, H5P_DEFAULT) <= 0 ? (size_t)(at - path) : strlen(path);
    SCOPED hid_t object = H5Oopen(file, length ? arena_text(&arena, path, length) : "/", H5P_DEFAULT);
    arena_free(&arena);
    if (object >= 0 && path[length])
        return stored_attribute(object, path + length + 1);
    if (H5Iget_type(object) == H5I_DATASET)
        return stored_dataset(object, ".");
    return (Stored){object < 0 ? H5I_INVALID_HID : H5Gopen2(object, ".", H5P_DEFAULT)};
}

static ppipe_status lacks(const ppipe_result *result, const char *path) {
    return FAIL(PPIPE_ERROR_INPUT, "%s has no numbers, text or group at \"%.200s\"", result->path, path);
}

static ppipe_type type_of(const Stored *item) {
    return item->is_numeric ? (ppipe_type)item->type : item->is_text ? PPIPE_TEXT : PPIPE_GROUP;
}

static const char *name_of(ppipe_type type) {
    return (unsigned)type < TYPE_COUNT ? type_name((ElemType)type) : type == PPIPE_TEXT ? "text" : "nothing";
}

static const char **list(Arena *arena, const Stored *item) {
    Names names = {0}, members = is_group(item) ? stored_members(arena, item->id) : (Names){0};
    EACH (name, members) {
        SCOPED_STORED Stored member = open_item(item->id, *name);
        if (is_readable(&member))
            PUSH(arena, names, *name);
    }
    Names attributes = h5_is_attribute(item->id) ? (Names){0} : stored_attributes(arena, item->id);
    EACH (name, attributes) {
        SCOPED_STORED Stored attribute = stored_attribute(item->id, *name);
        if (is_readable(&attribute))
            PUSH(arena, names, arena_format(arena, "@%s", *name));
    }
    PUSH(arena, names, NULL);
    return names.items;
}

ppipe_status ppipe_result_list(ppipe_result *result, const char *path, const char *const **names) {
    if ((*names = table_get(&result->lists, path, strlen(path))))
        return PPIPE_OK;
    H5_LOCKED;
    SCOPED_STORED Stored item = open_item(result->file, path);
    if (!is_readable(&item))
        return lacks(result, path);
    const char **found = list(&result->arena, &item);
    table_put(&result->arena, &result->lists, path, strlen(path), found);
    *names = found;
    return PPIPE_OK;
}

ppipe_status ppipe_result_describe(ppipe_result *result, const char *path, ppipe_type *type, int *rank,
                                   int64_t shape[PPIPE_MAX_RANK]) {
    H5_LOCKED;
    SCOPED_STORED Stored item = open_item(result->file, path);
    if (!is_readable(&item))
        return lacks(result, path);
    *type = type_of(&item);
    *rank = item.shape.rank;
    memcpy(shape, item.shape.extent, (size_t)item.shape.rank * sizeof *shape);
    return PPIPE_OK;
}

typedef struct {
    char path[4096];
    bool has_values;
} FoundScale;

static herr_t take_scale(hid_t dataset, unsigned axis, hid_t scale, void *context) {
    FoundScale *found = context;
    (void)dataset, (void)axis;
    H5Iget_name(scale, found->path, sizeof found->path);
    found->has_values = !h5_is_bare_dimension(scale);
    return 1;
}

ppipe_status ppipe_result_scale(ppipe_result *result, const char *path, int axis, const char **scale,
                                bool *has_values) {
    H5_LOCKED;
    SCOPED_STORED Stored item = open_item(result->file, path);
    FoundScale found = {""};
    if (!is_readable(&item))
        return lacks(result, path);
    if (axis < 0 || axis >= item.shape.rank)
        return FAIL(PPIPE_ERROR_CONFIG, "\"%.200s\" has no axis %d", path, axis);
    if (!h5_is_attribute(item.id))
        H5DSiterate_scales(item.id, (unsigned)axis, NULL, take_scale, &found);
    size_t length = strlen(found.path);
    if (length && !table_get(&result->scales, found.path, length))
        table_put(&result->arena, &result->scales, found.path, length,
                  arena_text(&result->arena, found.path, length));
    *scale = table_get(&result->scales, found.path, length);
    *has_values = found.has_values;
    return PPIPE_OK;
}

static bool read_texts(ppipe_result *result, const char *path, const Stored *item, void *elements) {
    const char **texts = table_get(&result->texts, path, strlen(path));
    if (!texts && (texts = stored_texts(&result->arena, item)))
        table_put(&result->arena, &result->texts, path, strlen(path), texts);
    if (texts)
        memcpy(elements, texts, (size_t)shape_count(&item->shape) * sizeof *texts);
    return texts != NULL;
}

ppipe_status ppipe_result_read(ppipe_result *result, const char *path, const int64_t *start,
                               const int64_t *count, ppipe_type type, void *elements, int64_t size_bytes) {
    H5_LOCKED;
    SCOPED_STORED Stored item = open_item(result->file, path);
    if (!is_readable(&item))
        return lacks(result, path);
    if (is_group(&item))
        return FAIL(PPIPE_ERROR_CONFIG, "\"%.200s\" is a group", path);
    if (type != type_of(&item))
        return FAIL(PPIPE_ERROR_CONFIG, "\"%.200s\" holds %s, not %s", path, name_of(type_of(&item)),
                    name_of(type));
    if (!start != !count || (start && (item.is_text || h5_is_attribute(item.id))))
        return FAIL(PPIPE_ERROR_CONFIG, "\"%.200s\": a box needs a start, a count and a dataset of numbers",
                    path);
    Box box = {.shape = item.shape};
    for (int a = 0; start && a < item.shape.rank; a++) {
        if (start[a] < 0 || count[a] < 0 || count[a] > item.shape.extent[a] - start[a])
            return FAIL(PPIPE_ERROR_CONFIG, "\"%.200s\" has shape %s, and the box does not fit its axis %d",
                        path, shape_text(&item.shape).text, a);
        box.origin[a] = start[a], box.shape.extent[a] = count[a];
    }
    int64_t needed_bytes =
        size_mul(shape_count(&box.shape), item.is_text ? (int64_t)sizeof(char *) : type_size(item.type));
    if (size_bytes != needed_bytes)
        return FAIL(PPIPE_ERROR_CONFIG, "\"%.200s\": the elements take %s bytes, not %s", path,
                    count_text(needed_bytes).text, count_text(size_bytes).text);
    if (!size_bytes ||
        (item.is_text ? read_texts(result, path, &item, elements) : stored_read_box(&item, &box, elements)))
        return PPIPE_OK;
    return item.lacked_filter
               ? FAIL(PPIPE_ERROR_INPUT, "%s: %.200s needs filter %d, which this build lacks", result->path,
                      path, item.lacked_filter)
               : FAIL(PPIPE_ERROR_INPUT, "%s: %.200s is damaged or unreadable", result->path, path);
}

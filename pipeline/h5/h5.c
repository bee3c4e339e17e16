#include "pipeline/h5/h5.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "pipeline/h5/activity.h"

static pthread_mutex_t library_lock = PTHREAD_MUTEX_INITIALIZER;

static bool is_taken_over;
static _Thread_local int lock_depth;
// The program around the job may use libhdf5 too, and gets its way of reporting errors back.
static struct {
    bool is_known;
    H5E_auto2_t report;
    void *context;
} earlier;

// A thread-safe libhdf5 keeps this setting for each thread.
static void silence_errors(void) {
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
}

void h5_take_over(void) {
    // Its clean-up at exit can crash after a failed write, and there is nothing left for it to do.
    H5dont_atexit();
    silence_errors();
    is_taken_over = true;
}

bool h5_is_taken_over(void) {
    return is_taken_over;
}

Phrase h5_version(void) {
    H5_LOCKED;
    unsigned major = 0, minor = 0, release = 0;
    H5get_libversion(&major, &minor, &release);
    return phrase("%u.%u.%u", major, minor, release);
}

void h5_lock(void) {
    if (lock_depth++)
        return;
    pthread_mutex_lock(&library_lock);
    earlier.is_known = H5Eget_auto2(H5E_DEFAULT, &earlier.report, &earlier.context) >= 0;
    silence_errors();
}

void h5_unlock(void) {
    if (--lock_depth)
        return;
    if (earlier.is_known)
        H5Eset_auto2(H5E_DEFAULT, earlier.report, earlier.context);
    pthread_mutex_unlock(&library_lock);
}

static herr_t keep_innermost(unsigned depth, const H5E_error2_t *error, void *reason) {
    if (depth == 0 && error->desc) {
        // A failed system call comes with a page of details around the words that matter.
        const char *system = strstr(error->desc, "error message = '");
        system = system ? strchr(system, '\'') + 1 : NULL;
        *(Phrase *)reason =
            system ? phrase("%.*s", (int)strcspn(system, "'"), system) : phrase("%s", error->desc);
    }
    return 0;
}

Phrase h5_reason(void) {
    Phrase reason = phrase("libhdf5 gives no reason");
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_innermost, &reason);
    return reason;
}

// These are libhdf5's words for a version number above the highest that it knows. Object headers and indexes
// have had no new version since 1.10, so a wrong one there is damage.
static herr_t find_new_version(unsigned depth, const H5E_error2_t *error, void *found) {
    static const char *const signs[] = {"bad version number for layout",    "bad version number for datatype",
                                        "bad version # of virtual layout",  "bad superblock version number",
                                        "bad version number for hyperslab", "unknown version of hyperslab"};
    (void)depth;
    for (int k = 0; error->desc && k < COUNT_OF(signs); k++)
        *(bool *)found |= strstr(error->desc, signs[k]) != NULL;
    return 0;
}

bool h5_is_too_old(void) {
    bool found = false;
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, find_new_version, &found);
    return found;
}

Phrase h5_fault(void) {
    Phrase reason = h5_reason();
    return h5_is_too_old()
               ? phrase(
                     "needs a newer libhdf5 than %s, which this ppipe uses; scripts/build-with-conda "
                     "builds ppipe with a current one (see \"Files from a newer HDF5\" in docs/install.md)",
                     h5_version().text)
               : phrase("is damaged or unreadable: %s", reason.text);
}

void h5_close(hid_t id) {
    if (id > 0)
        H5Idec_ref(id);
}

hid_t h5_file_access(void) {
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_fapl_sec2(access); // HDF5_DRIVER may have changed the default
#if H5_VERSION_GE(1, 12, 1) || (H5_VERSION_GE(1, 10, 7) && !H5_VERSION_GE(1, 11, 0))
    H5Pset_file_locking(access, false, true);
#endif
    return access;
}

static Status explain_failure(const char *path, Phrase reason) {
    char start[8] = "";
    int fd = open(path, O_RDONLY);
    if (fd < 0)
        return FAIL(STATUS_INPUT, "%s: cannot open it: %s", path, strerror(errno));
    ssize_t got = read(fd, start, sizeof start);
    close(fd);
    if (got == 0)
        return FAIL(STATUS_INPUT, "%s: the file is empty", path);
    if (strncmp(start, "CDF", 3) == 0)
        return FAIL(STATUS_INPUT, "%s is classic netCDF, not HDF5; convert it with `nccopy -k nc4`", path);
    if (strstr(reason.text, "signature not found"))
        return FAIL(STATUS_INPUT, "%s is not an HDF5 file", path);
    if (strstr(reason.text, "truncated"))
        return FAIL(STATUS_INPUT, "%s is shorter than it should be (%s)", path, reason.text);
    return FAIL(STATUS_INPUT, "%s: cannot open it as HDF5: %s", path, reason.text);
}

Status h5_open_with(const char *path, unsigned flags, hid_t access, hid_t *file) {
    struct stat status;
    *file = H5I_INVALID_HID;
    h5_set_current_file(path);
    if (stat(path, &status) != 0)
        return FAIL(STATUS_INPUT, "%s: cannot open it: %s", path, strerror(errno));
    if (!S_ISREG(status.st_mode))
        return FAIL(STATUS_INPUT, "%s is %s", path,
                    S_ISDIR(status.st_mode) ? "a folder; name the files, as in \"folder/*.h5\""
                                            : "not a regular file");
    *file = H5Fopen(path, flags, access);
    if (*file < 0 && h5_is_too_old())
        return FAIL(STATUS_INPUT, "%s %s", path, h5_fault().text);
    return *file < 0 ? explain_failure(path, h5_reason()) : STATUS_OK;
}

Status h5_open(const char *path, hid_t *file) {
    SCOPED hid_t access = h5_file_access();
    return h5_open_with(path, H5F_ACC_RDONLY, access, file);
}

hid_t h5_native_type(ElemType type) {
    const hid_t types[] = {H5T_NATIVE_INT8,  H5T_NATIVE_INT16,  H5T_NATIVE_INT32,  H5T_NATIVE_INT64,
                           H5T_NATIVE_UINT8, H5T_NATIVE_UINT16, H5T_NATIVE_UINT32, H5T_NATIVE_UINT64,
                           H5T_NATIVE_FLOAT, H5T_NATIVE_DOUBLE};
    return types[type];
}

bool h5_element_type(hid_t stored, ElemType *type) {
    H5T_class_t kind = H5Tget_class(stored);
    int size = (int)H5Tget_size(stored);
    *type = kind == H5T_INTEGER ? type_integer(size, H5Tget_sign(stored) != H5T_SGN_NONE)
            : size <= 4         ? TYPE_F32
                                : TYPE_F64;
    return kind == H5T_INTEGER || kind == H5T_FLOAT;
}

bool h5_shape(hid_t space, Shape *shape) {
    hsize_t extent[H5S_MAX_RANK];
    *shape = (Shape){1, {0}};
    if (H5Sget_simple_extent_type(space) == H5S_NULL)
        return true;
    int rank = H5Sget_simple_extent_dims(space, extent, NULL);
    shape->rank = (int)max64(rank, 0);
    for (int a = 0; a < rank; a++)
        shape->extent[a] = extent[a] > INT64_MAX ? INT64_MAX : (int64_t)extent[a];
    return rank >= 0 && shape_count(shape) < INT64_MAX;
}

hid_t h5_space(const Shape *shape) {
    hsize_t extent[MAX_RANK];
    for (int a = 0; a < shape->rank; a++)
        extent[a] = (hsize_t)shape->extent[a];
    return shape->rank ? H5Screate_simple(shape->rank, extent, NULL) : H5Screate(H5S_SCALAR);
}

herr_t h5_select_box(hid_t space, const Box *box) {
    hsize_t start[MAX_RANK], count[MAX_RANK];
    for (int a = 0; a < box->shape.rank; a++)
        start[a] = (hsize_t)box->origin[a], count[a] = (hsize_t)box->shape.extent[a];
    return box->shape.rank ? H5Sselect_hyperslab(space, H5S_SELECT_SET, start, NULL, count, NULL)
                           : H5Sselect_all(space);
}

bool h5_is_attribute(hid_t id) {
    return H5Iget_type(id) == H5I_ATTR;
}

hid_t h5_type_of(hid_t id) {
    return h5_is_attribute(id) ? H5Aget_type(id) : H5Dget_type(id);
}

hid_t h5_space_of(hid_t id) {
    return h5_is_attribute(id) ? H5Aget_space(id) : H5Dget_space(id);
}

bool h5_read_whole(hid_t id, hid_t type, void *data) {
    return (h5_is_attribute(id) ? H5Aread(id, type, data)
                                : H5Dread(id, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, data)) >= 0;
}

// False if it is text, but cannot be read.
static bool read_text(Arena *arena, hid_t id, const char **found) {
    H5_BRIEF_CALL(id);
    SCOPED hid_t type = h5_type_of(id);
    SCOPED hid_t space = h5_space_of(id);
    *found = NULL;
    if (H5Tget_class(type) != H5T_STRING || H5Sget_simple_extent_npoints(space) != 1 ||
        H5Tget_size(type) > 64 * MIB)
        return true;
    char *text = NULL;
    if (H5Tis_variable_str(type) > 0) {
        bool is_read = h5_read_whole(id, type, &text);
        *found = is_read && text ? arena_format(arena, "%s", text) : NULL;
        H5free_memory(text);
        return is_read;
    }
    text = arena_alloc(arena, H5Tget_size(type) + 1);
    if (!h5_read_whole(id, type, text))
        return false;
    for (size_t end = strlen(text); end && text[end - 1] == ' ' && H5Tget_strpad(type) == H5T_STR_SPACEPAD;
         end--)
        text[end - 1] = '\0';
    *found = text;
    return true;
}

bool h5_read_text_attribute(Arena *arena, hid_t object, const char *name, const char **text) {
    htri_t exists = H5Aexists(object, name);
    SCOPED hid_t attribute = exists > 0 ? H5Aopen(object, name, H5P_DEFAULT) : H5I_INVALID_HID;
    *text = NULL;
    return attribute < 0 ? exists == 0 : read_text(arena, attribute, text);
}

const char *h5_text_attribute(Arena *arena, hid_t object, const char *name) {
    const char *text;
    return h5_read_text_attribute(arena, object, name, &text) ? text : NULL;
}

const char *h5_text_dataset(Arena *arena, hid_t group, const char *name) {
    SCOPED hid_t dataset = H5Dopen2(group, name, H5P_DEFAULT);
    const char *text;
    return dataset >= 0 && read_text(arena, dataset, &text) ? text : NULL;
}

bool h5_is_bare_dimension(hid_t dataset) {
    Arena arena = {0};
    const char *name = h5_text_attribute(&arena, dataset, "NAME");
    bool is_bare = name && strncmp(name, H5_BARE_DIMENSION, strlen(H5_BARE_DIMENSION)) == 0;
    arena_free(&arena);
    return is_bare;
}

bool h5_is_result_file(const char *path) {
    H5_LOCKED;
    SCOPED hid_t file = H5I_INVALID_HID;
    return h5_open(path, &file) == STATUS_OK && H5Aexists(file, "ppipe_format") > 0;
}

#include "pipeline/read/netcdf.h"

#include <string.h>

#include "base/os.h"
#include "pipeline/h5/activity.h"
#include "pipeline/read/locate.h"

// netCDF puts this before the name of a variable that is named like a dimension, but is not its coordinate.
static const char RENAMED[] = "_nc4_non_coord_";

Status netcdf_locate(Catalog *catalog, hid_t file, const char *path, const char **name, bool any_kind,
                     hid_t *object, bool *is_absent) {
    TRY(locate_object(catalog, file, path, *name, any_kind, object, is_absent));
    if (!h5_is_bare_dimension(*object))
        return STATUS_OK;
    const char *last = path_name(*name);
    const char *renamed = arena_format(catalog->arena, "%.*s%s%s", (int)(last - *name), *name, RENAMED, last);
    if (H5Lexists(file, renamed, H5P_DEFAULT) > 0) {
        h5_close(*object);
        *name = renamed;
        return locate_object(catalog, file, path, renamed, any_kind, object, NULL);
    }
    if (is_absent)
        *is_absent = true;
    return any_kind ? STATUS_OK
                    : FAIL(STATUS_INPUT, "%s: %s is a netCDF dimension with no variable, so it has no values",
                           path, *name);
}

const char *netcdf_name(Arena *arena, const char *dataset_name) {
    const char *last = path_name(dataset_name);
    size_t skipped = strncmp(last, RENAMED, strlen(RENAMED)) == 0 ? strlen(RENAMED) : 0;
    return arena_format(arena, "%.*s%s", (int)(last - dataset_name), dataset_name, last + skipped);
}

static hid_t open_attribute(hid_t object, const char *name) {
    return H5Aexists(object, name) > 0 ? H5Aopen(object, name, H5P_DEFAULT) : H5I_INVALID_HID;
}

static int64_t element_count(hid_t attribute) {
    SCOPED hid_t space = H5Aget_space(attribute);
    return H5Sget_simple_extent_npoints(space);
}

static hid_t open_referred(hid_t near, const hobj_ref_t *reference) {
    hid_t object = H5Rdereference2(near, H5P_DEFAULT, H5R_OBJECT, reference);
    if (object < 0 || H5Iget_type(object) == H5I_DATASET) // a failure keeps its reason
        return object;
    h5_close(object);
    return H5I_INVALID_HID;
}

// libhdf5 finds the name of an object that came from a reference by searching the whole file. The same few
// paths recur in a job, so those are tried first.
static const char *scale_path(Catalog *catalog, hid_t scale, const hobj_ref_t *reference) {
    for (int k = 0; reference && k < min64(catalog->n_scales_named, N_RECENT_SCALES); k++) {
        hobj_ref_t guess;
        if (H5Rcreate(&guess, scale, catalog->recent_scales[k], H5R_OBJECT, -1) >= 0 && guess == *reference)
            return catalog->recent_scales[k];
    }
    char path[1024] = "";
    if (H5Iget_name(scale, path, sizeof path) <= 0)
        return NULL;
    const char *kept = arena_format(catalog->arena, "%s", path);
    if (reference)
        catalog->recent_scales[catalog->n_scales_named++ % N_RECENT_SCALES] = kept;
    return kept;
}

static Dimension dimension_of_scale(Catalog *catalog, hid_t scale, const hobj_ref_t *reference) {
    const char *path = scale_path(catalog, scale, reference);
    return (Dimension){path ? path_name(path) : NULL, scale, .path = path};
}

// These lists lie in the global heap.
static bool read_list(hid_t list, hid_t type, int rank, void *entries) {
    H5_BRIEF_CALL(list);
    return element_count(list) == rank && H5Aread(list, type, entries) >= 0;
}

// Takes the first scale of each axis.
static void open_scales(Catalog *catalog, Arena *arena, hid_t dataset, Variable *variable) {
    SCOPED hid_t list = open_attribute(dataset, DIMENSION_LIST);
    SCOPED hid_t type = H5Tvlen_create(H5T_STD_REF_OBJ);
    hvl_t scales[MAX_RANK] = {0};
    if (list < 0 || !read_list(list, type, variable->shape.rank, scales))
        return;
    for (int a = 0; a < variable->shape.rank; a++) {
        hid_t scale = scales[a].len ? open_referred(dataset, scales[a].p) : H5I_INVALID_HID;
        if (scale >= 0)
            variable->dimensions[a] = dimension_of_scale(catalog, scale, scales[a].p);
        else if (scales[a].len && h5_is_too_old())
            variable->dimensions[a].fault = arena_format(arena, "%s", h5_fault().text);
        H5free_memory(scales[a].p);
    }
}

static void read_labels(Arena *arena, hid_t dataset, Variable *variable) {
    SCOPED hid_t list = open_attribute(dataset, DIMENSION_LABELS);
    SCOPED hid_t type = list < 0 ? H5I_INVALID_HID : H5Aget_type(list);
    char *labels[MAX_RANK] = {0};
    if (list < 0 || H5Tis_variable_str(type) <= 0 || !read_list(list, type, variable->shape.rank, labels))
        return;
    for (int a = 0; a < variable->shape.rank; a++) {
        if (!variable->dimensions[a].name && labels[a] && *labels[a])
            variable->dimensions[a].name = arena_format(arena, "%s", labels[a]);
        H5free_memory(labels[a]);
    }
}

static bool has_dimension_attributes(hid_t dataset) {
    return H5Aexists(dataset, "_Netcdf4Dimid") > 0 || H5Aexists(dataset, "_Netcdf4Coordinates") > 0 ||
           h5_is_bare_dimension(dataset);
}

static bool is_netcdf(hid_t dataset, const Variable *variable) {
    bool found = H5Aexists_by_name(dataset, "/", "_NCProperties", H5P_DEFAULT) > 0 ||
                 H5Aexists_by_name(dataset, "/", "_nc3_strict", H5P_DEFAULT) > 0 ||
                 has_dimension_attributes(dataset);
    for (int a = 0; !found && a < variable->shape.rank; a++)
        found = variable->dimensions[a].scale >= 0 && has_dimension_attributes(variable->dimensions[a].scale);
    return found;
}

// The extent of an unlimited axis; 0 for any other.
static int64_t records_of(hid_t dataset, int axis, bool *is_unlimited) {
    SCOPED hid_t space = H5Dget_space(dataset);
    hsize_t extent[H5S_MAX_RANK], limit[H5S_MAX_RANK];
    *is_unlimited =
        axis >= 0 && axis < H5Sget_simple_extent_dims(space, extent, limit) && limit[axis] == H5S_UNLIMITED;
    return *is_unlimited ? (int64_t)(extent[axis] & INT64_MAX) : 0;
}

// An unlimited dimension is as long as the longest variable that has it. 0 for other dimensions.
static int64_t unlimited_length(Arena *arena, hid_t scale) {
    typedef struct {
        hobj_ref_t dataset;
        int axis;
    } User;
    bool is_unlimited;
    int64_t length = records_of(scale, 0, &is_unlimited);
    SCOPED hid_t list = is_unlimited ? open_attribute(scale, REFERENCE_LIST) : H5I_INVALID_HID;
    SCOPED hid_t stored = list < 0 ? H5I_INVALID_HID : H5Aget_type(list);
    int64_t count = list < 0 ? 0 : element_count(list);
    if (count <= 0 || count > MIB || H5Tget_class(stored) != H5T_COMPOUND || H5Tget_nmembers(stored) != 2)
        return length;
    SCOPED hid_t type = H5Tcreate(H5T_COMPOUND, sizeof(User));
    for (unsigned k = 0; k < 2; k++) { // writers differ in what they call the two
        char *member = H5Tget_member_name(stored, k);
        H5Tinsert(type, member, k ? offsetof(User, axis) : 0, k ? H5T_NATIVE_INT : H5T_STD_REF_OBJ);
        H5free_memory(member);
    }
    User *users = NEW_ARRAY(arena, User, count);
    count = H5Aread(list, type, users) < 0 ? 0 : count;
    for (int64_t k = 0; k < count; k++) {
        SCOPED hid_t user = open_referred(scale, &users[k].dataset);
        length = max64(length, user < 0 ? 0 : records_of(user, users[k].axis, &is_unlimited));
    }
    return length;
}

void variable_open(Catalog *catalog, Arena *arena, hid_t dataset, const Shape *stored, Variable *variable) {
    *variable = (Variable){.shape = *stored};
    for (int a = 0; a < MAX_RANK; a++)
        variable->dimensions[a] = (Dimension){NULL, H5I_INVALID_HID};
    if (dataset < 0)
        return;
    open_scales(catalog, arena, dataset, variable);
    const char *role = h5_text_attribute(arena, dataset, "CLASS");
    if (stored->rank && variable->dimensions[0].scale < 0 && role &&
        strcmp(role, DIMENSION_SCALE_CLASS) == 0) {
        H5Iinc_ref(dataset);
        variable->dimensions[0] = dimension_of_scale(catalog, dataset, NULL);
    }
    read_labels(arena, dataset, variable);
    variable->is_netcdf = is_netcdf(dataset, variable);
    for (int a = 0; variable->is_netcdf && a < stored->rank; a++)
        if (variable->dimensions[a].scale >= 0)
            variable->shape.extent[a] =
                max64(stored->extent[a], unlimited_length(arena, variable->dimensions[a].scale));
}

void variable_close(Variable *variable) {
    for (int a = 0; a < variable->shape.rank; a++)
        h5_close(variable->dimensions[a].scale);
}

typedef struct {
    Arena *arena;
    const char *path; // of the bounds
    hid_t found;
} BoundsSearch;

static herr_t try_as_bounded(hid_t group, const char *name, const H5L_info_t *link, void *context) {
    static const char *const keys[] = {"bounds", "climatology"};
    BoundsSearch *search = context;
    for (int k = 0; link->type == H5L_TYPE_HARD && k < COUNT_OF(keys); k++) {
        if (H5Aexists_by_name(group, name, keys[k], H5P_DEFAULT) <= 0)
            continue;
        hid_t object = H5Oopen(group, name, H5P_DEFAULT);
        const char *named = h5_text_attribute(search->arena, object, keys[k]);
        if (named && (strcmp(named, search->path) == 0 || strcmp(named, path_name(search->path)) == 0)) {
            search->found = object;
            return 1;
        }
        h5_close(object);
    }
    return 0;
}

hid_t netcdf_open_bounded(Arena *arena, hid_t dataset) {
    SCOPED hid_t space = H5Dget_space(dataset);
    Shape shape;
    char path[1024] = "";
    if (!h5_shape(space, &shape) || shape.rank == 0 || shape.extent[shape.rank - 1] != 2 ||
        H5Aexists(dataset, "CLASS") > 0 || H5Iget_name(dataset, path, sizeof path) <= 0)
        return H5I_INVALID_HID;
    BoundsSearch search = {arena, path, H5I_INVALID_HID};
    SCOPED hid_t group = H5Gopen2(dataset, path_folder(arena, path), H5P_DEFAULT);
    H5Literate(group, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, try_as_bounded, &search);
    return search.found;
}

Scalar netcdf_default_fill(ElemType type) {
    if (type_is_float(type))
        return scalar_real(0x1.ep+122); // 9.9692099683868690e+36
    return type_is_signed_integer(type) ? scalar_int(type_lowest(type).i + 1 + (type == TYPE_I64))
                                        : scalar_uint(type_highest(type).u - (type == TYPE_U64));
}

bool netcdf_default_fill_is_missing(ElemType type) {
    return type_size(type) >= 4;
}

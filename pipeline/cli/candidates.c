#include "pipeline/cli/candidates.h"

#include <stdlib.h>
#include <string.h>

#include "base/os.h"
#include "pipeline/read/handles.h"
#include "pipeline/read/locate.h"
#include "pipeline/read/netcdf.h"

enum { MOST_SEEN = 20000 };

typedef struct {
    Candidates *found;
    hid_t file;
    int n_seen;
} Search;

static void leave_out(Candidates *found, const char *name, const char *reason) {
    Omission *omission = NULL;
    EACH (known, found->omissions)
        omission = strcmp(known->reason, reason) == 0 ? known : omission;
    if (!omission) {
        PUSH(found->arena, found->omissions, (Omission){reason});
        omission = &found->omissions.items[found->omissions.count - 1];
    }
    PUSH(found->arena, omission->names, name);
}

static void add_fields(Candidates *found, Candidate candidate, hid_t type, int depth) {
    H5T_class_t kind = H5Tget_class(type);
    if (kind == H5T_INTEGER || kind == H5T_FLOAT || kind == H5T_ENUM || kind == H5T_BITFIELD) {
        candidate.order = found->candidates.count;
        PUSH(found->arena, found->candidates, candidate);
    } else if (kind == H5T_ARRAY && depth < MAX_RANK) {
        SCOPED hid_t element = H5Tget_super(type);
        add_fields(found, candidate, element, depth + 1);
    } else if (kind == H5T_COMPOUND && depth < MAX_RANK) {
        for (int k = 0; k < H5Tget_nmembers(type); k++) {
            SCOPED hid_t member = H5Tget_member_type(type, (unsigned)k);
            char *name = H5Tget_member_name(type, (unsigned)k);
            Candidate inner = candidate;
            inner.field = candidate.field ? arena_format(found->arena, "%s.%s", candidate.field, name)
                                          : arena_format(found->arena, "%s", name);
            H5free_memory(name);
            add_fields(found, inner, member, depth + 1);
        }
    } else {
        leave_out(found,
                  candidate.field ? arena_format(found->arena, "%s.%s", candidate.dataset, candidate.field)
                                  : candidate.dataset,
                  kind == H5T_STRING      ? "text"
                  : kind == H5T_REFERENCE ? "references"
                  : kind == H5T_VLEN      ? "variable-length arrays"
                                          : "not real numbers");
    }
}

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

// Why a dataset's numbers are not data, or NULL.
static const char *why_not_data(Arena *arena, const char *name, hid_t dataset) {
    const char *class = h5_text_attribute(arena, dataset, "MATLAB_class");
    return starts_with(name, "/#refs#/") || starts_with(name, "/#subsystem#/")
               ? "MATLAB's own store for the contents of cells and objects"
           : class && strcmp(class, "char") == 0            ? "MATLAB text"
           : H5Aexists(dataset, "MATLAB_object_decode") > 0 ? "MATLAB object handles"
           : h5_is_bare_dimension(dataset)                  ? "netCDF dimensions with no variable"
                                                            : NULL;
}

// An ODIM attribute is in the nearest `what` group above the dataset that has it.
static bool read_radar_number(const Search *search, const char *dataset, const char *name, double *number) {
    Arena *arena = search->found->arena;
    for (const char *group = dataset; strcmp(group, "/") != 0;) {
        group = path_folder(arena, group);
        SCOPED hid_t attribute =
            H5Aopen_by_name(search->file, path_join(arena, group, "what"), name, H5P_DEFAULT, H5P_DEFAULT);
        SCOPED hid_t space = attribute < 0 ? H5I_INVALID_HID : H5Aget_space(attribute);
        if (attribute >= 0)
            return H5Sget_simple_extent_npoints(space) == 1 &&
                   H5Aread(attribute, H5T_NATIVE_DOUBLE, number) >= 0 && isfinite(*number);
    }
    return false;
}

static const RadarCodes *find_radar_codes(const Search *search, const char *name) {
    RadarCodes codes = {0};
    if (strcmp(path_name(name), "data") != 0 || !read_radar_number(search, name, "gain", &codes.gain) ||
        !read_radar_number(search, name, "offset", &codes.offset))
        return NULL;
    bool is_quality = strstr(name, "/quality") != NULL; // these have no markers, and inherit none
    codes.n_markers += !is_quality && read_radar_number(search, name, "nodata", &codes.markers[0]);
    codes.n_markers +=
        !is_quality && read_radar_number(search, name, "undetect", &codes.markers[codes.n_markers]);
    return arena_copy(search->found->arena, &codes, sizeof codes);
}

// An Eiger master links data_000001, data_000002, ... to one dataset in each of its data files. False for
// others.
static bool add_detector_file(const Search *search, const char *name, hid_t dataset, int64_t count) {
    Candidates *found = search->found;
    const char *last = path_name(name);
    Phrase target, target_file;
    if (!starts_with(last, "data_") || strlen(last) != 11 || strspn(last + 5, "0123456789") != 6 ||
        !link_target(search->file, name, H5P_DEFAULT, &target, &target_file) || !*target_file.text)
        return false;
    Candidate *series =
        found->candidates.count ? &found->candidates.items[found->candidates.count - 1] : NULL;
    if (!series || !series->files.count || strcmp(series->dataset, target.text) != 0) {
        PUSH(found->arena, found->candidates,
             (Candidate){arena_format(found->arena, "%s", target.text), .order = found->candidates.count});
        series = &found->candidates.items[found->candidates.count - 1];
    }
    PUSH(found->arena, series->files, file_of_object(found->arena, dataset));
    series->weight = size_add(series->weight, count);
    return true;
}

static void add_dataset(const Search *search, const char *name, hid_t dataset) {
    Candidates *found = search->found;
    SCOPED hid_t type = H5Dget_type(dataset);
    SCOPED hid_t space = H5Dget_space(dataset);
    Shape shape;
    const char *role = h5_text_attribute(found->arena, dataset, "CLASS"),
               *reason =
                   h5_shape(space, &shape) ? why_not_data(found->arena, name, dataset) : "a damaged shape";
    if (reason)
        leave_out(found, name, reason);
    else if (!add_detector_file(search, name, dataset, shape_count(&shape)))
        add_fields(
            found,
            (Candidate){.dataset = netcdf_name(found->arena, name),
                        .codes = find_radar_codes(search, name),
                        .weight = role && strcmp(role, DIMENSION_SCALE_CLASS) == 0 ? 1 : shape_count(&shape)},
            type, 0);
}

static bool visit(void *context, const char *name, hid_t dataset) {
    Search *search = context;
    Candidates *found = search->found;
    if (dataset < 0)
        PUSH(found->arena, found->failures, arena_format(found->arena, "%s", failure_text()));
    else
        add_dataset(search, arena_format(found->arena, "%s", name), dataset);
    found->is_cut = found->candidates.count >= MOST_SEEN || ++search->n_seen >= 5 * MOST_SEEN;
    return !found->is_cut;
}

static int heaviest_first(const void *a, const void *b) {
    const Candidate *x = a, *y = b;
    return x->weight != y->weight ? (x->weight < y->weight) - (x->weight > y->weight) : x->order - y->order;
}

Status candidates_find(Arena *arena, const char *path, Candidates *found) {
    Catalog catalog;
    Search search = {found};
    *found = (Candidates){.arena = arena};
    catalog_init(&catalog, arena, NEW(arena, Notes), false, INT64_MAX);
    Status status = identity_open(&catalog, path, OPEN_TO_DESCRIBE, &search.file);
    if (status == STATUS_OK)
        each_dataset(&catalog, search.file, visit, &search);
    h5_close(search.file);
    handles_close(&catalog);
    if (found->candidates.count)
        qsort(found->candidates.items, (size_t)found->candidates.count, sizeof(Candidate), heaviest_first);
    return status;
}

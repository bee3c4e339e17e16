#include "pipeline/cli/candidates.h"

#include <stdlib.h>
#include <string.h>

#include "base/os.h"
#include "pipeline/cli/series.h"
#include "pipeline/read/handles.h"
#include "pipeline/read/locate.h"
#include "pipeline/read/netcdf.h"
#include "stages/expr/syntax.h"

enum { MOST_SEEN = 20000, LEAST_COLUMNS = 3 };

typedef struct {
    Candidates *found;
    hid_t file;
    int n_seen;
    const double *beam_centre;
    Table bounds; // the paths that coordinates name as theirs
} Search;

void candidates_leave_out(Candidates *found, const char *name, const char *reason) {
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
        PUSH(found->arena, found->candidates, arena_copy(found->arena, &candidate, sizeof candidate));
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
        candidates_leave_out(found,
                             candidate.field
                                 ? arena_format(found->arena, "%s.%s", candidate.dataset, candidate.field)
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
           : strstr(name, "/_i_")                           ? "PyTables' indexes"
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

// An Eiger master links data_000001, data_000002, ... to one dataset in each of its data files.
static bool is_detector_link(const Search *search, const char *name) {
    const char *last = path_name(name);
    Phrase target, target_file;
    return starts_with(last, "data_") && strlen(last) == 11 && strspn(last + 5, "0123456789") == 6 &&
           link_target(search->file, name, H5P_DEFAULT, &target, &target_file) && *target_file.text;
}

// NeXus also allows a length there.
static const double *find_beam_centre(Catalog *catalog, hid_t file) {
    SCOPED hid_t access = identity_link_access(catalog);
    double centre[2];
    for (int k = 0; k < 2; k++) {
        SCOPED hid_t dataset =
            H5Dopen2(file, phrase("/entry/instrument/detector/beam_center_%c", "yx"[k]).text, access);
        if (dataset < 0)
            return NULL;
        SCOPED hid_t space = H5Dget_space(dataset);
        const char *units = h5_text_attribute(catalog->arena, dataset, "units");
        if ((units && !starts_with(units, "pix")) || H5Sget_simple_extent_npoints(space) != 1 ||
            H5Dread(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, &centre[k]) < 0 ||
            !isfinite(centre[k]))
            return NULL;
    }
    return arena_copy(catalog->arena, centre, sizeof centre);
}

static void add_dataset(Search *search, const char *name, hid_t dataset) {
    Candidates *found = search->found;
    Arena *arena = found->arena;
    SCOPED hid_t type = H5Dget_type(dataset);
    SCOPED hid_t space = H5Dget_space(dataset);
    Candidate candidate = {.dataset = netcdf_name(arena, name)};
    const char *reason =
        h5_shape(space, &candidate.shape) ? why_not_data(arena, name, dataset) : "a damaged shape";
    if (reason) {
        candidates_leave_out(found, name, reason);
        return;
    }
    candidate.codes = find_radar_codes(search, name);
    candidate.beam_centre = search->beam_centre;
    candidate.is_detector = is_detector_link(search, name);
    candidate.is_label = H5Aexists(dataset, "REFERENCE_LIST") > 0;
    candidate.has_dimensions = H5Aexists(dataset, "DIMENSION_LIST") > 0;
    candidate.weight = shape_count(&candidate.shape);
    const char *bounds = candidate.is_label ? h5_text_attribute(arena, dataset, "bounds") : NULL;
    bounds = bounds ? path_join(arena, path_folder(arena, name), bounds) : NULL;
    if (bounds)
        table_put(arena, &search->bounds, bounds, strlen(bounds), search);
    add_fields(found, candidate, type, 0);
}

static void mark_labels(const Search *search) {
    EACH (each, search->found->candidates) {
        Candidate *candidate = *each;
        candidate->is_label |=
            table_get(&search->bounds, candidate->dataset, strlen(candidate->dataset)) != NULL;
        candidate->weight = candidate->is_label ? -1 : candidate->weight;
    }
}

static bool can_be_spelled(Arena *arena, const char *member) {
    size_t length = strcspn(member, ".");
    return is_valid_name(arena_text(arena, member, length)) &&
           (!member[length] || can_be_spelled(arena, member + length + 1));
}

// Counts the arrays of one length in a group. NULL for what is no such column.
static int *column_count(Arena *arena, Table *counts, const Candidate *candidate) {
    const Shape *shape = &candidate->shape;
    const char *group = path_folder(arena, candidate->dataset);
    if (candidate->field || candidate->codes || candidate->has_dimensions || candidate->is_label ||
        candidate->matches.count || shape->rank < 1 || shape->rank > 2 || shape->extent[0] < 2 ||
        (shape->rank == 2 && is_image(shape->extent[0], shape->extent[1])) || strcmp(group, "/") == 0)
        return NULL;
    const char *key = arena_format(arena, "%s/%s", group, count_text(shape->extent[0]).text);
    int *count = table_get(counts, key, strlen(key));
    if (!count)
        table_put(arena, counts, key, strlen(key), count = NEW(arena, int));
    return count;
}

static void find_tables(Candidates *found) {
    Arena *arena = found->arena;
    Table counts = {0};
    EACH (each, found->candidates) {
        int *count = column_count(arena, &counts, *each);
        if (count)
            ++*count;
    }
    EACH (each, found->candidates) {
        Candidate *candidate = *each;
        const int *count = column_count(arena, &counts, candidate);
        const char *member =
            count && *count >= LEAST_COLUMNS ? path_name(candidate->dataset) : candidate->field;
        if (!member || !can_be_spelled(arena, member))
            continue;
        candidate->member = member;
        candidate->table = candidate->field ? candidate->dataset : path_folder(arena, candidate->dataset);
    }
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
    const Candidate *x = *(Candidate *const *)a, *y = *(Candidate *const *)b;
    return x->weight != y->weight ? (x->weight < y->weight) - (x->weight > y->weight)
           : x->order != y->order ? x->order - y->order
                                  : y->matches.count - x->matches.count; // a glob before its only match
}

Status candidates_find(Arena *arena, const char *path, Candidates *found) {
    Catalog catalog;
    Search search = {found};
    *found = (Candidates){.arena = arena};
    catalog_init(&catalog, arena, NEW(arena, Notes), false, INT64_MAX);
    Status status = identity_open(&catalog, path, OPEN_TO_DESCRIBE, &search.file);
    if (status == STATUS_OK) {
        search.beam_centre = find_beam_centre(&catalog, search.file);
        each_dataset(&catalog, search.file, visit, &search);
    }
    h5_close(search.file);
    handles_close(&catalog);
    series_find(found);
    mark_labels(&search);
    find_tables(found);
    if (found->candidates.count)
        qsort(found->candidates.items, (size_t)found->candidates.count, sizeof(Candidate *), heaviest_first);
    return status;
}

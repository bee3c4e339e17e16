// Virtual datasets. H5Dread reads an absent source as fill without a word, so each is opened here.
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/os.h"
#include "base/table.h"
#include "pipeline/read/locate.h"
#include "pipeline/read/source.h"

enum { MOST_NESTED = 16, GAP_SEARCHED = 64 };

typedef struct {
    Catalog *catalog;
    Store *whole;
    const char *why_library; // once there is a reason
    Table stores;            // by file and name, since many mappings may share a source
    int n_sources;
    Parts parts;
} Survey;

typedef struct {
    hid_t dataset, virtual_space, source_space;
    const char *own_path, *file, *name;
    int depth;
} Mapping;

// Replaces %b by the block number, and %% by %.
static const char *fill_in(Arena *arena, const char *pattern, int64_t block, bool *is_numbered) {
    Text text = {0};
    for (; *pattern; pattern++) {
        bool numbered = pattern[0] == '%' && pattern[1] == 'b';
        if (numbered)
            text_format(&text, "%lld", (long long)block);
        else
            text_append(&text, pattern, 1);
        *is_numbered |= numbered;
        pattern += numbered || (pattern[0] == '%' && pattern[1] == '%');
    }
    const char *filled = arena_format(arena, "%s", text_string(&text));
    text_free(&text);
    return filled;
}

// The places where libhdf5 looks, in its order. If none has the file, the likeliest.
static const char *find_source_file(Arena *arena, const char *own_path, const char *name) {
    const char *origin = path_folder(arena, own_path), *prefixes = getenv("HDF5_VDS_PREFIX"),
               *likeliest = path_join(arena, origin, name);
    if (strcmp(name, ".") == 0)
        return own_path;
    if (*name == '/' && access(name, F_OK) == 0)
        return name;
    name = *name == '/' ? path_name(name) : name;
    for (const char *at = prefixes ? prefixes : ""; *at; at += strspn(at, ":")) {
        const char *prefix = arena_text(arena, at, strcspn(at, ":"));
        at += strlen(prefix);
        prefix =
            strncmp(prefix, "${ORIGIN}", 9) == 0 ? arena_format(arena, "%s/%s", origin, prefix + 9) : prefix;
        if (access(path_join(arena, prefix, name), F_OK) == 0)
            return path_absolute(arena, path_join(arena, prefix, name));
    }
    if (access(path_join(arena, origin, name), F_OK) == 0)
        return path_join(arena, origin, name);
    char *real = realpath(own_path, NULL);
    const char *beside_target = path_join(arena, path_folder(arena, real ? real : own_path), name);
    free(real);
    return access(name, F_OK) == 0            ? path_absolute(arena, name)
           : access(beside_target, F_OK) == 0 ? beside_target
                                              : likeliest;
}

typedef struct {
    hsize_t start[H5S_MAX_RANK], stride[H5S_MAX_RANK], count[H5S_MAX_RANK], block[H5S_MAX_RANK];
} Slab;

static bool get_slab(hid_t space, Slab *slab) {
    return H5Sget_select_type(space) == H5S_SEL_HYPERSLABS && H5Sis_regular_hyperslab(space) > 0 &&
           H5Sget_regular_hyperslab(space, slab->start, slab->stride, slab->count, slab->block) >= 0;
}

// Whether a selection is one finite box, in an array of `shape`.
static bool as_box(hid_t space, const Shape *shape, Box *box) {
    Slab slab;
    *box = (Box){.shape = *shape};
    if (H5Sget_select_type(space) == H5S_SEL_ALL)
        return true;
    if (H5Sget_simple_extent_ndims(space) != shape->rank || !get_slab(space, &slab))
        return false;
    for (int a = 0; a < shape->rank; a++) {
        if (slab.count[a] == H5S_UNLIMITED || slab.block[a] == H5S_UNLIMITED ||
            (slab.count[a] > 1 && slab.stride[a] != slab.block[a]))
            return false;
        box->origin[a] = (int64_t)(slab.start[a] & INT64_MAX);
        box->shape.extent[a] = (int64_t)(slab.count[a] * slab.block[a] & INT64_MAX);
    }
    return true;
}

static bool is_inside(const Box *box, const Shape *shape) {
    for (int a = 0; a < shape->rank; a++)
        if (size_add(box->origin[a], box->shape.extent[a]) > shape->extent[a])
            return false;
    return true;
}

// Pairs up the axes of two boxes that differ only in axes of one position.
static bool pair_axes(const Box *from, Part *part) {
    int next = 0;
    for (int a = 0; a < part->box.shape.rank; a++) {
        part->store_axis[a] = -1;
        if (part->box.shape.extent[a] == 1)
            continue;
        while (next < from->shape.rank && from->shape.extent[next] == 1)
            next++;
        if (next == from->shape.rank || from->shape.extent[next] != part->box.shape.extent[a])
            return false;
        part->store_axis[a] = next++;
    }
    memcpy(part->store_origin, from->origin, sizeof from->origin);
    return shape_count(&from->shape) == shape_count(&part->box.shape);
}

static Status survey_mappings(Survey *survey, hid_t dataset, int depth);

static Status open_source(Survey *survey, const Mapping *mapping, const char *path, const char *name,
                          Store **store) {
    Catalog *catalog = survey->catalog;
    const char *key = arena_format(catalog->arena, "%s\n%s", path, name);
    *store = table_get(&survey->stores, key, strlen(key));
    if (*store)
        return STATUS_OK;
    SCOPED hid_t file = H5I_INVALID_HID;
    SCOPED hid_t source = H5I_INVALID_HID;
    TRY(h5_open(path, &file));
    TRY(locate_object(file, path, name, false, &source, &(bool){false}));
    TRY(store_new(catalog, source, path, name, survey->whole->record_type, store));
    survey->n_sources++;
    SCOPED hid_t creation = H5Dget_create_plist(source);
    SCOPED hid_t own_type = H5Dget_type(source);
    SCOPED hid_t virtual_type = H5Dget_type(mapping->dataset);
    if (H5Tequal(own_type, virtual_type) <= 0 && !survey->why_library)
        survey->why_library = "it is virtual, and a source has another type";
    if (H5Pget_layout(creation) == H5D_VIRTUAL) {
        survey->why_library = "it is virtual, and so is a source";
        TRY(survey_mappings(survey, source, mapping->depth + 1));
    } else {
        TRY(store_describe(catalog, source, survey->why_library, *store));
        TRY(store_prepare_library(catalog, source, survey->whole));
    }
    table_put(catalog->arena, &survey->stores, key, strlen(key), *store);
    return STATUS_OK;
}

static Status add_source(Survey *survey, const Mapping *mapping, const char *file, const char *name) {
    Store *store;
    TRY(open_source(survey, mapping, find_source_file(survey->catalog->arena, mapping->own_path, file), name,
                    &store));
    Part part = {.store = store};
    Box from;
    bool is_box = as_box(mapping->source_space, &store->shape, &from);
    bool is_placed = mapping->depth == 0 && as_box(mapping->virtual_space, &survey->whole->shape, &part.box);
    if (is_box && (!is_inside(&from, &store->shape) ||
                   (is_placed && shape_count(&from.shape) < shape_count(&part.box.shape))))
        return FAIL(STATUS_INPUT, "%s has shape %s, which is less than is mapped", store->label,
                    shape_text(&store->shape).text);
    if (is_box && is_placed && is_inside(&part.box, &survey->whole->shape) && pair_axes(&from, &part))
        PUSH(survey->catalog->arena, survey->parts, part);
    else if (!survey->why_library)
        survey->why_library = "it is virtual, and not made of plain blocks";
    return STATUS_OK;
}

// How many numbered sources lie within the dataset's present extent.
static int64_t blocks_in_extent(const Mapping *mapping) {
    SCOPED hid_t space = H5Dget_space(mapping->dataset);
    Shape shape;
    Slab slab;
    for (int a = 0; h5_shape(space, &shape) && a < shape.rank && get_slab(mapping->virtual_space, &slab); a++)
        if (slab.count[a] == H5S_UNLIMITED)
            return ceil_div(max64(0, shape.extent[a] - (int64_t)slab.start[a]),
                            max64(1, (int64_t)slab.stride[a]));
    return 1;
}

// libhdf5 ends a numbered series at its first gap, which would silently drop all that follows.
static Status add_sources(Survey *survey, const Mapping *mapping) {
    Arena *arena = survey->catalog->arena;
    bool numbered_file = false, numbered_name = false;
    fill_in(arena, mapping->file, 0, &numbered_file);
    fill_in(arena, mapping->name, 0, &numbered_name);
    int64_t count = numbered_file || numbered_name ? max64(1, blocks_in_extent(mapping)) : 1;
    for (int64_t block = count + 1; numbered_file && block <= count + GAP_SEARCHED; block++)
        if (access(find_source_file(arena, mapping->own_path,
                                    fill_in(arena, mapping->file, block, &numbered_file)),
                   F_OK) == 0) {
            count++;
            break;
        }
    for (int64_t block = 0; block < count; block++)
        TRY(add_source(survey, mapping, fill_in(arena, mapping->file, block, &numbered_file),
                       fill_in(arena, mapping->name, block, &numbered_name)));
    return STATUS_OK;
}

static const char *mapping_text(Arena *arena, hid_t creation, size_t k,
                                ssize_t (*get)(hid_t, size_t, char *, size_t)) {
    size_t size = (size_t)max64(0, get(creation, k, NULL, 0)) + 1;
    char *text = arena_alloc(arena, size);
    get(creation, k, text, size);
    return text;
}

static Status survey_mappings(Survey *survey, hid_t dataset, int depth) {
    Arena *arena = survey->catalog->arena;
    SCOPED hid_t creation = H5Dget_create_plist(dataset);
    const char *own_path = file_of_object(arena, dataset);
    size_t count = 0;
    if (depth > MOST_NESTED || H5Pget_virtual_count(creation, &count) < 0)
        return FAIL(STATUS_INPUT, "its mappings are damaged, or lead in a circle");
    for (size_t k = 0; k < count; k++) {
        SCOPED hid_t virtual_space = H5Pget_virtual_vspace(creation, k);
        SCOPED hid_t source_space = H5Pget_virtual_srcspace(creation, k);
        Mapping mapping = {dataset,
                           virtual_space,
                           source_space,
                           own_path,
                           mapping_text(arena, creation, k, H5Pget_virtual_filename),
                           mapping_text(arena, creation, k, H5Pget_virtual_dsetname),
                           depth};
        if (H5Sget_select_type(virtual_space) != H5S_SEL_NONE)
            TRY(add_sources(survey, &mapping));
    }
    return STATUS_OK;
}

static int compare_parts(const void *a, const void *b) {
    int64_t x = ((const Part *)a)->box.origin[0], y = ((const Part *)b)->box.origin[0];
    return (x > y) - (x < y);
}

static bool overlap(const Box *a, const Box *b) {
    for (int k = 0; k < a->shape.rank; k++)
        if (a->origin[k] >= b->origin[k] + b->shape.extent[k] ||
            b->origin[k] >= a->origin[k] + a->shape.extent[k])
            return false;
    return true;
}

// Sorts the parts. Returns how many elements they cover, or -1 if any two overlap.
static int64_t coverage(Parts *parts) {
    int64_t covered = 0;
    if (parts->items)
        qsort(parts->items, (size_t)parts->count, sizeof(Part), compare_parts);
    EACH (part, *parts) {
        int64_t end = part->box.origin[0] + max64(1, part->box.shape.extent[0]);
        for (const Part *later = part + 1; later < parts->items + parts->count && later->box.origin[0] < end;
             later++)
            if (overlap(&part->box, &later->box))
                return -1;
        covered += shape_count(&part->box.shape);
    }
    return covered;
}

Status virtual_describe(Catalog *catalog, hid_t dataset, const char *why_library, Store *whole,
                        Parts *parts) {
    Survey survey = {.catalog = catalog,
                     .whole = whole,
                     .why_library = catalog->force_library ? "`reader` says so"
                                    : why_library          ? why_library
                                                           : whole->why_library};
    Status status = survey_mappings(&survey, dataset, 0);
    if (status != STATUS_OK)
        return FAIL(status, "%s is virtual, and a source is absent or unfit: %s", whole->label,
                    failure_text());
    int64_t covered = coverage(&survey.parts);
    whole->why_library = survey.why_library ? survey.why_library
                         : covered < 0      ? "it is virtual, and its mappings overlap"
                                            : NULL;
    struct rlimit limit;
    // libhdf5 keeps every source open, and takes one that it cannot open for an absent one.
    if (whole->why_library && getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
        (rlim_t)survey.n_sources > limit.rlim_cur / 2)
        return FAIL(STATUS_INPUT,
                    "%s needs H5Dread, because %s, and that keeps its %d sources open; raise `ulimit -n` to "
                    "twice that",
                    whole->label, whole->why_library, survey.n_sources);
    Part background = part_of_store(whole);
    whole->kind = whole->why_library ? STORE_LIBRARY : STORE_FILL;
    background.is_background = !whole->why_library;
    if (whole->why_library || covered < shape_count(&whole->shape))
        PUSH(catalog->arena, *parts, background);
    for (int k = 0; !whole->why_library && k < survey.parts.count; k++)
        PUSH(catalog->arena, *parts, survey.parts.items[k]);
    return STATUS_OK;
}

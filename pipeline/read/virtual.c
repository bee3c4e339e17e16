#include "pipeline/read/virtual.h"

#include <string.h>
#include <unistd.h>

#include "pipeline/read/hyperslab.h"
#include "pipeline/read/locate.h"
#include "pipeline/read/search.h"

enum { MOST_NESTED = 16, GAP_SEARCHED = 64, MANY_BLOCKS = 4000 };

// What libhdf5 holds for one mapping: in the open dataset, in its creation list, and in the copy made here.
static const int64_t MAPPING_BYTES = 12 * KIB;
// And for each block of a mapping, once it has expanded the mapping into a list.
static const int64_t BLOCK_BYTES = 128;

// The sources of a virtual dataset, with those of the virtual datasets among them.
typedef struct {
    Catalog *catalog;
    Store *whole;
    hid_t type;
    const char *why_converted;
    const char *why_library; // once there is a reason
    Arena arena;             // until the survey ends
    Table by_name;           // since many mappings may share a source
    VECTOR(const Store *) present;
    const char *unseen; // a source that libhdf5 would not find or open
    int64_t n_mappings, n_blocks;
    int64_t most_blocks, most_listed; // along one axis of any mapping, and of a finite one
    bool is_circular;
} Survey;

// An unlimited mapping whose source is absent. It reaches as far as the other mappings make the dataset.
typedef struct {
    Hyperslab to;
    Store *absent;
    bool is_required; // false for what follows the last of a numbered series
} Tail;

// One virtual dataset of the survey.
typedef struct {
    Survey *survey;
    const char *own_path;
    int depth;
    Shape *shape;
    bool grows[MAX_RANK]; // whether the sources decide an axis's extent
    Parts parts;
    VECTOR(Tail) tails;
} Layout;

typedef struct {
    hid_t virtual_space, source_space;
    const char *file, *name;
} Mapping;

static void fall_back(Survey *survey, const char *why) {
    survey->why_library = survey->why_library ? survey->why_library : why;
}

// For the present failure.
static Store *absent_store(const Survey *survey) {
    Store *store = NEW(survey->catalog->arena, Store);
    store->kind = STORE_ABSENT;
    store->label = arena_format(survey->catalog->arena, "%s is virtual, and a source is absent or unfit: %s",
                                survey->whole->label, failure_text());
    return store;
}

// `covered` is what parts_sort gave.
static VirtualMap *map_if_incomplete(Arena *arena, Part whole, Parts mapped, int64_t covered) {
    bool is_complete = covered == shape_count(&whole.box.shape);
    EACH (part, mapped)
        is_complete &= part->store->kind != STORE_ABSENT && !part->store->map;
    return is_complete ? NULL : arena_copy(arena, &(VirtualMap){whole, mapped}, sizeof(VirtualMap));
}

static Status survey_dataset(Survey *survey, hid_t dataset, int depth, Shape *shape, Parts *parts);

static Status describe_source(Survey *survey, int depth, const char *path, const char *name, Store **store,
                              bool *is_absent) {
    Catalog *catalog = survey->catalog;
    SCOPED hid_t file = H5I_INVALID_HID;
    SCOPED hid_t source = H5I_INVALID_HID;
    *is_absent = access(path, F_OK) != 0;
    TRY(identity_open(catalog, path, OPEN_TO_DESCRIBE, &file));
    TRY(locate_object(catalog, file, path, name, false, &source, is_absent));
    TRY(store_new(catalog, source, arena_format(catalog->arena, "%s", path),
                  arena_format(catalog->arena, "%s", name), survey->whole->record_type, store));
    if ((*store)->is_virtual) {
        Parts parts = {0};
        fall_back(survey, "it is virtual, and so is a source");
        TRY(survey_dataset(survey, source, depth + 1, &(*store)->shape, &parts));
        int64_t covered = parts_sort(&parts);
        (*store)->map = map_if_incomplete(catalog->arena, part_of_store(*store), parts, covered);
    } else {
        SCOPED hid_t type = H5Dget_type(source);
        TRY(store_describe(catalog, source,
                           H5Tequal(type, survey->type) > 0
                               ? survey->why_converted
                               : "a source has another type than the virtual dataset",
                           *store));
        TRY(store_prepare_library(catalog, source, survey->whole));
    }
    PUSH(&survey->arena, survey->present, *store);
    return STATUS_OK;
}

// A source that cannot be read gives a STORE_ABSENT. With `is_optional`, one that is not there gives NULL.
static Status open_source(const Layout *layout, const char *file, const char *name, bool is_optional,
                          Store **store) {
    Survey *survey = layout->survey;
    const char *key = arena_format(&survey->arena, "%s\n%s\n%s", layout->own_path, file, name);
    *store = table_get(&survey->by_name, key, strlen(key));
    if (*store)
        return STATUS_OK;
    bool library_agrees, is_absent;
    const char *path = search_virtual_source(&survey->arena, layout->own_path, file, &library_agrees);
    Status status = describe_source(survey, layout->depth, path, name, store, &is_absent);
    if (status != STATUS_OK && (status != STATUS_INPUT || survey->is_circular))
        return status;
    if (status != STATUS_OK)
        *store = is_absent && is_optional ? NULL : absent_store(survey);
    else if (!library_agrees)
        survey->unseen = arena_format(&survey->arena, "find %s; set HDF5_VDS_PREFIX to one folder", path);
    else if ((*store)->file->writer == WRITER_ORDINARY)
        survey->unseen = arena_format(&survey->arena, "open %s, which its writer has not closed", path);
    table_put(&survey->arena, &survey->by_name, key, strlen(key), *store);
    return STATUS_OK;
}

// `from` is NULL if the source is absent or its selection irregular.
static void place(Layout *layout, const Hyperslab *to, const Hyperslab *from, Store *store) {
    Survey *survey = layout->survey;
    Arena *arena = survey->catalog->arena;
    Hyperslab around = *to;
    for (int a = 0; a < to->rank; a++) {
        const SlabAxis *axis = &to->axis[a];
        int64_t end = slab_axis_end(axis);
        around.axis[a] = (SlabAxis){axis->start, 1, 1, max64(0, end - axis->start)};
        if (layout->grows[a])
            layout->shape->extent[a] = max64(layout->shape->extent[a], end);
        int64_t n_blocks = slab_axis_blocks(axis);
        survey->n_blocks = size_add(survey->n_blocks, n_blocks);
        survey->most_blocks = max64(survey->most_blocks, n_blocks);
        survey->most_listed = max64(survey->most_listed, to->unlimited < 0 ? n_blocks : 0);
    }
    for (int a = 0; from && a < from->rank; a++)
        survey->n_blocks = size_add(survey->n_blocks, slab_axis_blocks(&from->axis[a]));
    if (!hyperslab_is_inside(to, layout->shape))
        fall_back(survey, "it is virtual, and a mapping lies outside it");
    if (from && hyperslab_split(arena, to, from, store, &layout->parts))
        return;
    if (store->kind != STORE_ABSENT)
        fall_back(survey, "it is virtual, and a mapping is irregular or changes the shape of its source");
    if (!hyperslab_split(arena, to, NULL, store, &layout->parts))
        hyperslab_split(arena, &around, NULL, store, &layout->parts);
}

// `is_regular` is false if `to` is only the box around the mapping.
static void add_source(Layout *layout, const Mapping *mapping, Hyperslab to, bool is_regular, Store *store) {
    Hyperslab from;
    bool is_known = store->kind != STORE_ABSENT && hyperslab_of(mapping->source_space, &store->shape, &from);
    if (is_known && from.unlimited >= 0) {
        SlabAxis *axis = &from.axis[from.unlimited];
        axis->length = slab_axis_length_below(axis, store->shape.extent[from.unlimited]);
        if (to.unlimited >= 0)
            to.axis[to.unlimited].length = axis->length;
    }
    if (store->kind != STORE_ABSENT && !is_known)
        from = hyperslab_around(mapping->source_space, &store->shape);
    if (store->kind != STORE_ABSENT &&
        (!hyperslab_is_inside(&from, &store->shape) || (to.unlimited >= 0 && from.unlimited < 0) ||
         (is_regular && hyperslab_count(&from) < hyperslab_count(&to)))) {
        failure_set("%s has shape %s, which is less than is mapped", store->label,
                    shape_text(&store->shape).text);
        store = absent_store(layout->survey);
    }
    if (store->kind == STORE_ABSENT && to.unlimited >= 0)
        PUSH(&layout->survey->arena, layout->tails, (Tail){to, store, true});
    else
        place(layout, &to, is_known && is_regular && store->kind != STORE_ABSENT ? &from : NULL, store);
}

// Replaces %b by the block number, and %% by %.
static const char *fill_in(Arena *arena, const char *pattern, int64_t block) {
    Text text = {0};
    for (; *pattern; pattern++) {
        bool numbered = pattern[0] == '%' && pattern[1] == 'b';
        if (numbered)
            text_format(&text, "%lld", (long long)block);
        else
            text_append(&text, pattern, 1);
        pattern += numbered || (pattern[0] == '%' && pattern[1] == '%');
    }
    const char *filled = arena_format(arena, "%s", text_string(&text));
    text_free(&text);
    return filled;
}

static bool is_numbered(Arena *arena, const char *pattern) {
    return strcmp(fill_in(arena, pattern, 0), fill_in(arena, pattern, 1)) != 0;
}

static Status open_block(const Layout *layout, const Mapping *mapping, int64_t block, bool is_optional,
                         Store **store) {
    Arena *arena = &layout->survey->arena;
    return open_source(layout, fill_in(arena, mapping->file, block), fill_in(arena, mapping->name, block),
                       is_optional, store);
}

// libhdf5 ends a numbered series at its first gap, which would silently drop all that follows. Here it ends
// with its last source.
static Status add_series(Layout *layout, const Mapping *mapping, const Hyperslab *series) {
    int64_t count = 1;
    Store *store, *whole = layout->survey->whole;
    for (int64_t block = 1; block <= count + GAP_SEARCHED; block++) {
        TRY(open_block(layout, mapping, block, true, &store));
        if (!store)
            continue;
        whole->series_gap = max64(whole->series_gap, block - count + (count == 1));
        count = block + 1;
    }
    for (int64_t block = 0; block <= count; block++) {
        Hyperslab to = *series;
        SlabAxis *axis = &to.axis[to.unlimited];
        axis->start = size_add(axis->start, size_mul(block, axis->stride));
        TRY(open_block(layout, mapping, block, false, &store));
        if (block == count) {
            PUSH(&layout->survey->arena, layout->tails, (Tail){to, store, false});
        } else {
            axis->length = axis->block;
            to.unlimited = -1;
            add_source(layout, mapping, to, true, store);
        }
    }
    return STATUS_OK;
}

static const char *mapping_text(Arena *arena, hid_t creation, size_t k,
                                ssize_t (*get)(hid_t, size_t, char *, size_t)) {
    size_t size = (size_t)max64(0, get(creation, k, NULL, 0)) + 1;
    char *text = arena_alloc(arena, size);
    get(creation, k, text, size);
    return text;
}

static Status add_mapping(Layout *layout, hid_t creation, size_t k) {
    Arena *arena = &layout->survey->arena;
    SCOPED hid_t virtual_space = H5Pget_virtual_vspace(creation, k);
    SCOPED hid_t source_space = H5Pget_virtual_srcspace(creation, k);
    Mapping mapping = {virtual_space, source_space, mapping_text(arena, creation, k, H5Pget_virtual_filename),
                       mapping_text(arena, creation, k, H5Pget_virtual_dsetname)};
    Hyperslab to;
    Store *store;
    if (H5Sget_select_type(virtual_space) == H5S_SEL_NONE)
        return STATUS_OK;
    bool is_regular = hyperslab_of(virtual_space, layout->shape, &to);
    if (to.unlimited >= 0 && (is_numbered(arena, mapping.file) || is_numbered(arena, mapping.name)))
        return add_series(layout, &mapping, &to);
    TRY(open_block(layout, &mapping, 0, false, &store));
    add_source(layout, &mapping, is_regular ? to : hyperslab_around(virtual_space, layout->shape), is_regular,
               store);
    return STATUS_OK;
}

// H5Dget_space would open all sources of unlimited mappings at once, and pass over those that it cannot open.
// So those axes start at 0 here, and grow as the mappings are placed.
static bool read_shape(Layout *layout, hid_t dataset, hid_t creation, size_t n_mappings) {
    bool has_unlimited = false;
    for (size_t k = 0; k < n_mappings; k++) {
        SCOPED hid_t space = H5Pget_virtual_vspace(creation, k);
        Hyperslab to;
        if (!selection_is_unlimited(space))
            continue;
        if ((!has_unlimited && !h5_shape(space, layout->shape)) || !hyperslab_of(space, layout->shape, &to))
            return false;
        has_unlimited = layout->grows[to.unlimited] = true;
        layout->shape->extent[to.unlimited] = 0;
    }
    SCOPED hid_t space = has_unlimited ? H5I_INVALID_HID : H5Dget_space(dataset);
    return has_unlimited || h5_shape(space, layout->shape);
}

static Status survey_dataset(Survey *survey, hid_t dataset, int depth, Shape *shape, Parts *parts) {
    SCOPED hid_t creation = H5Dget_create_plist(dataset);
    Layout layout = {survey, file_of_object(&survey->arena, dataset), depth, shape};
    const char *label = survey->whole->label;
    size_t count = 0;
    survey->is_circular = depth > MOST_NESTED;
    if (survey->is_circular || H5Pget_virtual_count(creation, &count) < 0 ||
        !read_shape(&layout, dataset, creation, count))
        return FAIL(STATUS_INPUT, "%s is virtual, and its mappings are damaged, or lead in a circle", label);
    survey->n_mappings += (int64_t)count;
    for (size_t k = 0; k < count; k++) {
        TRY(catalog_fits(survey->catalog, survey->n_mappings * MAPPING_BYTES, label,
                         "the list of its mappings"));
        TRY(add_mapping(&layout, creation, k));
    }
    EACH (tail, layout.tails) {
        SlabAxis *axis = &tail->to.axis[tail->to.unlimited];
        axis->length = slab_axis_length_below(axis, shape->extent[tail->to.unlimited]);
        if (tail->is_required && axis->length == 0)
            return FAIL(STATUS_INPUT, "%s", tail->absent->label);
        place(&layout, &tail->to, NULL, tail->absent);
    }
    *parts = layout.parts;
    return size_mul(shape_count(shape), survey->whole->record_bytes) < INT64_MAX
               ? STATUS_OK
               : FAIL(STATUS_INPUT, "%s has a damaged or impossibly large shape", label);
}

// libhdf5 keeps every source open, each with its own caches, and takes one that it cannot open for absent.
static Status leave_to_library(const Survey *survey) {
    Catalog *catalog = survey->catalog;
    Store *whole = survey->whole;
    int count = survey->present.count;
    whole->kind = STORE_LIBRARY;
    whole->why_library = survey->why_library;
    if (survey->unseen)
        return FAIL(STATUS_INPUT, "%s needs H5Dread, because %s, and libhdf5 would not %s", whole->label,
                    whole->why_library, survey->unseen);
    if (count >= catalog->most_descriptors)
        return FAIL(STATUS_INPUT,
                    "%s needs H5Dread, because %s, and that keeps its %d sources open; raise `ulimit -n` to "
                    "more than twice that",
                    whole->label, whole->why_library, count);
    if (survey->most_blocks > MANY_BLOCKS && !catalog->force_library)
        note(catalog->notes, "%s needs H5Dread, because %s; that is very slow with %s interleaved blocks",
             whole->label, whole->why_library, count_text(survey->most_blocks).text);
    int64_t largest_bytes = 0;
    whole->n_descriptors += count;
    whole->cache_bytes = min64(MOST_CACHE_BYTES, catalog->room_bytes / 4 / max64(1, count));
    whole->open_bytes = size_add(OPEN_FILE_BYTES + survey->n_mappings * MAPPING_BYTES,
                                 size_mul(survey->n_blocks, BLOCK_BYTES));
    EACH (each, survey->present) {
        const Store *source = *each;
        whole->has_live_source |= source->file->writer == WRITER_SWMR;
        whole->open_bytes = size_add(whole->open_bytes, store_handle_bytes(source, whole->cache_bytes));
        largest_bytes = max64(largest_bytes, source->stored_chunk_bytes);
        if (source->stored_chunk &&
            (!whole->stored_chunk || shape_count(source->stored_chunk) < shape_count(whole->stored_chunk)))
            whole->stored_chunk = source->stored_chunk;
    }
    whole->open_bytes = size_add(whole->open_bytes, size_mul(3, largest_bytes));
    return catalog_need(catalog, whole->open_bytes, whole->label, "keeping its sources open for H5Dread");
}

// Unless a file is in the format of HDF5 1.10, a finite mapping is stored as a list of its blocks. libhdf5
// takes quadratic time to open that.
static Status check_listed_blocks(const Survey *survey, hid_t dataset) {
    const char *label = survey->whole->label;
    H5F_info2_t file;
    if (survey->most_listed <= MANY_BLOCKS || H5Fget_info2(dataset, &file) < 0 || file.super.version >= 3)
        return STATUS_OK;
    note(survey->catalog->notes,
         "%s is virtual, and lists %s blocks one by one, which libhdf5 is very slow to open; written with "
         "libver=\"v110\" or later, it opens at once",
         label, count_text(survey->most_listed).text);
    return catalog_fits(survey->catalog, size_mul(survey->n_blocks, 2 * BLOCK_BYTES), label,
                        "the list of its blocks");
}

static Status describe(Survey *survey, hid_t dataset, Parts *parts, VirtualMap **map) {
    Arena *arena = survey->catalog->arena;
    Store *whole = survey->whole;
    Parts mapped = {0};
    TRY(survey_dataset(survey, dataset, 0, &whole->shape, &mapped));
    TRY(check_listed_blocks(survey, dataset));
    int64_t covered = parts_sort(&mapped);
    bool is_complete = covered == shape_count(&whole->shape);
    Part background = part_of_store(whole);
    if (covered < 0)
        fall_back(survey, "it is virtual, and its mappings overlap");
    whole->kind = STORE_FILL;
    if (survey->why_library)
        TRY(leave_to_library(survey));
    background.is_background = !survey->why_library;
    if (shape_count(&whole->shape) && (survey->why_library || !is_complete))
        PUSH(arena, *parts, background);
    EACH (part, mapped)
        if (!survey->why_library)
            PUSH(arena, *parts, *part);
    *map = map_if_incomplete(arena, background, mapped, covered);
    return STATUS_OK;
}

Status virtual_describe(Catalog *catalog, hid_t dataset, const char *why_converted, Store *whole,
                        Parts *parts, VirtualMap **map) {
    SCOPED hid_t type = H5Dget_type(dataset);
    Survey survey = {catalog, whole, type, why_converted,
                     catalog->force_library ? "`reader` says so" : whole->why_library};
    *map = NULL;
    Status status = describe(&survey, dataset, parts, map);
    arena_free(&survey.arena);
    return status;
}

Status virtual_check(const VirtualMap *map, const Selection *selection, Notes *notes) {
    int64_t unmapped = part_count_selected(&map->whole, selection);
    EACH (part, map->mapped) {
        int64_t count = part_count_selected(part, selection);
        if (count && part->store->kind == STORE_ABSENT)
            return FAIL(STATUS_INPUT, "%s", part->store->label);
        if (count && part->store->map) {
            Selection inner = part_select_in_store(part, selection);
            TRY(virtual_check(part->store->map, &inner, notes));
        }
        unmapped = max64(0, unmapped - count);
    }
    if (unmapped)
        note(notes,
             "%s is virtual, and %s of the cells that are read have no source; they hold its fill value, "
             "which "
             "counts as data unless `missing` names it",
             map->whole.store->label, count_text(unmapped).text);
    return STATUS_OK;
}

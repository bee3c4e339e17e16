#include "pipeline/read/join.h"

#include <string.h>

#include "base/os.h"
#include "kernels/decode.h"
#include "pipeline/read/matches.h"
#include "pipeline/read/record.h"

// Grows the joined shape by one file's.
static Status join_shape(Joiner *joiner, const Shape *shape, const char *label) {
    SourceInfo *info = &joiner->source->info;
    Shape *joined = &info->shape, own = *shape;
    bool stacks = joiner->origin.is_stacked;
    if (!info->label) {
        if (own.rank == 0 && !stacks && !joiner->attribute && joiner->origin.grid.is_joined)
            return FAIL(STATUS_INPUT, "%s is a single value, which cannot be concatenated; use `join: stack`",
                        label);
        if (own.rank + stacks > MAX_RANK)
            return FAIL(STATUS_INPUT, "%s has too many axes to stack", label);
        info->label = label;
        joiner->file_shape = own;
        joined->rank = own.rank + stacks;
        memcpy(joined->extent + stacks, own.extent, (size_t)own.rank * sizeof(int64_t));
        joined->extent[0] = 0;
    }
    if (!stacks)
        own.extent[0] = joiner->file_shape.extent[0];
    if (!shape_equal(&own, &joiner->file_shape))
        return FAIL(STATUS_INPUT, "%s has shape %s, but %s has %s; joined files must agree", label,
                    shape_text(shape).text, info->label, shape_text(&joiner->file_shape).text);
    joined->extent[0] = size_add(joined->extent[0], stacks ? 1 : shape->extent[0]);
    return STATUS_OK;
}

// MATLAB stores an empty array as a list of its extents.
static void mend_matlab_empty(hid_t dataset, Store *store) {
    int64_t extents[MAX_RANK], rank = shape_count(&store->shape);
    if (H5Aexists(dataset, "MATLAB_empty") <= 0)
        return;
    Shape shape = {0};
    if (rank <= MAX_RANK && H5Dread(dataset, H5T_NATIVE_INT64, H5S_ALL, H5S_ALL, H5P_DEFAULT, extents) >= 0)
        for (; shape.rank < rank; shape.rank++)
            shape.extent[shape.rank] = max64(0, extents[rank - 1 - shape.rank]);
    store->shape = shape_count(&shape) == 0 ? shape : (Shape){1, {0}};
}

static Status describe_attribute(Catalog *catalog, hid_t attribute, Store *store) {
    int64_t size_bytes = shape_count(&store->shape) * store->record_bytes;
    TRY(catalog_fits(catalog, size_mul(3, size_bytes), store->label, "the attribute"));
    char *memory = size_bytes <= GIB ? arena_alloc(catalog->arena, (size_t)size_bytes) : NULL;
    if (!memory || (size_bytes && H5Aread(attribute, store->record_type, memory) < 0))
        return FAIL(STATUS_INPUT, "%s cannot be read: %s", store->label, h5_reason().text);
    store->kind = STORE_MEMORY;
    store->memory = memory;
    return STATUS_OK;
}

static Status describe_storage(Source *source, hid_t id, const char *why_converted, Store *store,
                               VirtualMap **map) {
    Catalog *catalog = source->catalog;
    if (store->is_virtual)
        return virtual_describe(catalog, id, why_converted, store, &source->parts, map);
    if (!h5_is_attribute(id))
        mend_matlab_empty(id, store);
    TRY(h5_is_attribute(id) ? describe_attribute(catalog, id, store)
                            : store_describe(catalog, id, why_converted, store));
    if (shape_count(&store->shape))
        PUSH(catalog->arena, source->parts, part_of_store(store));
    return STATUS_OK;
}

// Appends the parts that extend a store to `shape`, the one for axis 0 last.
static void add_padding(Joiner *joiner, const Shape *shape, FileArray *array) {
    Arena *arena = joiner->source->catalog->arena;
    const Store *store = array->store;
    Box box = {.shape = store->shape};
    int count = 0;
    array->padding = arena_alloc(arena, (size_t)store->record_bytes);
    for (int a = shape->rank - 1; a >= 0; a--) {
        box.origin[a] = store->shape.extent[a];
        box.shape.extent[a] = shape->extent[a] - box.origin[a];
        if (shape_count(&box.shape)) {
            Store filler = {.kind = STORE_FILL,
                            .label = store->label,
                            .shape = box.shape,
                            .record_bytes = store->record_bytes,
                            .fill = array->padding};
            Part part = part_of_store(arena_copy(arena, &filler, sizeof filler));
            part.box = box;
            PUSH(arena, joiner->source->parts, part);
            bool is_whole_rows = count++ == 0 && a == 0 && !joiner->origin.is_stacked;
            array->padding_row = is_whole_rows ? size_add(array->first_row, box.origin[0]) : -1;
        }
        box.origin[a] = 0;
        box.shape.extent[a] = shape->extent[a];
    }
}

static Status add_variable(Joiner *joiner, Arena *scratch, const InputFile *file, hid_t id,
                           Variable *variable) {
    Source *source = joiner->source;
    const Store *store = file->store;
    variable->is_netcdf &= !joiner->is_raw;
    variable->may_have_grown = store->file->writer == WRITER_SWMR;
    if (!variable->is_netcdf || store->is_virtual)
        variable->shape = store->shape;
    if (joiner->is_scale)
        variable->shape.extent[0] = max64(store->shape.extent[0], joiner->scale_length);
    FileArray array = {store,
                       joiner->attribute || joiner->is_raw ? H5I_INVALID_HID : id,
                       variable->is_netcdf,
                       file->first_row,
                       NULL,
                       -1};
    TRY(grid_check_names(&joiner->origin.grid, variable, store->label));
    TRY(join_shape(joiner, &variable->shape, store->label));
    if (!shape_equal(&variable->shape, &store->shape))
        add_padding(joiner, &variable->shape, &array);
    source->info.record_bytes = max64(source->info.record_bytes, store->record_bytes);
    EACH (member, joiner->members)
        TRY(elements_add_file(source->catalog, member, &array));
    return joiner->is_scale
               ? STATUS_OK
               : grid_add_file(source->catalog, scratch, &joiner->origin.grid, variable, store->label);
}

// `id` is a dataset or an attribute.
static Status add_array(Joiner *joiner, InputFile *file, hid_t id, const char *name) {
    Source *source = joiner->source;
    Catalog *catalog = source->catalog;
    SCOPED hid_t stored = h5_type_of(id);
    SCOPED hid_t record = H5I_INVALID_HID;
    const char *why_converted;
    Store *store;
    VirtualMap *map = NULL;
    int first_part = source->parts.count;
    if (record_choose_type(stored, joiner->fields.items, joiner->fields.count, &record, &why_converted) !=
        STATUS_OK)
        return FAIL(STATUS_INPUT, "%s: %s %s", file->path, name, failure_text());
    TRY(store_new(catalog, id, file->path, name, record, &store));
    if (joiner->is_scale && !store->is_virtual) // in a live file, it may be ahead of its axis
        store->shape.extent[0] = min64(store->shape.extent[0], joiner->scale_length);
    TRY(describe_storage(source, id, why_converted, store, &map));
    // Each look-up in a file that has just been opened reads all the names of a large group.
    if (joiner->origin.is_series && !joiner->attribute && !store->is_virtual && !store->external_prefix &&
        H5Rcreate(&store->reference, id, ".", H5R_OBJECT, -1) < 0)
        store->reference = 0;
    file->store = store;

    Arena scratch = {0};
    Variable variable;
    variable_open(catalog, &scratch, joiner->attribute ? H5I_INVALID_HID : id, &store->shape, &variable);
    Status status = add_variable(joiner, &scratch, file, id, &variable);
    variable_close(&variable);
    arena_free(&scratch);
    TRY(status);

    bool stacks = joiner->origin.is_stacked;
    for (int k = first_part; k < source->parts.count; k++)
        part_place(catalog->arena, &source->parts.items[k], stacks, file->first_row);
    if (map) {
        part_place(catalog->arena, &map->whole, stacks, file->first_row);
        EACH (part, map->mapped)
            part_place(catalog->arena, part, stacks, file->first_row);
        PUSH(catalog->arena, joiner->origin.maps, map);
    }
    return catalog_fits(catalog, 0, store->label, "the description of the files up to this one");
}

static Status add_match(Joiner *joiner, hid_t handle, InputFile *file, bool may_lack) {
    Catalog *catalog = joiner->source->catalog;
    SCOPED hid_t object = H5I_INVALID_HID;
    SCOPED hid_t attribute = H5I_INVALID_HID;
    const char *name = joiner->link ? path_join(catalog->arena, file->dataset, joiner->link) : file->dataset;
    bool is_absent = false, *absent = may_lack ? &is_absent : NULL;
    Status found =
        joiner->is_raw
            ? locate_object(catalog, handle, file->path, name, joiner->attribute, &object, absent)
            : netcdf_locate(catalog, handle, file->path, &name, joiner->attribute, &object, absent);
    if (found != STATUS_OK)
        return is_absent ? STATUS_OK : found;
    if (!joiner->attribute)
        return add_array(joiner, file, object, name);
    TRY(locate_attribute(object, arena_format(catalog->arena, "%s: %s", file->path, name), joiner->attribute,
                         &attribute));
    return add_array(joiner, file, attribute, arena_format(catalog->arena, "%s@%s", name, joiner->attribute));
}

static Status add_file(Joiner *joiner, int number) {
    Catalog *catalog = joiner->source->catalog;
    const SourceInfo *info = &joiner->source->info;
    InputOrigin *origin = &joiner->origin;
    SCOPED hid_t handle = H5I_INVALID_HID;
    Matches matches;
    int n_paths = value_count(origin->paths);
    TRY(identity_open_and_keep(catalog, value_item(origin->paths, number)->text, &handle));
    TRY(matches_find(catalog, handle, joiner->dataset, origin->paths, number, &matches));
    origin->is_series |= matches.is_series;
    if (!info->label) {
        origin->is_stacked |= joiner->attribute && origin->is_series;
        origin->grid = (Grid){n_paths > 1 || matches.names.count > 1, !origin->is_stacked, joiner->is_raw};
    }
    for (int k = 0; k < matches.names.count; k++) {
        // If no other file has had the dataset, the last one must.
        bool is_last = number + 1 == n_paths && k + 1 == matches.names.count;
        TRY(add_match(joiner, handle,
                      origin_add_file(catalog, origin, number, matches.names.items[k], info->shape.extent[0]),
                      joiner->skips_absent && (info->label || !is_last)));
    }
    return STATUS_OK;
}

// The span in the joined array of one of a part's chunks.
static int64_t chunk_span(const Part *part, int axis) {
    PartStep step = part_step(part, axis);
    int64_t count = min64(ceil_div(part->store->chunk.extent[part->store_axis[axis]], step.store_step),
                          part->box.shape.extent[axis]);
    return count > 1 ? size_mul(count, step.step) : 1;
}

// What the planner needs to know of the parts, and what `check` says of them.
static void summarise_parts(Arena *arena, Source *source) {
    SourceInfo *info = &source->info;
    const Store *slowest = NULL;
    int64_t reach = 0;
    bool suits_gpu = info->shape.rank <= MAX_PLACED_RANK;
    for (int a = 0; a < info->shape.rank; a++)
        info->chunk[a] = 1;
    info->first_row = NEW_ARRAY(arena, int64_t, source->parts.count + 1);
    info->n_files = 1;
    EACH (part, source->parts) {
        const Store *store = part->store;
        bool is_interleaved = part_step(part, 0).step > 1 && part->box.origin[0] < reach;
        if (part->box.origin[0] > info->first_row[info->n_files - 1] && !is_interleaved)
            info->first_row[info->n_files++] = part->box.origin[0];
        part->reach = reach = max64(reach, part_end(part, 0));
        slowest = slowest && slowest->kind >= store->kind ? slowest : store;
        suits_gpu &= store_codec(store) || store->kind == STORE_FILL || store->kind == STORE_ABSENT;
        info->codecs |= store_codec(store);
        if (store->chunk.rank == 0 || store->reads_in_place)
            continue;
        info->chunk_bytes = max64(info->chunk_bytes, store_chunk_bytes(store));
        for (int a = 0; a < info->shape.rank; a++) {
            int64_t span = part->store_axis[a] >= 0 ? chunk_span(part, a) : 1;
            info->chunk[a] = max64(info->chunk[a], min64(span, info->shape.extent[a]));
            suits_gpu &= span == 1 || part_step(part, a).step == 1; // a GPU needs each chunk within one tile
        }
    }
    info->codecs = suits_gpu ? info->codecs : 0;
    info->method = arena_format(arena, "%s", slowest ? store_method(slowest).text : "nothing stored");
}

static Status finish(Joiner *joiner) {
    summarise_parts(joiner->source->catalog->arena, joiner->source);
    EACH (member, joiner->members) {
        member->info->is_attribute = joiner->attribute != NULL;
        TRY(elements_finish(member, joiner->source));
    }
    return STATUS_OK;
}

Status join_files(Joiner *joiner) {
    Source *source = joiner->source;
    InputOrigin *origin = &joiner->origin;
    int n_paths = value_count(origin->paths), room = joiner->attribute ? 1 : n_paths;
    source->parts = (Parts){NEW_ARRAY(source->catalog->arena, Part, room), 0, room};
    for (int k = 0; k < n_paths && !(joiner->attribute && !origin->is_series && source->info.label); k++)
        TRY(add_file(joiner, k));
    if (!joiner->is_raw && !joiner->attribute)
        origin_note_repeats(source->catalog, origin);
    return finish(joiner);
}

static Status add_scale(Joiner *joiner, const InputOrigin *of, const InputFile *file, int axis) {
    Catalog *catalog = joiner->source->catalog;
    SCOPED hid_t dataset = H5I_INVALID_HID;
    Arena scratch = {0};
    Variable variable;
    Scale scale;
    InputFile own = {.path = file->store->file->path, .first_row = joiner->source->info.shape.extent[0]};
    Status status =
        origin_reopen(catalog, &scratch, of, file, axis, joiner->scale_length, &dataset, &variable);
    if (status == STATUS_OK && scale_open(&scratch, &variable, axis, &scale) &&
        variable.dimensions[axis].path)
        status = add_array(joiner, &own, scale.dataset, variable.dimensions[axis].path);
    if (status == STATUS_OK &&
        (!own.store || joiner->source->info.shape.extent[0] != own.first_row + joiner->scale_length))
        status =
            FAIL(STATUS_INPUT, "%s has no dimension scale that fits its axis %d", file->store->label, axis);
    variable_close(&variable);
    arena_free(&scratch);
    return status;
}

Status join_scales(Joiner *joiner, const InputOrigin *of, const Shape *shape, int axis) {
    const SourceInfo *info = &joiner->source->info;
    joiner->is_scale = true;
    EACH (file, of->files) {
        joiner->scale_length = axis ? shape->extent[axis] : origin_rows(of, file, shape->extent[0]);
        if (file->store && (!info->label || (axis == 0 && joiner->scale_length)))
            TRY(add_scale(joiner, of, file, axis - of->is_stacked));
    }
    return finish(joiner);
}

Status join_memory(Joiner *joiner, const MemoryArray *array, const char *label) {
    Source *source = joiner->source;
    Arena *arena = source->catalog->arena;
    Store *store = NEW(arena, Store);
    *store = (Store){.kind = STORE_ARRAY,
                     .label = label,
                     .shape = array->shape,
                     .record_type = h5_native_type(array->type),
                     .record_bytes = type_size(array->type) + (array->mask != NULL),
                     .array = array};
    source->info.label = label;
    source->info.shape = array->shape;
    source->info.record_bytes = store->record_bytes;
    if (shape_count(&array->shape))
        PUSH(arena, source->parts, part_of_store(store));
    joiner->origin.array = array;
    PUSH(arena, joiner->origin.files,
         (InputFile){"", .size_bytes = shape_count(&array->shape) * store->record_bytes, .store = store});
    EACH (member, joiner->members) {
        TRY(elements_add_file(source->catalog, member,
                              &(FileArray){store, H5I_INVALID_HID, .padding_row = -1}));
        member->info->units = array->units, member->info->calendar = array->calendar;
    }
    return finish(joiner);
}

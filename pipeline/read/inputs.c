#include "pipeline/read/inputs.h"

#include <string.h>
#include <sys/stat.h>

#include "base/slice.h"
#include "base/table.h"
#include "kernels/decode.h"
#include "pipeline/read/files.h"
#include "pipeline/read/locate.h"
#include "pipeline/read/netcdf.h"
#include "pipeline/read/record.h"

// An input, while its source is being described.
typedef struct {
    InputInfo *info;
    const Value *options;
    VECTOR(ConversionRun) runs;
} Member;

// The inputs that read the same dataset of the same files.
typedef struct {
    Source *source;
    InputOrigin origin;
    const char *attribute, *first_label;
    bool skips_absent;
    Shape file_shape; // of the first
    VECTOR(Member) members;
    VECTOR(const char *) fields;
} Joiner;

static const char *text_option(const Value *options, const char *key) {
    const Value *value = value_get(options, key);
    return value ? value->text : NULL;
}

Part part_of_store(Store *store) {
    Part part = {.store = store, .box = {.shape = store->shape}};
    for (int a = 0; a < store->shape.rank; a++)
        part.store_axis[a] = a;
    return part;
}

static Status disagree(const Joiner *joiner, const char *label, const char *what, const char *own,
                       const char *first) {
    return FAIL(STATUS_INPUT, "%s has %s %s, but %s has %s; joined files must agree", label, what, own,
                joiner->first_label, first);
}

static Status add_conversion(Arena *arena, const Joiner *joiner, Member *member, hid_t dataset,
                             const Store *store, int64_t first_row) {
    InputInfo *info = member->info;
    ConversionRun run = {.first_row = first_row};
    Shape cell;
    const char *units;
    hid_t described = joiner->attribute || option_is_set(member->options, "raw") ? H5I_INVALID_HID : dataset;
    if (record_find(store->record_type, text_option(member->options, "field"), &run.conversion, &cell) !=
            STATUS_OK ||
        netcdf_conventions(arena, described, value_get(member->options, "missing"), &run.conversion,
                           &units) != STATUS_OK)
        return FAIL(STATUS_INPUT, "%s %s", store->label, failure_text());
    ElemType type = converted_type(&run.conversion);
    if (!member->runs.count) {
        info->type = type, info->cell = cell, info->units = units;
        info->calendar = units ? h5_text_attribute(arena, described, "calendar") : NULL;
    }
    if (type != info->type)
        return disagree(joiner, store->label, "type", type_name(type), type_name(info->type));
    if (!shape_equal(&cell, &info->cell))
        return disagree(joiner, store->label, "elements of shape", shape_text(&cell).text,
                        shape_text(&info->cell).text);
    if (strcmp(units ? units : "", info->units ? info->units : "") != 0)
        return disagree(joiner, store->label, "units", units ? units : "(none)",
                        info->units ? info->units : "(none)");
    // The padding is zeroed, and a false difference is harmless.
    // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison)
    if (!member->runs.count || memcmp(&member->runs.items[member->runs.count - 1].conversion, &run.conversion,
                                      sizeof run.conversion) != 0)
        PUSH(arena, member->runs, run);
    return STATUS_OK;
}

// Grows the joined shape by one file.
static Status join_shape(Joiner *joiner, const Store *store) {
    Shape *joined = &joiner->source->info.shape, own = store->shape;
    bool stacks = joiner->origin.is_stacked;
    if (!joiner->first_label) {
        if (own.rank == 0 && !stacks && !joiner->attribute && joiner->origin.n_files > 1)
            return FAIL(STATUS_INPUT, "%s is a single value, which cannot be concatenated; use `join: stack`",
                        store->label);
        if (own.rank + stacks > MAX_RANK)
            return FAIL(STATUS_INPUT, "%s has too many axes to stack", store->label);
        joiner->first_label = store->label;
        joiner->origin.first_path = store->path;
        joiner->file_shape = own;
        joined->rank = own.rank + stacks;
        memcpy(joined->extent + stacks, own.extent, (size_t)own.rank * sizeof(int64_t));
        joined->extent[0] = 0;
    }
    if (!stacks)
        own.extent[0] = joiner->file_shape.extent[0];
    if (!shape_equal(&own, &joiner->file_shape))
        return disagree(joiner, store->label, "shape", shape_text(&store->shape).text,
                        shape_text(&joiner->file_shape).text);
    joined->extent[0] = size_add(joined->extent[0], stacks ? 1 : store->shape.extent[0]);
    return STATUS_OK;
}

// Moves a part from its file's coordinates to the joined array's.
static void place_part(Part *part, bool stacks, int64_t first_row) {
    if (stacks) {
        size_t rank = (size_t)part->box.shape.rank++;
        memmove(part->box.origin + 1, part->box.origin, rank * sizeof(int64_t));
        memmove(part->box.shape.extent + 1, part->box.shape.extent, rank * sizeof(int64_t));
        memmove(part->store_axis + 1, part->store_axis, rank * sizeof(int));
        part->box.origin[0] = 0;
        part->box.shape.extent[0] = 1;
        part->store_axis[0] = -1;
    }
    part->box.origin[0] += first_row;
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

static Status describe_storage(Catalog *catalog, hid_t id, const char *why_converted, Store *store,
                               Parts *parts) {
    if (h5_is_attribute(id)) {
        int64_t size_bytes = shape_count(&store->shape) * store->record_bytes;
        char *memory = size_bytes <= GIB ? arena_alloc(catalog->arena, (size_t)size_bytes) : NULL;
        if (!memory || (size_bytes && H5Aread(id, store->record_type, memory) < 0))
            return FAIL(STATUS_INPUT, "%s cannot be read: %s", store->label, h5_reason().text);
        store->kind = STORE_MEMORY;
        store->memory = memory;
    } else {
        SCOPED hid_t creation = H5Dget_create_plist(id);
        mend_matlab_empty(id, store);
        if (H5Pget_layout(creation) == H5D_VIRTUAL)
            return virtual_describe(catalog, id, why_converted, store, parts);
        TRY(store_describe(catalog, id, why_converted, store));
    }
    if (shape_count(&store->shape))
        PUSH(catalog->arena, *parts, part_of_store(store));
    return STATUS_OK;
}

// `id` is a dataset or an attribute.
static Status add_array(Catalog *catalog, Joiner *joiner, const InputFile *file, hid_t id, const char *name) {
    Source *source = joiner->source;
    SCOPED hid_t stored = joiner->attribute ? H5Aget_type(id) : H5Dget_type(id);
    SCOPED hid_t record = H5I_INVALID_HID;
    const char *why_converted;
    Store *store;
    int first_part = source->parts.count;
    if (record_choose_type(stored, joiner->fields.items, joiner->fields.count, &record, &why_converted) !=
        STATUS_OK)
        return FAIL(STATUS_INPUT, "%s: %s %s", file->path, name, failure_text());
    TRY(store_new(catalog, id, file->path, name, record, &store));
    TRY(describe_storage(catalog, id, why_converted, store, &source->parts));
    TRY(join_shape(joiner, store));
    for (int k = first_part; k < source->parts.count; k++)
        place_part(&source->parts.items[k], joiner->origin.is_stacked, file->first_row);
    source->info.record_bytes = max64(source->info.record_bytes, store->record_bytes);
    EACH (member, joiner->members)
        TRY(add_conversion(catalog->arena, joiner, member, id, store, file->first_row));
    return STATUS_OK;
}

static Status add_file(Catalog *catalog, Joiner *joiner, InputFile *file, bool may_lack) {
    SCOPED hid_t handle = H5I_INVALID_HID;
    SCOPED hid_t object = H5I_INVALID_HID;
    SCOPED hid_t attribute = H5I_INVALID_HID;
    const char *name = joiner->origin.dataset;
    struct stat status = {0};
    bool is_absent = false;
    TRY(h5_open(file->path, &handle));
    PUSH(catalog->arena, catalog->paths, file->path);
    stat(file->path, &status);
    file->size_bytes = status.st_size;
    file->modified_ns = status.st_mtim.tv_sec * 1000000000 + status.st_mtim.tv_nsec;
    file->first_row = joiner->source->info.shape.extent[0];
    Status found =
        locate_object(handle, file->path, name, joiner->attribute, &object, may_lack ? &is_absent : NULL);
    if (found != STATUS_OK)
        return is_absent ? STATUS_OK : found;
    if (!joiner->attribute)
        return add_array(catalog, joiner, file, object, name);
    TRY(locate_attribute(object, arena_format(catalog->arena, "%s: %s", file->path, name), joiner->attribute,
                         &attribute));
    return add_array(catalog, joiner, file, attribute,
                     arena_format(catalog->arena, "%s@%s", name, joiner->attribute));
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
        part->reach = reach = max64(reach, part->box.origin[0] + max64(1, part->box.shape.extent[0]));
        slowest = slowest && slowest->kind >= store->kind ? slowest : store;
        if (part->box.origin[0] > info->first_row[info->n_files - 1])
            info->first_row[info->n_files++] = part->box.origin[0];
        suits_gpu &= store_codec(store) || store->kind == STORE_FILL;
        info->codecs |= store_codec(store);
        if (store->chunk.rank == 0 || store->reads_in_place)
            continue;
        info->chunk_bytes = max64(info->chunk_bytes, store_chunk_bytes(store));
        for (int a = 0; a < info->shape.rank; a++)
            if (part->store_axis[a] >= 0)
                info->chunk[a] = max64(info->chunk[a], min64(store->chunk.extent[part->store_axis[a]],
                                                             part->box.shape.extent[a]));
    }
    info->codecs = suits_gpu ? info->codecs : 0;
    info->method = arena_format(arena, "%s", slowest ? store_method(slowest).text : "nothing stored");
}

static Status finish_input(const Joiner *joiner, const Member *member) {
    InputInfo *info = member->info;
    const SourceInfo *source = info->source = &joiner->source->info;
    info->is_attribute = joiner->attribute != NULL;
    info->runs = member->runs.items;
    info->n_runs = member->runs.count;
    info->is_plain = source->record_bytes == shape_count(&info->cell) * type_size(info->type);
    EACH (run, member->runs) {
        const Conversion *conversion = &run->conversion;
        info->has_markers |= conversion->n_markers > 0;
        info->is_plain &= conversion->stored == info->type && !conversion->half && !conversion->swapped &&
                          !conversion->packed && !conversion->n_markers;
    }
    Shape whole = source->shape;
    Slice slice = {0};
    if (whole.rank + info->cell.rank > MAX_RANK)
        return FAIL(STATUS_INPUT, "%s has more than %d axes", joiner->first_label, MAX_RANK);
    for (int a = 0; a < info->cell.rank; a++)
        whole.extent[whole.rank++] = info->cell.extent[a];
    if (size_mul(shape_count(&source->shape), source->record_bytes) == INT64_MAX)
        return FAIL(STATUS_INPUT, "%s joins to more than 2^63 bytes", joiner->first_label);
    const Value *text = value_get(member->options, "slice");
    if (text)
        TRY(slice_parse(text->text, &slice));
    if (slice_apply(&slice, &whole, &info->shape, &info->view) != STATUS_OK)
        return FAIL_AT(STATUS_INPUT, (text ? text : member->options)->at, "input \"%s\": %s (%s)", info->name,
                       failure_text(), joiner->first_label);
    return STATUS_OK;
}

static Status join(Inputs *inputs, Joiner *joiner) {
    Arena *arena = inputs->catalog.arena;
    InputOrigin *origin = &joiner->origin;
    origin->n_files = joiner->attribute && !joiner->skips_absent ? 1 : value_count(origin->paths);
    origin->files = NEW_ARRAY(arena, InputFile, origin->n_files);
    for (int k = 0; k < origin->n_files; k++) {
        origin->files[k].path = value_item(origin->paths, k)->text;
        // If no other file has had the dataset, the last one must.
        TRY(add_file(&inputs->catalog, joiner, &origin->files[k],
                     joiner->skips_absent && (joiner->first_label || k + 1 < origin->n_files)));
        origin->n_files = joiner->attribute && joiner->first_label ? k + 1 : origin->n_files;
    }
    joiner->source->info.label = joiner->first_label;
    summarise_parts(arena, joiner->source);
    EACH (member, joiner->members) {
        TRY(finish_input(joiner, member));
        inputs->origins[member->info - inputs->infos] = *origin;
    }
    return STATUS_OK;
}

// With one leading slash, and none at the end.
static const char *absolute_name(Arena *arena, const char *name) {
    char *absolute = arena_format(arena, "/%s", name + strspn(name, "/"));
    for (size_t end = strlen(absolute); end > 1 && absolute[end - 1] == '/'; end--)
        absolute[end - 1] = '\0';
    return absolute;
}

static Joiner *joiner_for(Inputs *inputs, Table *joiners, const Value *options, const Value *paths) {
    Arena *arena = inputs->catalog.arena;
    Joiner wanted = {.attribute = text_option(options, "attribute"),
                     .skips_absent = option_is_set(options, "skip-absent")};
    wanted.origin = (InputOrigin){.paths = paths,
                                  .dataset = absolute_name(arena, text_option(options, "dataset")),
                                  .is_stacked = option_has(options, "join", "stack") && !wanted.attribute};
    Text key = {0};
    text_format(&key, "%d%d%s%c%s", wanted.skips_absent, wanted.origin.is_stacked, wanted.origin.dataset, 0,
                wanted.attribute ? wanted.attribute : "");
    EACH (path, paths->entries)
        text_format(&key, "%c%s", 0, path->value->text);
    Joiner *joiner = table_get(joiners, key.data, key.length);
    if (!joiner) {
        joiner = arena_copy(arena, &wanted, sizeof wanted);
        joiner->source = NEW(arena, Source);
        *joiner->source = (Source){.info = {.id = (int)joiners->count}, .catalog = &inputs->catalog};
        table_put(arena, joiners, key.data, key.length, joiner);
    }
    text_free(&key);
    return joiner;
}

Status inputs_open(Arena *arena, const Config *config, const char *output, Notes *notes, Inputs *inputs) {
    int count = config->inputs->entries.count;
    *inputs = (Inputs){.count = count,
                       .infos = NEW_ARRAY(arena, InputInfo, count),
                       .origins = NEW_ARRAY(arena, InputOrigin, count)};
    catalog_init(&inputs->catalog, arena, notes, config->run.library_reader);
    Table by_key = {0};
    VECTOR(Joiner *) joiners = {0};
    for (int k = 0; k < count; k++) {
        const Entry *entry = &config->inputs->entries.items[k];
        Value *paths;
        TRY(files_expand(arena, config, value_get(entry->value, "file"), output, &paths));
        Joiner *joiner = joiner_for(inputs, &by_key, entry->value, paths);
        if (!joiner->members.count)
            PUSH(arena, joiners, joiner);
        inputs->infos[k].name = entry->key->text;
        PUSH(arena, joiner->members, (Member){.info = &inputs->infos[k], .options = entry->value});
        PUSH(arena, joiner->fields, text_option(entry->value, "field"));
    }
    EACH (joiner, joiners)
        TRY(join(inputs, *joiner));
    return STATUS_OK;
}

void inputs_close(Inputs *inputs) {
    catalog_close(&inputs->catalog);
}

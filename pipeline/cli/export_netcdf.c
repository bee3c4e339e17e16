// One flat netCDF-4 file: a variable for each result, and a dimension for each axis that differs from the
// others.
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/table.h"
#include "pipeline/cli/export.h"
#include "pipeline/read/grid.h"
#include "pipeline/write/objects.h"
#include "pipeline/write/overwrite.h"

enum { LONGEST_NAME = 200, CHUNK_BYTES = 1 << 20, KEYS_AT_A_TIME = 4096, GZIP_LEVEL = 1 };

// netCDF's default for both types of float.
static const double FLOAT_FILL = 0x1.ep122;

typedef struct {
    ArrayAxis of;
    const char *name;
    bool is_record; // unlimited, which NCO needs of a time to join files along it
    hid_t id;
} FlatDimension;

typedef struct {
    const Array *array;
    const char *name;
    FlatDimension **dimensions;
    const char *labels; // for its @coordinates, or NULL
} FlatVariable;

typedef struct {
    const Export *export;
    Table names;
    VECTOR(FlatDimension *) dimensions;
    VECTOR(FlatVariable) variables;
    hid_t file;
} Flat;

// What netCDF refuses in a name becomes _, and so do blanks, which part the names in @coordinates.
static const char *legal_name(Arena *arena, const char *wanted) {
    char *name = arena_format(arena, "%.*s", LONGEST_NAME, wanted);
    for (char *at = name; *at; at += max64(utf8_length(at), 1))
        if (!utf8_length(at) || (uint8_t)*at <= ' ' || *at == 0x7F || *at == '/' ||
            (at == name && ispunct((uint8_t)*at)))
            *at = '_';
    return name;
}

static const char *claim_name(Flat *flat, const char *stage, const char *wanted, bool is_prefixed) {
    Arena *arena = flat->export->arena;
    const char *name = legal_name(arena, wanted);
    if (is_prefixed || table_get(&flat->names, name, strlen(name)))
        name = legal_name(arena, arena_format(arena, "%s_%s", stage, wanted));
    while (table_get(&flat->names, name, strlen(name)))
        name = arena_format(arena, "%s_", name);
    table_put(arena, &flat->names, name, strlen(name), flat);
    return name;
}

static FlatDimension *share_dimension(Flat *flat, const char *stage, const ArrayAxis *wanted) {
    EACH (known, flat->dimensions)
        if (strcmp((*known)->of.name, wanted->name) == 0 && !dimensions_differ(&(*known)->of, wanted)) {
            (*known)->of.indices = (*known)->of.indices ? (*known)->of.indices : wanted->indices;
            return *known;
        }
    FlatDimension *added = NEW(flat->export->arena, FlatDimension);
    const char *units = wanted->scale ? wanted->scale->units : NULL;
    *added = (FlatDimension){*wanted, claim_name(flat, stage, wanted->name, false),
                             units && strstr(units, " since "), H5I_INVALID_HID};
    PUSH(flat->export->arena, flat->dimensions, added);
    return added;
}

// A stage's ranks and keys label its rows, as do its indices where the axis has no coordinate. So
// they are auxiliary coordinates.
static void add_labels(Flat *flat, const StageArrays *stage, int first) {
    Arena *arena = flat->export->arena;
    assert(flat->variables.items); // every stage has values
    FlatVariable rows = flat->variables.items[first];
    Arrays labels = {0};
    if (rows.array->stored.shape.rank && rows.array->dimensions[0].indices &&
        !rows.array->dimensions[0].scale)
        PUSH(arena, labels, rows.array->dimensions[0].indices);
    EACH (extra, stage->extras)
        PUSH(arena, labels, *extra);
    const char *list = NULL;
    EACH (label, labels) {
        const char *name = claim_name(flat, (*label)->stage, (*label)->name, true);
        PUSH(arena, flat->variables, (FlatVariable){*label, name, rows.dimensions});
        list = list ? arena_format(arena, "%s %s", list, name) : name;
    }
    for (int k = 0; k < stage->values.count; k++)
        flat->variables.items[first + k].labels = list;
}

// The stages get their names first, then the dimensions, then the labels.
static void lay_out(Flat *flat) {
    Arena *arena = flat->export->arena;
    EACH (stage, flat->export->stages)
        EACH (array, stage->values)
            PUSH(
                arena, flat->variables,
                (FlatVariable){*array, NULL, NEW_ARRAY(arena, FlatDimension *, (*array)->stored.shape.rank)});
    for (int is_table = 0; flat->variables.items && is_table < 2; is_table++) {
        FlatVariable *variable = flat->variables.items;
        EACH (stage, flat->export->stages)
            for (int k = 0; k < stage->values.count; k++, variable++)
                if (stage->is_table == is_table)
                    variable->name =
                        claim_name(flat, variable->array->stage, variable->array->name, is_table);
    }
    EACH (variable, flat->variables)
        for (int a = 0; a < variable->array->stored.shape.rank; a++) {
            variable->dimensions[a] =
                share_dimension(flat, variable->array->stage, &variable->array->dimensions[a]);
            variable->dimensions[a]->is_record &= a == 0;
        }
    int first = 0;
    EACH (stage, flat->export->stages) {
        add_labels(flat, stage, first);
        first += stage->values.count;
    }
}

static bool is_compressed(const Array *array) {
    SCOPED hid_t creation =
        array->stored.shape.rank ? H5Dget_create_plist(array->stored.id) : H5I_INVALID_HID;
    return creation >= 0 && H5Pget_nfilters(creation) > 0;
}

// A chunk is a run of the C order, cut into equal parts so that the last is not mostly padding.
static void set_chunks(hid_t creation, const Shape *shape, ElemType type) {
    hsize_t chunk[MAX_RANK];
    int64_t room = CHUNK_BYTES / type_size(type);
    for (int a = shape->rank - 1; a >= 0; a--) {
        int64_t extent = max64(shape->extent[a], 1), parts = ceil_div(extent, room);
        chunk[a] = (hsize_t)ceil_div(extent, parts);
        room = parts > 1 ? 1 : room / extent;
    }
    H5Pset_chunk(creation, shape->rank, chunk);
}

// `fill` may be NULL. Of the filters, only gzip opens everywhere.
static hid_t create(const Flat *flat, const char *name, const Array *array, ElemType written, bool is_record,
                    const Scalar *fill) {
    const Shape *shape = &array->stored.shape;
    hid_t type = h5_native_type(written);
    hsize_t extent[MAX_RANK], most[MAX_RANK];
    bool is_empty = shape_count(shape) == 0, compresses = is_compressed(array);
    for (int a = 0; a < shape->rank; a++) {
        extent[a] = (hsize_t)shape->extent[a];
        most[a] = (is_record && a == 0) || !extent[a] ? H5S_UNLIMITED : extent[a]; // as netCDF has no fixed 0
    }
    SCOPED hid_t space = H5Screate_simple(shape->rank, extent, most);
    SCOPED hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_obj_track_times(creation, false);
    H5Pset_attr_creation_order(creation, H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED);
    if (is_record || is_empty || compresses)
        set_chunks(creation, shape, written);
    if (compresses) {
        H5Pset_shuffle(creation);
        H5Pset_deflate(creation, GZIP_LEVEL);
    }
    if (fill) {
        _Alignas(8) char bytes[8];
        scalar_store(written, bytes, 0, *fill);
        H5Pset_fill_value(creation, type, bytes);
    }
    hid_t dataset = H5Dcreate2(flat->file, name, type, space, H5P_DEFAULT, creation, H5P_DEFAULT);
    if (dataset < 0)
        objects_note_failure();
    return dataset;
}

static Status unless_failed(const Flat *flat, bool good) {
    return good ? export_check_stop(flat->export) : cannot_write(flat->export->target, objects_failure());
}

static Status copy_keys(const Flat *flat, const Array *array, hid_t dataset) {
    Cursor cursor = {array, 16 * KEYS_AT_A_TIME};
    Status status = STATUS_OK;
    uint64_t keys[KEYS_AT_A_TIME];
    for (int64_t first = 0, length = array->stored.shape.extent[0]; status == STATUS_OK && first < length;
         first += KEYS_AT_A_TIME) {
        int64_t count = min64(KEYS_AT_A_TIME, length - first);
        for (int64_t k = 0; k < count; k++)
            scalar_store(array_type(array), keys, k, cursor_read(&cursor, first + k));
        status = cursor.status != STATUS_OK
                     ? cursor.status
                     : unless_failed(flat, put_run(dataset, array_type(array), first, count, keys));
    }
    cursor_free(&cursor);
    return status;
}

static void replace_nans(const Slabs *slabs, Scalar fill) {
    ElemType type = slabs->stored->type;
    for (int64_t k = 0; type_is_float(type) && !scalar_is_missing(fill) && k < slabs->count; k++)
        if (scalar_is_missing(scalar_load(type, slabs->buffer, k)))
            scalar_store(type, slabs->buffer, k, fill);
}

static Status copy_values(const Flat *flat, const Array *array, Scalar fill, hid_t dataset) {
    if (array->keys)
        return copy_keys(flat, array, dataset);
    Slabs slabs = {&array->stored};
    Status status = STATUS_OK;
    while (status == STATUS_OK && slabs_next(&slabs)) {
        replace_nans(&slabs, fill);
        status = unless_failed(flat, put_box(dataset, array->stored.type, &slabs.box, slabs.buffer));
    }
    free(slabs.buffer);
    return slabs.has_failed ? stored_unreadable(&array->stored, array->path) : status;
}

static Status write_dimension(const Flat *flat, FlatDimension *dimension) {
    const Array *scale = dimension->of.scale;
    // CDO takes a coordinate of uint8 for text.
    ElemType type = scale && array_type(scale) != TYPE_U8 ? array_type(scale) : TYPE_I16;
    dimension->id = scale ? create(flat, dimension->name, scale, type, dimension->is_record, NULL)
                          : put_bare_dataset(flat->file, dimension->name, dimension->of.length);
    bool good = dimension->id >= 0 &&
                went_well(H5DSset_scale(
                    dimension->id,
                    scale ? dimension->name
                          : phrase("%s%10lld", H5_BARE_DIMENSION, (long long)dimension->of.length).text));
    for (int k = 0; good && scale && k < N_COORDINATE_LABELS; k++) {
        const char *label = h5_text_attribute(flat->export->arena, scale->stored.id, coordinate_labels[k]);
        good = !label || tag_characters(dimension->id, coordinate_labels[k], label);
    }
    TRY(unless_failed(flat, good));
    return scale ? copy_values(flat, scale, scalar_real(NAN), dimension->id) : STATUS_OK;
}

// NCO computes with NaN even if it is the _FillValue, so that is the last resort.
static Scalar choose_fill(const Flat *flat, const Array *array) {
    bool needs_one = type_is_float(array->stored.type) && scalar_is_missing(array->fill);
    return needs_one && !array_has(array, scalar_real(FLOAT_FILL), flat->export->control)
               ? scalar_real(FLOAT_FILL)
               : array->fill;
}

// CDO computes with the _FillValue of 64-bit integers.
static ElemType choose_type(const Flat *flat, const Array *array) {
    ElemType type = array_type(array);
    if (array->keys || type_is_float(type) || type_size(type) < 8 || scalar_is_missing(array->fill))
        return type;
    if (array_fits_float64(array, flat->export->control))
        return TYPE_F64;
    note(flat->export->notes,
         "%s is too large for float64, and CDO will not see which of its integers are missing", array->path);
    return type;
}

static Status write_variable(const Flat *flat, const FlatVariable *variable) {
    const Array *array = variable->array;
    int rank = array->stored.shape.rank;
    Scalar fill = choose_fill(flat, array);
    bool has_fill = type_is_float(array->stored.type) || fill.kind != SCALAR_REAL;
    ElemType type = choose_type(flat, array);
    Scalar marker = type_is_float(type) ? scalar_real(scalar_to_real(fill)) : fill;
    hid_t dataset = create(flat, variable->name, array, type, rank && variable->dimensions[0]->is_record,
                           has_fill ? &marker : NULL);
    bool good = dataset >= 0 &&
                (!has_fill || tag_number(dataset, "_FillValue", type, &(Shape){1, {1}}, marker)) &&
                (!array->units || tag_characters(dataset, "units", array->units)) &&
                (!array->calendar || tag_characters(dataset, "calendar", array->calendar)) &&
                (!variable->labels || tag_characters(dataset, "coordinates", variable->labels));
    for (int a = 0; good && a < rank; a++)
        good = went_well(H5DSattach_scale(dataset, variable->dimensions[a]->id, (unsigned)a));
    Status status = good ? copy_values(flat, array, fill, dataset) : STATUS_OK;
    good = close_dataset(dataset) && good;
    return status != STATUS_OK ? status : unless_failed(flat, good);
}

static Status write_contents(const Flat *flat) {
    const Export *export = flat->export;
    TRY(unless_failed(
        flat, tag_characters(flat->file, "_NCProperties",
                             phrase("version=2,ppipe=%s,hdf5=%s", PPIPE_VERSION, h5_version().text).text) &&
                  tag_characters(flat->file, "history", export->command) &&
                  (!export->config || tag_characters(flat->file, "ppipe_config", export->config))));
    EACH (dimension, flat->dimensions)
        TRY(write_dimension(flat, *dimension));
    EACH (variable, flat->variables)
        TRY(write_variable(flat, variable));
    return STATUS_OK;
}

// netCDF changes a file only if it keeps the order of creation. The format of 1.8 takes attributes of any
// size.
static hid_t create_file(const char *path) {
    SCOPED hid_t access = h5_file_access();
    SCOPED hid_t creation = H5Pcreate(H5P_FILE_CREATE);
    H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V18);
    H5Pset_obj_track_times(creation, false);
    H5Pset_link_creation_order(creation, H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED);
    H5Pset_attr_creation_order(creation, H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED);
    hid_t file = H5Fcreate(path, H5F_ACC_TRUNC, creation, access);
    if (file < 0)
        objects_note_failure();
    return file;
}

Status netcdf_write(const Export *export) {
    Flat flat = {export};
    lay_out(&flat);
    flat.file = create_file(export->path);
    if (flat.file < 0)
        return unless_failed(&flat, false);
    Status status = write_contents(&flat);
    bool good = true;
    EACH (dimension, flat.dimensions)
        good = close_dataset((*dimension)->id) && good;
    good = close_file(flat.file) && good;
    return status != STATUS_OK ? status : unless_failed(&flat, good);
}

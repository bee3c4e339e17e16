#include "pipeline/write/objects.h"

#include <fcntl.h>
#include <unistd.h>

#include "pipeline/read/store.h"

static const Shape scalar = {0};
static Phrase first_failure;

void objects_note_failure(void) {
    if (!*first_failure.text)
        first_failure = h5_reason();
}

void objects_forget_failure(void) {
    first_failure = (Phrase){""};
}

const char *objects_failure(void) {
    return first_failure.text;
}

static hid_t noted(hid_t result) {
    if (result < 0)
        objects_note_failure();
    return result;
}

bool went_well(herr_t result) {
    return noted(result) >= 0;
}

bool close_dataset(hid_t dataset) {
    return dataset >= 0 && noted(H5Dclose(dataset)) >= 0;
}

// libhdf5 1.10.6 can crash if its writes fail while it closes a file, so then they go nowhere.
bool close_file(hid_t file) {
    if (file < 0)
        return false;
    bool is_flushed = went_well(H5Fflush(file, H5F_SCOPE_LOCAL));
    int *fd, nowhere = is_flushed ? -1 : open("/dev/null", O_RDWR | O_CLOEXEC);
    if (nowhere >= 0 && H5Fget_vfd_handle(file, H5P_DEFAULT, (void **)&fd) >= 0)
        dup3(nowhere, *fd, O_CLOEXEC);
    if (nowhere >= 0)
        close(nowhere);
    return went_well(H5Fclose(file)) && is_flushed;
}

hid_t put_group(hid_t parent, const char *name) {
    SCOPED hid_t creation = H5Pcreate(H5P_GROUP_CREATE);
    H5Pset_obj_track_times(creation, false);
    H5Pset_link_creation_order(creation, H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED);
    return noted(H5Gcreate2(parent, name, H5P_DEFAULT, creation, H5P_DEFAULT));
}

hid_t put_bare_dataset(hid_t parent, const char *name, int64_t length) {
    SCOPED hid_t space = h5_space(&(Shape){1, {length}});
    SCOPED hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_obj_track_times(creation, false);
    return noted(H5Dcreate2(parent, name, H5T_NATIVE_UINT8, space, H5P_DEFAULT, creation, H5P_DEFAULT));
}

static hid_t put_laid_out(hid_t parent, const char *name, hid_t type, const Shape *shape, const void *data,
                          H5D_layout_t layout) {
    SCOPED hid_t space = h5_space(shape);
    SCOPED hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    SCOPED hid_t transfer = H5Pcreate(H5P_DATASET_XFER);
    H5Pset_obj_track_times(creation, false);
    H5Pset_layout(creation, layout);
    // libhdf5 clears all of its conversion buffer for each text or reference, and that is 1 MiB by default.
    H5Pset_buffer(transfer, (size_t)(4 * KIB + 16 * min64(shape_count(shape), 64 * KIB)) + H5Tget_size(type),
                  NULL, NULL);
    if (H5Tget_class(type) != H5T_STRING) {
        H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY);
        H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER);
    }
    hid_t dataset = noted(H5Dcreate2(parent, name, type, space, H5P_DEFAULT, creation, H5P_DEFAULT));
    if (dataset < 0 || !data || shape_count(shape) == 0 ||
        noted(H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, transfer, data)) >= 0)
        return dataset;
    h5_close(dataset);
    return H5I_INVALID_HID;
}

hid_t put_dataset(hid_t parent, const char *name, hid_t type, const Shape *shape, const void *data) {
    return put_laid_out(parent, name, type, shape, data, H5D_CONTIGUOUS);
}

// A single element lies in its dataset's header, and takes no write of its own.
static bool put_and_close(hid_t parent, const char *name, hid_t type, const Shape *shape, const void *data) {
    return close_dataset(put_laid_out(parent, name, type, shape, data,
                                      shape_count(shape) == 1 ? H5D_COMPACT : H5D_CONTIGUOUS));
}

hid_t put_chunked_dataset(hid_t parent, const char *name, hid_t type, const Shape *shape, const Shape *chunk,
                          const Filter *filters, int n_filters) {
    SCOPED hid_t space = h5_space(shape);
    SCOPED hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    hsize_t extent[MAX_RANK];
    for (int a = 0; a < chunk->rank; a++)
        extent[a] = (hsize_t)chunk->extent[a];
    H5Pset_obj_track_times(creation, false);
    bool good = went_well(H5Pset_chunk(creation, chunk->rank, extent));
    for (const Filter *filter = filters; good && filter < filters + n_filters; filter++)
        good = went_well(filter_add_for_writing(creation, filter));
    hid_t dataset = good ? noted(H5Dcreate2(parent, name, type, space, H5P_DEFAULT, creation, H5P_DEFAULT))
                         : H5I_INVALID_HID;
    if (dataset < 0 || filters_are_as_written(dataset, filters, n_filters))
        return dataset;
    first_failure = phrase("a filter that this program has given libhdf5 describes the chunks wrongly");
    h5_close(dataset);
    return H5I_INVALID_HID;
}

bool put_array(hid_t parent, const char *name, ElemType type, const Shape *shape, const void *data) {
    return put_and_close(parent, name, h5_native_type(type), shape, data);
}

bool put_integer(hid_t parent, const char *name, int64_t value) {
    return put_array(parent, name, TYPE_I64, &scalar, &value);
}

bool put_real(hid_t parent, const char *name, double value) {
    return put_array(parent, name, TYPE_F64, &scalar, &value);
}

static hid_t text_type(void) {
    hid_t type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, H5T_VARIABLE);
    H5Tset_cset(type, H5T_CSET_UTF8);
    return type;
}

static const char **as_utf8(Arena *arena, const Shape *shape, const char *const *raw) {
    const char **valid = NEW_ARRAY(arena, const char *, shape_count(shape));
    for (int64_t k = 0; k < shape_count(shape); k++) {
        Text text = {0};
        text_append_utf8(&text, raw[k]);
        valid[k] = arena_text(arena, text_string(&text), text.length);
        text_free(&text);
    }
    return valid;
}

bool put_texts(hid_t parent, const char *name, const Shape *shape, const char *const *texts) {
    SCOPED hid_t type = text_type();
    Arena arena = {0};
    bool good = put_and_close(parent, name, type, shape, as_utf8(&arena, shape, texts));
    arena_free(&arena);
    return good;
}

bool put_text(hid_t parent, const char *name, const char *text) {
    return put_texts(parent, name, &scalar, &text);
}

bool put_box(hid_t dataset, ElemType type, const Box *box, const void *data) {
    SCOPED hid_t space = H5Dget_space(dataset);
    SCOPED hid_t memory = h5_space(&box->shape);
    return went_well(h5_select_box(space, box)) &&
           went_well(H5Dwrite(dataset, h5_native_type(type), memory, space, H5P_DEFAULT, data));
}

bool put_run(hid_t dataset, ElemType type, int64_t first, int64_t count, const void *data) {
    return put_box(dataset, type, &(Box){{1, {count}}, {first}}, data);
}

static bool tag(hid_t object, const char *name, hid_t type, const Shape *shape, const void *data) {
    SCOPED hid_t space = h5_space(shape);
    SCOPED hid_t attribute = noted(H5Acreate2(object, name, type, space, H5P_DEFAULT, H5P_DEFAULT));
    return attribute >= 0 && noted(H5Awrite(attribute, type, data)) >= 0;
}

bool tag_integer(hid_t object, const char *name, int64_t value) {
    return tag(object, name, H5T_NATIVE_INT64, &scalar, &value);
}

bool tag_number(hid_t object, const char *name, ElemType type, const Shape *shape, Scalar value) {
    union {
        uint8_t u8;
        uint16_t u16;
        uint32_t u32;
        uint64_t u64;
        float f32;
        double f64;
    } stored;
    scalar_store(type, &stored, 0, value);
    return tag(object, name, h5_native_type(type), shape, &stored);
}

bool tag_real(hid_t object, const char *name, double value) {
    return tag(object, name, H5T_NATIVE_DOUBLE, &scalar, &value);
}

bool tag_boolean(hid_t object, const char *name, bool value) {
    SCOPED hid_t type = H5Tenum_create(H5T_NATIVE_INT8);
    H5Tenum_insert(type, "FALSE", &(int8_t){0});
    H5Tenum_insert(type, "TRUE", &(int8_t){1});
    return tag(object, name, type, &scalar, &(int8_t){(int8_t)value});
}

bool tag_texts(hid_t object, const char *name, const Shape *shape, const char *const *texts) {
    SCOPED hid_t type = text_type();
    Arena arena = {0};
    bool good = tag(object, name, type, shape, as_utf8(&arena, shape, texts));
    arena_free(&arena);
    return good;
}

bool tag_text(hid_t object, const char *name, const char *text) {
    return tag_texts(object, name, &scalar, &text);
}

bool tag_characters(hid_t object, const char *name, const char *text) {
    Text valid = {0};
    text_append_utf8(&valid, text);
    SCOPED hid_t type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, valid.length ? valid.length : 1);
    bool good = tag(object, name, type, &scalar, text_string(&valid));
    text_free(&valid);
    return good;
}

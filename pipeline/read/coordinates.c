#include "pipeline/read/coordinates.h"

#include "base/os.h"
#include "pipeline/read/netcdf.h"

const char *const coordinate_labels[] = {"units",         "calendar", "long_name",
                                         "standard_name", "axis",     "positive"};

static herr_t keep_first(hid_t dataset, unsigned axis, hid_t scale, void *kept) {
    (void)dataset, (void)axis;
    H5Iinc_ref(*(hid_t *)kept = scale);
    return 1;
}

// H5DS trusts the attribute, so its form is checked first. The scale keeps its file open.
static hid_t open_scale(const char *path, const char *name, int axis) {
    SCOPED hid_t file = H5I_INVALID_HID;
    SCOPED hid_t dataset =
        h5_open(path, &file) == STATUS_OK ? H5Dopen2(file, name, H5P_DEFAULT) : H5I_INVALID_HID;
    if (dataset < 0 || H5Aexists(dataset, DIMENSION_LIST) <= 0)
        return H5I_INVALID_HID;
    SCOPED hid_t list = H5Aopen(dataset, DIMENSION_LIST, H5P_DEFAULT);
    SCOPED hid_t type = H5Aget_type(list);
    SCOPED hid_t entry = H5Tget_super(type);
    SCOPED hid_t list_space = H5Aget_space(list);
    SCOPED hid_t space = H5Dget_space(dataset);
    hid_t scale = H5I_INVALID_HID;
    if (H5Tget_class(type) == H5T_VLEN && H5Tget_class(entry) == H5T_REFERENCE &&
        H5Sget_simple_extent_npoints(list_space) == H5Sget_simple_extent_ndims(space))
        H5DSiterate_scales(dataset, (unsigned)axis, NULL, keep_first, &scale);
    return scale;
}

typedef struct {
    Arena *arena;
    Coordinate *coordinate;
    AxisMap map;
    int64_t length;
} Gathering;

// Packed values become float64, as an input's do.
static bool element_type(Arena *arena, hid_t scale, Conversion *packing, ElemType *type) {
    SCOPED hid_t stored = H5Dget_type(scale);
    const char *units;
    *packing = (Conversion){0};
    if (h5_is_bare_dimension(scale) || !h5_element_type(stored, &packing->stored) ||
        netcdf_conventions(arena, scale, NULL, packing, &units) != STATUS_OK || packing->as_unsigned)
        return false;
    *type = converted_type(packing);
    return true;
}

static bool has_same_meaning(const Gathering *job, hid_t scale) {
    for (int k = 0; k < 2; k++) { // units and calendar
        const char *own = h5_text_attribute(job->arena, scale, coordinate_labels[k]),
                   *first = job->coordinate->labels[k];
        if (strcmp(own ? own : "", first ? first : "") != 0)
            return false;
    }
    return true;
}

// Takes what the slice wants from a scale that covers [low, high) of the joined axis.
static bool take_values(const Gathering *job, hid_t scale, int64_t low, int64_t high) {
    SCOPED hid_t space = H5Dget_space(scale);
    Conversion packing;
    ElemType type;
    Shape shape;
    int64_t first, count = positions_within(job->map.start, job->map.step, job->length, low, high, &first);
    if (!h5_shape(space, &shape) || !shape_equal(&shape, &(Shape){1, {high - low}}) ||
        !element_type(job->arena, scale, &packing, &type) || type != job->coordinate->type ||
        !has_same_meaning(job, scale))
        return false;
    hsize_t start = (hsize_t)(job->map.start + first * job->map.step - low), step = (hsize_t)job->map.step,
            length = (hsize_t)count;
    SCOPED hid_t memory = h5_space(&(Shape){1, {count}});
    void *values = (char *)job->coordinate->values + first * type_size(type);
    if (count && (H5Sselect_hyperslab(space, H5S_SELECT_SET, &start, &step, &length, NULL) < 0 ||
                  H5Dread(scale, h5_native_type(type), memory, space, H5P_DEFAULT, values) < 0))
        return false;
    for (int64_t i = 0; packing.packed && i < count; i++)
        ((double *)values)[i] = ((double *)values)[i] * packing.scale + packing.offset;
    return true;
}

static bool take_from_each_file(const Gathering *job, const InputOrigin *origin, int64_t rows) {
    for (int k = 0; k < origin->n_files; k++) {
        int64_t low = origin->files[k].first_row,
                high = k + 1 < origin->n_files ? origin->files[k + 1].first_row : rows;
        SCOPED hid_t scale =
            low < high ? open_scale(origin->files[k].path, origin->dataset, 0) : H5I_INVALID_HID;
        if (low < high && (scale < 0 || !take_values(job, scale, low, high)))
            return false;
    }
    return true;
}

const Coordinate *coordinate_read(Arena *arena, const Inputs *inputs, const InputInfo *input, int axis) {
    const InputOrigin *origin = &inputs->origins[input - inputs->infos];
    if (input->is_attribute || (origin->is_stacked && axis == 0))
        return NULL;
    SCOPED hid_t scale = open_scale(origin->first_path, origin->dataset, axis - origin->is_stacked);
    char path[1024] = "";
    if (scale < 0 || H5Iget_name(scale, path, sizeof path) <= 0)
        return NULL;
    Coordinate *coordinate = NEW(arena, Coordinate);
    coordinate->name = arena_format(arena, "%s", path_name(path));
    for (int k = 0; k < N_COORDINATE_LABELS; k++)
        coordinate->labels[k] = h5_text_attribute(arena, scale, coordinate_labels[k]);
    AxisMap map = input->view.axis[axis];
    Gathering job = {arena, coordinate, map, input->shape.extent[map.from]};
    int64_t extent = input->source->shape.extent[axis];
    if (job.length > MAX_COORDINATE_LENGTH ||
        !element_type(arena, scale, &(Conversion){0}, &coordinate->type))
        return coordinate;
    coordinate->values = arena_alloc(arena, (size_t)(job.length * type_size(coordinate->type)));
    if (!(axis == 0 ? take_from_each_file(&job, origin, extent) : take_values(&job, scale, 0, extent)))
        coordinate->values = NULL;
    return coordinate;
}

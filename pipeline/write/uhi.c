#include "pipeline/write/uhi.h"

#include "pipeline/write/objects.h"
#include "pipeline/write/results.h"
#include "stages/graph/format.h"
#include "stages/graph/results.h"

// Its readers take every attribute for a field of the axis, so there can be no others.
static bool write_axis(hid_t parent, const char *name, const Result *edges, bool has_flow) {
    SCOPED hid_t axis = put_group(parent, name);
    const double *values = edges->data;
    int64_t bins = edges->shape.extent[0] - 1;
    bool is_regular = edges->spacing == EDGES_LINEAR && isfinite(values[bins] - values[0]);
    return tag_text(axis, "type", is_regular ? "regular" : "variable") &&
           (is_regular ? tag_real(axis, "lower", values[0]) && tag_real(axis, "upper", values[bins]) &&
                             tag_integer(axis, "bins", bins)
                       : put_array(axis, "edges", TYPE_F64, &edges->shape, values)) &&
           tag_boolean(axis, "underflow", has_flow) && tag_boolean(axis, "overflow", has_flow) &&
           tag_boolean(axis, "circular", false);
}

// A plain copy would undo `compress`. libhdf5 compresses this one, so it is always gzip.
static hid_t put_values(hid_t storage, const Result *counts, const Shape *shape) {
    Result copy = {.name = "values", .shape = *shape, .format = &(Format){counts->type, COMPRESS_GZIP}};
    return written_compression(counts)
               ? results_put_compressed(storage, &copy)
               : put_dataset(storage, copy.name, h5_native_type(counts->type), shape, NULL);
}

// A 2-D histogram has one number for all that is outside, so it gets no flow bins.
static bool write_storage(hid_t uhi, const Result *counts) {
    SCOPED hid_t storage = put_group(uhi, "storage");
    if (!tag_text(storage, "type", counts->type == TYPE_F64 ? "double" : "int"))
        return false;
    int64_t bins = counts->shape.extent[0];
    bool has_flow = counts->shape.rank == 1;
    hid_t values = put_values(storage, counts, has_flow ? &(Shape){1, {bins + 2}} : &counts->shape);
    bool good =
        has_flow
            ? put_run(values, counts->type, 0, 1, stage_result(counts->stage, "underflow")->data) &&
                  put_run(values, counts->type, 1, bins, counts->data) &&
                  put_run(values, counts->type, bins + 1, 1, stage_result(counts->stage, "overflow")->data)
            : went_well(H5Dwrite(values, h5_native_type(counts->type), H5S_ALL, H5S_ALL, H5P_DEFAULT,
                                 counts->data));
    return close_dataset(values) && good;
}

bool uhi_write(hid_t parent, const Result *counts) {
    SCOPED hid_t uhi = put_group(parent, "uhi");
    SCOPED hid_t axes = put_group(uhi, "ref_axes");
    hobj_ref_t references[2];
    int rank = counts->shape.rank;
    for (int a = 0; a < rank; a++) {
        Phrase name = phrase("axis_%d", a);
        if (!write_axis(axes, name.text, counts->scales[a], rank == 1) ||
            !went_well(H5Rcreate(&references[a], axes, name.text, H5R_OBJECT, -1)))
            return false;
    }
    return tag_integer(uhi, "uhi_schema", 1) &&
           close_dataset(put_dataset(uhi, "axes", H5T_STD_REF_OBJ, &(Shape){1, {rank}}, references)) &&
           write_storage(uhi, counts);
}

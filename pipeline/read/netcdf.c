#include "pipeline/read/netcdf.h"

#include <string.h>

enum { MOST_VALUES = MAX_MARKERS / 4 };

// *count is 0 if the attribute is absent, and -1 if it holds no numbers.
static Status read_numbers(Arena *arena, hid_t dataset, const char *name, Scalar *numbers, int *count) {
    htri_t exists = H5Aexists(dataset, name);
    *count = 0;
    if (exists == 0)
        return STATUS_OK;
    SCOPED hid_t attribute = H5Aopen(dataset, name, H5P_DEFAULT);
    if (attribute < 0)
        return FAIL(STATUS_INPUT, "has a damaged attribute %s: %s", name, h5_reason().text);
    SCOPED hid_t type = H5Aget_type(attribute);
    SCOPED hid_t space = H5Aget_space(attribute);
    H5T_class_t class = H5Tget_class(type);
    if (class != H5T_INTEGER && class != H5T_FLOAT && class != H5T_ENUM) {
        const char *text = h5_text_attribute(arena, dataset, name);
        *count = text && scalar_parse(text, numbers) ? 1 : -1;
        return STATUS_OK;
    }
    hssize_t n = H5Sget_simple_extent_npoints(space);
    ElemType wide = class == H5T_FLOAT ? TYPE_F64 : H5Tget_sign(type) == H5T_SGN_NONE ? TYPE_U64 : TYPE_I64;
    union {
        double reals[MOST_VALUES];
        uint64_t integers[MOST_VALUES];
    } values;
    if (n > MOST_VALUES)
        return FAIL(STATUS_INPUT, "has more than %d values in %s; set `raw: true` to ignore them",
                    MOST_VALUES, name);
    if (n < 0 || (n > 0 && H5Aread(attribute, h5_native_type(wide), &values) < 0))
        return FAIL(STATUS_INPUT, "has a damaged attribute %s: %s", name, h5_reason().text);
    for (; *count < n; ++*count)
        numbers[*count] = scalar_load(wide, &values, *count);
    return STATUS_OK;
}

static bool is_exactly(ElemType type, Scalar x, Scalar *value) {
    return type_floor(type, x, false, value) && scalar_compare(*value, x) == ORDER_EQUAL;
}

// A marker that no stored value can equal is dropped. With _Unsigned, one that only fits the
// unsigned type means those bits.
static void add_marker(Conversion *conversion, Scalar marker) {
    ElemType type = conversion->stored;
    Scalar value;
    if (type == TYPE_F32)
        marker = scalar_round_to_f32(marker);
    if (!is_exactly(type, marker, &value) &&
        !(conversion->as_unsigned && is_exactly(type_integer(type_size(type), false), marker, &value)))
        return;
    Scalar *added = &conversion->markers[conversion->n_markers++];
    added->kind = value.kind; // field by field, to leave the padding zero
    added->u = value.u;
}

static Status read_packing(Arena *arena, hid_t dataset, const char *name, Conversion *conversion,
                           double *number) {
    Scalar numbers[MOST_VALUES];
    int count;
    TRY(read_numbers(arena, dataset, name, numbers, &count));
    if (count < 0 || count > 1)
        return FAIL(STATUS_INPUT, "has a %s that is not one number; set `raw: true` to ignore it", name);
    conversion->packed |= count;
    *number = count ? scalar_to_real(numbers[0]) : *number;
    return STATUS_OK;
}

static Status read_attributes(Arena *arena, hid_t dataset, Conversion *conversion) {
    static const char *const marker_names[] = {"_FillValue", "missing_value"};
    const char *is_unsigned = h5_text_attribute(arena, dataset, "_Unsigned");
    conversion->as_unsigned =
        is_unsigned && keyword_equal(is_unsigned, "true") && type_is_signed_integer(conversion->stored);
    for (int k = 0; k < COUNT_OF(marker_names); k++) {
        Scalar markers[MOST_VALUES];
        int count;
        TRY(read_numbers(arena, dataset, marker_names[k], markers, &count));
        for (int m = 0; m < count; m++)
            add_marker(conversion, markers[m]);
    }
    TRY(read_packing(arena, dataset, "scale_factor", conversion, &conversion->scale));
    return read_packing(arena, dataset, "add_offset", conversion, &conversion->offset);
}

Status netcdf_conventions(Arena *arena, hid_t dataset, const Value *missing, Conversion *conversion,
                          const char **units) {
    conversion->scale = 1;
    if (dataset >= 0)
        TRY(read_attributes(arena, dataset, conversion));
    *units = dataset >= 0 ? h5_text_attribute(arena, dataset, "units") : NULL;
    *units = *units && **units ? *units : NULL;
    for (int m = 0; m < value_count(missing); m++)
        add_marker(conversion, value_item(missing, m)->number);
    return STATUS_OK;
}

ElemType converted_type(const Conversion *conversion) {
    return conversion->packed        ? TYPE_F64
           : conversion->as_unsigned ? type_integer(type_size(conversion->stored), false)
                                     : conversion->stored;
}

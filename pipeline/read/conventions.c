#include "pipeline/read/conventions.h"

#include <string.h>

#include "base/cf_time.h"
#include "kernels/convert.h"
#include "pipeline/read/netcdf.h"

enum { MOST_VALUES = MAX_MARKERS / 4 };

// Any stored value, aligned.
typedef union {
#define MEMBER(tag, type) type as_##tag;
    EACH_TYPE(MEMBER)
    char bytes[8];
} StoredValue;

// For an attribute that has just failed to open.
static Status cannot_open(const char *name) {
    return h5_is_too_old() ? FAIL(STATUS_INPUT, "%s", h5_fault().text)
                           : FAIL(STATUS_INPUT, "has a damaged attribute %s: %s", name, h5_reason().text);
}

// *count is 0 if the attribute is absent, and -1 if it holds no numbers.
static Status read_numbers(Arena *arena, hid_t dataset, const char *name, Scalar *numbers, int *count) {
    htri_t exists = H5Aexists(dataset, name);
    *count = 0;
    if (exists == 0)
        return STATUS_OK;
    SCOPED hid_t attribute = H5Aopen(dataset, name, H5P_DEFAULT);
    if (attribute < 0)
        return cannot_open(name);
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

static double round_to_half(HalfFormat format, double x) {
    int digits = format == HALF_IEEE ? 11 : 8, least = format == HALF_IEEE ? -24 : -133,
        beyond = format == HALF_IEEE ? 16 : 128, exponent;
    if (!isfinite(x))
        return x;
    frexp(x, &exponent);
    int last = (int)max64(exponent - digits, least);
    double rounded = ldexp(nearbyint(ldexp(x, -last)), last);
    return fabs(rounded) < ldexp(1, beyond) ? rounded : copysign(INFINITY, x);
}

// With _Unsigned, a marker that only fits the integer type of the other signedness means those bits.
bool conversion_add_marker(Conversion *conversion, Scalar marker) {
    bool either_sign = conversion->as_unsigned || conversion->was_unsigned;
    ElemType type = conversion->stored, other = type_integer(type_size(type), !type_is_signed_integer(type));
    Scalar value;
    StoredValue bits;
    if (type == TYPE_F32)
        marker = conversion->half ? scalar_real(round_to_half(conversion->half, scalar_to_real(marker)))
                                  : scalar_round_to_f32(marker);
    if (!is_exactly(type, marker, &value) && !(either_sign && is_exactly(other, marker, &value)))
        return false;
    scalar_store(type, &bits, 0, value);
    value = scalar_load(type, &bits, 0);
    Scalar *added = &conversion->markers[conversion->n_markers++];
    added->kind = value.kind; // field by field, to leave the padding zero
    added->u = value.u;
    return true;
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

static Status read_markers(Arena *arena, hid_t dataset, const char *name, Conversion *conversion,
                           int *count) {
    Scalar markers[MOST_VALUES];
    TRY(read_numbers(arena, dataset, name, markers, count));
    for (int m = 0; m < *count; m++)
        conversion_add_marker(conversion, markers[m]);
    return STATUS_OK;
}

static Status read_text(Arena *arena, hid_t dataset, const char *name, const char **text) {
    if (h5_read_text_attribute(arena, dataset, name, text))
        return STATUS_OK;
    SCOPED hid_t attribute = H5Aopen(dataset, name, H5P_DEFAULT);
    return attribute < 0
               ? cannot_open(name)
               : FAIL(STATUS_INPUT, "has a damaged attribute %s; set `raw: true` to ignore it", name);
}

static void apply_signedness(const char *is_unsigned, Conversion *conversion) {
    ElemType type = conversion->stored;
    if (!is_unsigned || type_is_float(type))
        return;
    conversion->as_unsigned = type_is_signed_integer(type) && keyword_equal(is_unsigned, "true");
    conversion->was_unsigned = !type_is_signed_integer(type) && keyword_equal(is_unsigned, "false");
    conversion->stored = conversion->was_unsigned ? type_integer(type_size(type), true) : type;
}

// In CF, the bounds of a time share its units and calendar, and need not repeat them.
static Status read_meaning(Arena *arena, hid_t dataset, bool is_netcdf, Meaning *meaning) {
    Meaning own, inherited = {0};
    TRY(read_text(arena, dataset, "units", &own.units));
    TRY(read_text(arena, dataset, "calendar", &own.calendar));
    own.units = own.units && *own.units ? own.units : NULL;
    bool may_inherit = is_netcdf && (!own.units || (!own.calendar && time_units_recognised(own.units)));
    SCOPED hid_t time = may_inherit ? netcdf_open_bounded(arena, dataset) : H5I_INVALID_HID;
    if (time >= 0)
        TRY(read_meaning(arena, time, false, &inherited));
    if (time_units_recognised(inherited.units))
        own = (Meaning){own.units ? own.units : inherited.units,
                        own.calendar ? own.calendar : inherited.calendar};
    *meaning = own.units ? own : (Meaning){0};
    return STATUS_OK;
}

// Durations as xarray writes them.
static bool is_time_or_duration(const char *units) {
    static const char *const durations[] = {"days",         "hours",        "minutes",    "seconds",
                                            "milliseconds", "microseconds", "nanoseconds"};
    for (int k = 0; units && k < COUNT_OF(durations); k++)
        if (strcmp(units, durations[k]) == 0)
            return true;
    return time_units_recognised(units);
}

Status conventions_read(Arena *arena, hid_t dataset, bool is_netcdf, Conversion *conversion,
                        Meaning *meaning) {
    ElemType type = conversion->stored;
    int n_fills, n_others;
    conversion->scale = 1;
    *meaning = (Meaning){0};
    if (dataset < 0)
        return STATUS_OK;
    const char *is_unsigned;
    TRY(read_meaning(arena, dataset, is_netcdf, meaning));
    TRY(read_text(arena, dataset, "_Unsigned", &is_unsigned));
    apply_signedness(is_unsigned, conversion);
    TRY(read_markers(arena, dataset, "_FillValue", conversion, &n_fills));
    TRY(read_markers(arena, dataset, "missing_value", conversion, &n_others));
    if (is_netcdf && n_fills == 0 && !conversion->half && netcdf_default_fill_is_missing(type))
        conversion_add_marker(conversion, netcdf_default_fill(type));
    if (type == TYPE_I64 && is_time_or_duration(meaning->units) && conversion->n_markers < 2 * MOST_VALUES)
        conversion_add_marker(conversion, type_lowest(type)); // NumPy's NaT
    TRY(read_packing(arena, dataset, "scale_factor", conversion, &conversion->scale));
    return read_packing(arena, dataset, "add_offset", conversion, &conversion->offset);
}

ElemType converted_type(const Conversion *conversion) {
    return conversion->packed        ? TYPE_F64
           : conversion->as_unsigned ? type_integer(type_size(conversion->stored), false)
                                     : conversion->stored;
}

static void copy_stored(const Conversion *conversion, char *to, const char *from) {
    for (int k = 0, size = stored_size(conversion); k < size; k++)
        to[k] = from[conversion->swapped ? size - 1 - k : k];
}

Scalar conversion_load(const Conversion *conversion, const char *stored) {
    StoredValue value = {.as_TYPE_U64 = 0};
    copy_stored(conversion, value.bytes, stored);
    Scalar x = conversion->half ? scalar_real(half_to_float(conversion->half, value.as_TYPE_U16))
                                : scalar_load(conversion->stored, &value, 0);
    for (int m = 0; m < conversion->n_markers; m++)
        if (scalar_compare(x, conversion->markers[m]) == ORDER_EQUAL)
            return scalar_real(NAN);
    if (conversion->as_unsigned)
        x = scalar_load(type_integer(type_size(conversion->stored), false), &value, 0);
    return conversion->packed ? scalar_real(unpack(conversion, scalar_to_real(x))) : x;
}

void conversion_store_missing(const Conversion *conversion, char *stored) {
    StoredValue value = {.as_TYPE_U64 = UINT64_MAX}; // a NaN in every float format
    if (!type_is_float(conversion->stored))
        scalar_store(conversion->stored, &value, 0, conversion->markers[0]);
    copy_stored(conversion, stored, value.bytes);
}

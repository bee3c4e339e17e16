#include "pipeline/read/record.h"

#include <string.h>

static bool is_big_endian_host(void) {
    return H5Tget_order(H5T_NATIVE_INT32) == H5T_ORDER_BE;
}

static HalfFormat half_format(hid_t type) {
    size_t sign, exponent_at, exponent_bits, fraction_at, fraction_bits;
    if (H5Tget_size(type) != 2 ||
        H5Tget_fields(type, &sign, &exponent_at, &exponent_bits, &fraction_at, &fraction_bits) < 0 ||
        sign != 15 || fraction_at != 0 || exponent_at != fraction_bits ||
        exponent_bits + fraction_bits != 15 || H5Tget_norm(type) != H5T_NORM_IMPLIED)
        return HALF_NONE;
    return exponent_bits == 5 && H5Tget_ebias(type) == 15    ? HALF_IEEE
           : exponent_bits == 8 && H5Tget_ebias(type) == 127 ? HALF_BRAIN
                                                             : HALF_NONE;
}

// Whether the kernels can read a number as it is stored. Class and size alone do not show that:
// they also fit VAX floats and 17-bit integers.
static bool is_standard(hid_t type, Conversion *conversion) {
    H5T_class_t class = H5Tget_class(type);
    if (class == H5T_ENUM) {
        SCOPED hid_t base = H5Tget_super(type);
        return is_standard(base, conversion);
    }
    size_t size = H5Tget_size(type);
    H5T_order_t order = H5Tget_order(type);
    bool has_plain_order = order == H5T_ORDER_LE || order == H5T_ORDER_BE || size == 1;
    conversion->swapped = size > 1 && (order == H5T_ORDER_BE) != is_big_endian_host();
    if (class != H5T_FLOAT) {
        conversion->stored = type_integer((int)min64((int64_t)size, 8),
                                          class == H5T_INTEGER && H5Tget_sign(type) == H5T_SGN_2);
        return has_plain_order && size == (size_t)type_size(conversion->stored) &&
               H5Tget_precision(type) == 8 * size;
    }
    if (!has_plain_order)
        return false;
    conversion->half = half_format(type);
    conversion->stored = size == 8 ? TYPE_F64 : TYPE_F32;
    return conversion->half || H5Tequal(type, H5T_IEEE_F32LE) > 0 || H5Tequal(type, H5T_IEEE_F64LE) > 0 ||
           H5Tequal(type, H5T_IEEE_F32BE) > 0 || H5Tequal(type, H5T_IEEE_F64BE) > 0;
}

static Status list_members(hid_t type) {
    Text names = {0};
    for (int k = 0; k < H5Tget_nmembers(type) && k < 100; k++) {
        char *name = H5Tget_member_name(type, (unsigned)k);
        text_format(&names, "%s%.60s", k ? ", " : "", name ? name : "?");
        H5free_memory(name);
    }
    failure_set("%s; its fields are %s", failure_text(), text_string(&names));
    text_free(&names);
    return STATUS_INPUT;
}

// Finds the member that `field` starts with, and moves `field` past it. A name may itself have dots.
static Status take_member(hid_t type, const char **field, int *member) {
    if (!*field) {
        failure_set("is a compound type, so the input needs a `field`");
        return list_members(type);
    }
    char name[1024];
    snprintf(name, sizeof name, "%s", *field);
    for (char *end = name + strlen(name); end; end = strrchr(name, '.')) {
        *end = '\0';
        *member = H5Tget_member_index(type, name);
        if (*member >= 0) {
            *field = (*field)[end - name] ? *field + (end - name) + 1 : NULL;
            return STATUS_OK;
        }
    }
    failure_set("has no field \"%s\"", *field);
    return list_members(type);
}

static Status check_number(hid_t type, const char *field) {
    static const char *const kinds[] = {[H5T_TIME] = "HDF5 times",
                                        [H5T_STRING] = "text",
                                        [H5T_OPAQUE] = "opaque bytes",
                                        [H5T_REFERENCE] = "references",
                                        [H5T_VLEN] = "variable-length arrays"};
    H5T_class_t class = H5Tget_class(type);
    if (field)
        return FAIL(STATUS_INPUT, "is not a compound type there, so it has no field \"%s\"", field);
    if (class != H5T_INTEGER && class != H5T_FLOAT && class != H5T_ENUM && class != H5T_BITFIELD)
        return FAIL(STATUS_INPUT, "holds %s, and ppipe reads only real numbers",
                    class >= 0 && (int)class < COUNT_OF(kinds) && kinds[class]
                        ? kinds[class]
                        : "complex numbers or an unknown type");
    if (class != H5T_FLOAT && H5Tget_precision(type) > 64)
        return FAIL(STATUS_INPUT, "holds %zu-bit integers, and ppipe reads at most 64 bits",
                    H5Tget_precision(type));
    return STATUS_OK;
}

static Status append_axes(hid_t array, Shape *cell) {
    hsize_t extent[H5S_MAX_RANK];
    int rank = H5Tget_array_dims2(array, extent);
    if (rank < 0 || cell->rank + rank > MAX_RANK)
        return FAIL(STATUS_INPUT, "has more than %d axes", MAX_RANK);
    for (int a = 0; a < rank; a++)
        cell->extent[cell->rank++] = (int64_t)extent[a];
    return STATUS_OK;
}

static Status descend(hid_t type, const char *field, Conversion *conversion, Shape *cell, bool *standard) {
    H5T_class_t class = H5Tget_class(type);
    if (class == H5T_ARRAY) {
        SCOPED hid_t base = H5Tget_super(type);
        if (cell->rank && conversion->stride_bytes != (int64_t)H5Tget_size(type))
            return FAIL(STATUS_INPUT,
                        "has that field in an array within an array of compounds, which ppipe cannot read");
        conversion->stride_bytes = (int64_t)H5Tget_size(base);
        TRY(append_axes(type, cell));
        return descend(base, field, conversion, cell, standard);
    }
    if (class == H5T_COMPOUND) {
        int member = 0;
        TRY(take_member(type, &field, &member));
        SCOPED hid_t inner = H5Tget_member_type(type, (unsigned)member);
        conversion->offset_bytes += (int64_t)H5Tget_member_offset(type, (unsigned)member);
        return descend(inner, field, conversion, cell, standard);
    }
    TRY(check_number(type, field));
    *standard &= is_standard(type, conversion);
    return STATUS_OK;
}

Status record_find(hid_t record, const char *field, Conversion *conversion, Shape *cell) {
    bool standard = true;
    memset(conversion, 0, sizeof *conversion); // its padding too, since conversions are compared as bytes
    *cell = (Shape){0};
    TRY(descend(record, field, conversion, cell, &standard));
    int64_t last = conversion->offset_bytes + size_mul(shape_count(cell) - 1, conversion->stride_bytes);
    bool inside =
        conversion->offset_bytes >= 0 && last >= 0 &&
        last <= (int64_t)H5Tget_size(record) - (conversion->half ? 2 : type_size(conversion->stored));
    return inside ? STATUS_OK : FAIL(STATUS_INPUT, "has a damaged type");
}

// These have another size in memory than in the file.
static bool has_pointers(hid_t type) {
    H5T_class_t class = H5Tget_class(type);
    if (class == H5T_ARRAY) {
        SCOPED hid_t base = H5Tget_super(type);
        return has_pointers(base);
    }
    for (int k = 0; class == H5T_COMPOUND && k < H5Tget_nmembers(type); k++) {
        SCOPED hid_t member = H5Tget_member_type(type, (unsigned)k);
        if (has_pointers(member))
            return true;
    }
    return class == H5T_VLEN || class == H5T_REFERENCE ||
           (class == H5T_STRING && H5Tis_variable_str(type) > 0);
}

static hid_t widened(hid_t type) {
    const hid_t bitfields[] = {H5T_NATIVE_B8, H5T_NATIVE_B16, H5T_NATIVE_B32, H5T_NATIVE_B64};
    Conversion conversion = {0};
    if (is_standard(type, &conversion))
        return H5Tcopy(type);
    if (H5Tget_class(type) == H5T_BITFIELD) // libhdf5 converts them only to one another
        return H5Tcopy(bitfields[__builtin_ctz((unsigned)type_size(conversion.stored))]);
    return H5Tcopy(H5Tget_class(type) == H5T_FLOAT ? H5T_NATIVE_DOUBLE : h5_native_type(conversion.stored));
}

// The part of a type that holds the fields, which are known to exist, in standard numbers.
static hid_t subset(Arena *arena, hid_t type, const char *const *fields, int n_fields) {
    H5T_class_t class = H5Tget_class(type);
    if (class == H5T_ARRAY) {
        hsize_t extent[H5S_MAX_RANK];
        SCOPED hid_t base = H5Tget_super(type);
        SCOPED hid_t part = subset(arena, base, fields, n_fields);
        return H5Tarray_create2(part, (unsigned)H5Tget_array_dims2(type, extent), extent);
    }
    if (class != H5T_COMPOUND)
        return widened(type);
    hid_t compound = H5Tcreate(H5T_COMPOUND, 1);
    const char **inner_fields = NEW_ARRAY(arena, const char *, n_fields);
    size_t size = 0;
    for (int k = 0; k < H5Tget_nmembers(type); k++) {
        int n_inner = 0, member = -1;
        for (int f = 0; f < n_fields; f++) {
            inner_fields[n_inner] = fields[f];
            n_inner += take_member(type, &inner_fields[n_inner], &member) == STATUS_OK && member == k;
        }
        if (!n_inner)
            continue;
        SCOPED hid_t inner = H5Tget_member_type(type, (unsigned)k);
        SCOPED hid_t part = subset(arena, inner, inner_fields, n_inner);
        char *name = H5Tget_member_name(type, (unsigned)k);
        H5Tset_size(compound, size + H5Tget_size(part));
        H5Tinsert(compound, name, size, part);
        H5free_memory(name);
        size += H5Tget_size(part);
    }
    return compound;
}

Status record_choose_type(hid_t stored, const char *const *fields, int n_fields, hid_t *record,
                          const char **why_converted) {
    bool standard = true;
    for (int f = 0; f < n_fields; f++)
        TRY(descend(stored, fields[f], &(Conversion){0}, &(Shape){0}, &standard));
    *why_converted = !standard              ? "its numbers are not of a standard type"
                     : has_pointers(stored) ? "its records have variable-length members"
                                            : NULL;
    Arena arena = {0};
    *record = *why_converted ? subset(&arena, stored, fields, n_fields) : H5Tcopy(stored);
    arena_free(&arena);
    return *record >= 0 ? STATUS_OK
                        : FAIL(STATUS_INPUT, "has a type that cannot be read: %s", h5_reason().text);
}

Status record_check(hid_t stored, const char *field) {
    return descend(stored, field, &(Conversion){0}, &(Shape){0}, &(bool){true});
}

// The type itself, or the element of an array.
static hid_t open_element(hid_t type) {
    if (H5Tget_class(type) != H5T_ARRAY)
        return H5Tcopy(type);
    SCOPED hid_t base = H5Tget_super(type);
    return open_element(base);
}

bool record_has_fields(hid_t type) {
    SCOPED hid_t element = open_element(type);
    return H5Tget_class(element) == H5T_COMPOUND;
}

static void list_fields(Arena *arena, hid_t type, const char *start, FieldNames *fields) {
    SCOPED hid_t compound = open_element(type);
    for (int k = 0; k < H5Tget_nmembers(compound); k++) {
        SCOPED hid_t member = H5Tget_member_type(compound, (unsigned)k);
        char *name = H5Tget_member_name(compound, (unsigned)k);
        if (record_has_fields(member))
            list_fields(arena, member, arena_format(arena, "%s%s.", start, name), fields);
        else
            PUSH(arena, *fields, arena_format(arena, "%s%s", start, name));
        H5free_memory(name);
    }
}

void record_list_fields(Arena *arena, hid_t type, FieldNames *fields) {
    list_fields(arena, type, "", fields);
}

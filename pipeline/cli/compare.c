#include "pipeline/cli/compare.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_DEPTH = 8 }; // groups can form a loop

typedef struct {
    Arena *arena;
    const DiffRules *rules; // NULL to verify
    int64_t n_differences;
    int depth;
} Comparison;

// How the elements of two arrays differ.
typedef struct {
    int64_t count, first, widest, n_missing; // the last of those that only one has
    Scalar at_first[2];
    double most, most_relative;
} Spread;

static Status differs(Comparison *comparison, const char *what, const char *a, const char *b) {
    const DiffRules *rules = comparison->rules;
    if (!rules)
        return FAIL(STATUS_DIFFERENT, "%s is %s in the file, and %s now", what, a, b);
    comparison->n_differences++;
    if (rules->report)
        print_safely(rules->report, "%s is %s in %s, and %s in %s\n", what, a, rules->names[0], b,
                     rules->names[1]);
    return STATUS_OK;
}

static Phrase kind_text(const Stored *array) {
    return array->id < 0 ? phrase("absent")
                         : phrase("%s %s",
                                  array->is_numeric ? type_name(array->type)
                                  : array->is_text  ? "text"
                                                    : "of another type",
                                  shape_text(&array->shape).text);
}

static Phrase index_text(const Shape *shape, int64_t flat) {
    Phrase text = phrase("%s", shape->rank ? "]" : "");
    for (int a = shape->rank - 1; a >= 0; flat /= shape->extent[a--])
        text = phrase("%s%lld%s", a ? ", " : "[", (long long)(flat % shape->extent[a]), text.text);
    return text;
}

// Integers are subtracted exactly.
static double distance(Scalar a, Scalar b) {
    return a.kind != SCALAR_REAL && b.kind != SCALAR_REAL
               ? fabs((double)(scalar_to_wide(a) - scalar_to_wide(b)))
               : fabs(scalar_to_real(a) - scalar_to_real(b));
}

static bool is_close(const DiffRules *tolerance, Scalar a, Scalar b) {
    if (scalar_compare(a, b) == ORDER_EQUAL || (scalar_is_missing(a) && scalar_is_missing(b)))
        return true;
    return tolerance && isfinite(scalar_to_real(a)) && isfinite(scalar_to_real(b)) &&
           distance(a, b) <= tolerance->atol + tolerance->rtol * fabs(scalar_to_real(b));
}

static Scalar load(const Slabs *slabs, int64_t k, Scalar fill) {
    Scalar x = scalar_load(slabs->stored->type, slabs->buffer, k);
    return scalar_compare(x, fill) == ORDER_EQUAL ? scalar_real(NAN) : x;
}

static void spread_add(Spread *spread, int64_t position, Scalar a, Scalar b) {
    if (!spread->count++)
        spread->first = position, spread->at_first[0] = a, spread->at_first[1] = b;
    spread->n_missing += scalar_is_missing(a) != scalar_is_missing(b);
    double apart = distance(a, b);
    if (apart > spread->most)
        spread->most = apart, spread->widest = position;
    spread->most_relative =
        fmax(spread->most_relative, isinf(apart) ? apart : apart / fabs(scalar_to_real(b)));
}

// Elements of one type differ by their bits, unless there is a tolerance.
static void compare_slabs(const Slabs *a, const Slabs *b, const Scalar *fills, const DiffRules *tolerance,
                          Spread *spread) {
    size_t size = (size_t)type_size(a->stored->type);
    bool same_type = a->stored->type == b->stored->type;
    if (same_type && memcmp(a->buffer, b->buffer, (size_t)a->count * size) == 0)
        return;
    for (int64_t k = 0; k < a->count; k++) {
        if (same_type &&
            memcmp((char *)a->buffer + (size_t)k * size, (char *)b->buffer + (size_t)k * size, size) == 0)
            continue;
        Scalar x = load(a, k, fills[0]), y = load(b, k, fills[1]);
        if ((same_type && !tolerance) || !is_close(tolerance, x, y))
            spread_add(spread, a->first + k, x, y);
    }
}

static Phrase element_text(const Comparison *comparison, Scalar x, ElemType type) {
    return comparison->rules && scalar_is_missing(x) ? phrase("missing") : scalar_text(x, type);
}

static void report_spread(FILE *report, const Shape *shape, const Spread *spread) {
    if (shape->rank)
        fprintf(report, "    %s of %s elements differ%s", count_text(spread->count).text,
                count_text(shape_count(shape)).text, spread->count == 1 ? "s" : "");
    else
        fprintf(report, "    it differs");
    if (spread->most > 0)
        fprintf(report, ", by %s%.6g%s%s (relative: %s%.3g)", shape->rank ? "up to " : "", spread->most,
                shape->rank ? " at " : "", index_text(shape, spread->widest).text,
                shape->rank ? "up to " : "", spread->most_relative);
    else if (!spread->n_missing)
        fprintf(report, ", in bits alone");
    if (spread->n_missing)
        fprintf(report, "; %s missing in one file alone", count_text(spread->n_missing).text);
    fputc('\n', report);
}

static Status unreadable(const Comparison *comparison, const Stored *stored, int side, const char *path) {
    return stored_unreadable(stored, comparison->rules ? arena_format(comparison->arena, "%s: %s",
                                                                      comparison->rules->names[side], path)
                                                       : path);
}

static Status compare_numbers(Comparison *comparison, const char *path, const Stored *a, const Stored *b,
                              bool is_exact) {
    const DiffRules *rules = comparison->rules;
    bool is_data = rules && !h5_is_attribute(a->id);
    Scalar fills[] = {is_data ? stored_count(a->id, "_FillValue") : scalar_real(NAN),
                      is_data ? stored_count(b->id, "_FillValue") : scalar_real(NAN)};
    Slabs x = {a}, y = {b};
    Spread spread = {0};
    while ((rules || !spread.count) && slabs_next(&x) && slabs_next(&y))
        compare_slabs(&x, &y, fills, is_data && rules->has_tolerance && !is_exact ? rules : NULL, &spread);
    free(x.buffer);
    free(y.buffer);
    if (x.has_failed || y.has_failed)
        return unreadable(comparison, x.has_failed ? a : b, !x.has_failed, path);
    if (!spread.count)
        return STATUS_OK;
    TRY(differs(comparison,
                arena_format(comparison->arena, "%s%s", path, index_text(&a->shape, spread.first).text),
                element_text(comparison, spread.at_first[0], a->type).text,
                element_text(comparison, spread.at_first[1], b->type).text));
    if (is_data && rules->report)
        report_spread(rules->report, &a->shape, &spread);
    return STATUS_OK;
}

static Status compare_arrays(Comparison *comparison, const char *path, const Stored *a, const Stored *b,
                             bool is_exact) {
    Arena *arena = comparison->arena;
    bool same_shape = shape_equal(&a->shape, &b->shape);
    if (strcmp(kind_text(a).text, kind_text(b).text) != 0 || !same_shape)
        TRY(differs(comparison, path, kind_text(a).text, kind_text(b).text));
    if (!same_shape)
        return STATUS_OK;
    const char **x = stored_texts(arena, a), **y = stored_texts(arena, b);
    for (int64_t k = 0; x && y && k < shape_count(&a->shape); k++)
        if (strcmp(x[k], y[k]) != 0)
            return differs(comparison, path, arena_format(arena, "\"%s\"", x[k]),
                           arena_format(arena, "\"%s\"", y[k]));
    return a->is_numeric && b->is_numeric ? compare_numbers(comparison, path, a, b, is_exact) : STATUS_OK;
}

// Every version writes the first ones. A file may lack the others, which a later version can have added.
static const char *const known_attributes[] = {"op",    "n_elements", "n_missing", "n_used",
                                               "units", "calendar",   "value",     "_FillValue"};
enum { N_ALWAYS_WRITTEN = 5 };

static bool is_among_known(const char *attribute, int count) {
    for (int k = 0; k < count; k++)
        if (strcmp(attribute, known_attributes[k]) == 0)
            return true;
    return false;
}

// Other programs write text in other ways, so it is compared as text.
static Status compare_attribute(Comparison *comparison, const char *path, const char *name, hid_t a,
                                hid_t b) {
    Arena *arena = comparison->arena;
    SCOPED_STORED Stored x = stored_attribute(a, name);
    SCOPED_STORED Stored y = stored_attribute(b, name);
    if ((x.id < 0 && y.id < 0) || ((x.id < 0 || y.id < 0) && !is_among_known(name, N_ALWAYS_WRITTEN)))
        return STATUS_OK;
    path = arena_format(arena, "%s@%s", path, name);
    if (!comparison->rules)
        return y.is_numeric || y.is_text ? compare_arrays(comparison, path, &x, &y, true) : STATUS_OK;
    const char *one = h5_text_attribute(arena, a, name), *other = h5_text_attribute(arena, b, name);
    if (!one && !other)
        return compare_arrays(comparison, path, &x, &y, true);
    return one && other && strcmp(one, other) == 0
               ? STATUS_OK
               : differs(comparison, path, one ? arena_format(arena, "\"%s\"", one) : kind_text(&x).text,
                         other ? arena_format(arena, "\"%s\"", other) : kind_text(&y).text);
}

// A fresh file has only ppipe's attributes, and any other may also have a user's.
static Status compare_attributes(Comparison *comparison, const char *path, hid_t a, hid_t b) {
    Names names = comparison->rules ? (Names){(const char **)known_attributes, COUNT_OF(known_attributes)}
                                    : stored_attributes(comparison->arena, b);
    EACH (name, names)
        TRY(compare_attribute(comparison, path, *name, a, b));
    return STATUS_OK;
}

// A coordinate has to be the same. The centres of bins follow from their edges, which are results.
static bool is_coordinate(Arena *arena, hid_t group, const Stored *dataset) {
    if (!dataset->is_scale || dataset->shape.rank != 1)
        return false;
    Names names = stored_members(arena, group);
    EACH (name, names)
        if (strncmp(*name, "edges", 5) == 0 || strncmp(*name, "key_edges", 9) == 0) {
            SCOPED_STORED Stored edges = stored_dataset(group, *name);
            if (dataset->type == TYPE_F64 && shape_count(&edges.shape) == dataset->shape.extent[0] + 1)
                return false;
        }
    return true;
}

static Status compare_groups(Comparison *comparison, const char *path, hid_t a, hid_t b);

static Status compare_member(Comparison *comparison, const char *parent, const char *name, hid_t a, hid_t b) {
    const char *path = arena_format(comparison->arena, "%s/%s", parent, name);
    SCOPED_STORED Stored x = stored_dataset(a, name);
    SCOPED_STORED Stored y = stored_dataset(b, name);
    bool x_is_bare = x.id >= 0 && h5_is_bare_dimension(x.id),
         y_is_bare = y.id >= 0 && h5_is_bare_dimension(y.id);
    // To verify, a scale that is new, or that had only a length, is no difference.
    if (!comparison->rules && (x.id >= 0 ? x_is_bare || y_is_bare : y.is_scale))
        return STATUS_OK;
    if (x.id >= 0 || y.id >= 0) {
        const Stored absent = {H5I_INVALID_HID}, *one = x_is_bare ? &absent : &x,
                     *other = y_is_bare ? &absent : &y;
        TRY(compare_arrays(comparison, path, one, other, is_coordinate(comparison->arena, b, other)));
        return one->id >= 0 && other->id >= 0 ? compare_attributes(comparison, path, x.id, y.id) : STATUS_OK;
    }
    SCOPED hid_t one = H5Gopen2(a, name, H5P_DEFAULT);
    SCOPED hid_t other = H5Gopen2(b, name, H5P_DEFAULT);
    if (one < 0 && other < 0)
        return FAIL(STATUS_INPUT, "%s cannot be read: %s", path, h5_reason().text);
    if (one < 0 || other < 0)
        return differs(comparison, path, one < 0 ? "absent" : "a group", other < 0 ? "absent" : "a group");
    comparison->depth++;
    Status status = comparison->depth > MOST_DEPTH ? STATUS_OK : compare_groups(comparison, path, one, other);
    comparison->depth--;
    return status;
}

static Status compare_groups(Comparison *comparison, const char *path, hid_t a, hid_t b) {
    Names ours = stored_members(comparison->arena, b), theirs = stored_members(comparison->arena, a);
    int64_t n_before = comparison->n_differences;
    // Scales and the UHI copy come last, since a difference there usually follows from another.
    for (int is_extra = 0; is_extra < 2; is_extra++)
        EACH (name, ours) {
            SCOPED_STORED Stored member = stored_dataset(b, *name);
            bool is_copy = member.id < 0 && H5Aexists(b, "op") > 0;
            if ((member.is_scale || is_copy) == is_extra &&
                !(is_copy && comparison->n_differences > n_before))
                TRY(compare_member(comparison, path, *name, a, b));
        }
    EACH (name, theirs)
        if (H5Lexists(b, *name, H5P_DEFAULT) <= 0)
            TRY(compare_member(comparison, path, *name, a, b));
    return compare_attributes(comparison, path, a, b);
}

Status compare_results(Arena *arena, hid_t stored_file, hid_t fresh_file) {
    return compare_member(&(Comparison){arena}, "", "results", stored_file, fresh_file);
}

Status compare_all(Arena *arena, hid_t a, hid_t b, const DiffRules *rules, int64_t *n_differences) {
    Comparison comparison = {arena, rules};
    Status status = compare_member(&comparison, "", "results", a, b);
    *n_differences = comparison.n_differences;
    return status;
}

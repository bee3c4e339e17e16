#include "pipeline/read/grid.h"

#include <string.h>

#include "pipeline/read/text_scale.h"
#include "pipeline/read/times.h"

const char *const coordinate_labels[] = {"units",         "calendar", "long_name",
                                         "standard_name", "axis",     "positive"};

// Of a longer scale on the joined axis only the two ends are looked at, since `check` reads no bulk data.
enum { MOST_CHECKED = 1 << 16 };

// Writers make these up for axes that have no name.
static bool is_real_name(const char *name) {
    const char *rest = name && strncmp(name, "phony_", 6) == 0 ? name + 6 : name;
    return name && !(strncmp(rest, "dim_", 4) == 0 && rest[4] && !rest[4 + strspn(rest + 4, "0123456789")]);
}

const char *grid_axis_name(const GridAxis *axis) {
    return is_real_name(axis->name) ? axis->name : NULL;
}

static bool is_same_name(const char *a, const char *b) {
    return is_real_name(a) && is_real_name(b) ? strcmp(a, b) == 0 : is_real_name(a) == is_real_name(b);
}

static Phrase names_text(const char *const *names, int rank) {
    Phrase text = {""};
    for (int a = 0; a < rank; a++)
        text = phrase("%s%s%s", text.text, a ? ", " : "", names[a] ? names[a] : "?");
    return text;
}

Status grid_check_names(const Grid *grid, const Variable *variable, const char *label) {
    const char *own[MAX_RANK], *first[MAX_RANK];
    int rank = grid->rank, n_in_place = 0, n_found = 0;
    if (!grid->first_label || grid->is_raw || variable->shape.rank != rank)
        return STATUS_OK;
    for (int a = 0; a < rank; a++)
        own[a] = variable->dimensions[a].name, first[a] = grid->axes[a].name;
    bool is_taken[MAX_RANK] = {false};
    for (int a = 0; a < rank; a++) {
        n_in_place += is_same_name(own[a], first[a]);
        int b = 0;
        while (b < rank && (is_taken[b] || !is_same_name(own[a], first[b])))
            b++;
        if (b < rank)
            is_taken[b] = true, n_found++;
    }
    return n_found < rank || n_in_place == rank
               ? STATUS_OK
               : FAIL(STATUS_INPUT,
                      "%s has the axes (%s), but %s has (%s); joined files must have them in one order",
                      label, names_text(own, rank).text, grid->first_label, names_text(first, rank).text);
}

// One file's scale, while its values go by.
typedef struct {
    Catalog *catalog;
    const Grid *grid;
    GridAxis *axis;
    const char *label;
    TimeShift shift;
    uint64_t in_order, in_any_order; // hashes of the values
} Visit;

static Status hash_value(void *context, Scalar value) {
    Visit *visit = context;
    TRY(time_shift_apply(&visit->shift, visit->label, &value));
    // The same number has the same key in every type.
    double real = scalar_is_missing(value) ? NAN : scalar_to_real(value) + 0.0;
    uint64_t key[2] = {0, scalar_is_missing(value) || scalar_compare(value, scalar_real(real)) == ORDER_EQUAL
                              ? 0
                              : value.u | (uint64_t)1 << 63};
    memcpy(key, &real, sizeof real);
    for (int k = 0; k < 2; k++) { // a sum of hashes needs every bit well mixed
        key[0] = (key[0] ^ key[0] >> 31) * 0x9E3779B97F4A7C15U + key[1] + 1;
        key[0] = (key[0] ^ key[0] >> 29) * 0xD6E8FEB86659FD93U;
    }
    visit->in_any_order += key[0] ^ key[0] >> 32;
    visit->in_order = (visit->in_order ^ visit->in_order >> 27) * 0x9E3779B97F4A7C15U + key[0];
    return STATUS_OK;
}

Phrase grid_value_text(const GridAxis *axis, Scalar value) {
    TimeUnits time;
    Meaning meaning = grid_meaning(axis);
    return time_units_parse(meaning.units, meaning.calendar, &time) == STATUS_OK
               ? time_text(&time, value)
               : scalar_text(value, value.kind != SCALAR_REAL ? TYPE_I64
                                    : axis->type == TYPE_F32  ? TYPE_F32
                                                              : TYPE_F64);
}

static Status follow_value(void *context, Scalar value) {
    Visit *visit = context;
    GridAxis *axis = visit->axis;
    TRY(time_shift_apply(&visit->shift, visit->label, &value));
    Order order = scalar_compare(axis->last, value);
    if (axis->direction == ORDER_NONE && order != ORDER_EQUAL)
        axis->direction = order;
    if (order != ORDER_NONE && order != axis->direction && axis->direction != ORDER_EQUAL) {
        note(visit->catalog->notes,
             "the joined coordinate %s %s in %s, where %s follows %s; check the files and their order",
             axis->name, order == ORDER_EQUAL ? "repeats" : "turns back", visit->label,
             grid_value_text(axis, value).text, grid_value_text(axis, axis->last).text);
        axis->direction = ORDER_EQUAL; // once is enough
    }
    axis->last = scalar_is_missing(value) ? axis->last : value;
    return STATUS_OK;
}

// The present failure is the reason.
static void drop_values(const Visit *visit) {
    if ((visit->axis->has_values || visit->axis->has_texts) && !visit->grid->is_raw)
        note(visit->catalog->notes,
             "results have no values for the coordinate %s, on which joined files differ: %s",
             visit->axis->name, failure_text());
    if (visit->axis->has_values)
        visit->axis->why_not =
            arena_format(visit->catalog->arena, "joined files differ on it: %s", failure_text());
    visit->axis->has_values = visit->axis->has_texts = false;
}

static void extend(Visit *visit, const Scale *scale) {
    GridAxis *axis = visit->axis;
    int64_t head = min64(scale->n_stored, MOST_CHECKED / 2),
            tail = min64(scale->n_stored - head, MOST_CHECKED / 2);
    bool differs = visit->shift.converts || converted_type(&scale->conversion) != axis->type;
    if (visit->grid->is_raw) {
        failure_set("%s has another type, units or calendar, and with `raw` nothing is converted",
                    visit->label);
        if (differs || visit->shift.needs_gregorian)
            drop_values(visit);
        return;
    }
    if (differs || (scale->n_stored < scale->length && !type_is_float(axis->type)))
        axis->type = TYPE_F64;
    if (axis->has_values &&
        (scale_read(scale, 0, 1, head, follow_value, visit) != STATUS_OK ||
         scale_read(scale, scale->n_stored - tail, 1, tail, follow_value, visit) != STATUS_OK))
        drop_values(visit);
}

// `reading` is the outcome of hashing the scale.
static Status compare(Visit *visit, Status reading, const char *name) {
    typedef struct {
        uint64_t in_order;
        const char *label;
    } Seen;
    Arena *arena = visit->catalog->arena;
    Table *orders = &visit->axis->orders;
    if (reading != STATUS_OK) {
        drop_values(visit);
        return STATUS_OK;
    }
    const Seen *seen = table_get(orders, &visit->in_any_order, sizeof visit->in_any_order);
    if (seen && seen->in_order != visit->in_order)
        return FAIL(
            STATUS_INPUT,
            "%s has the same values of %s as %s, but in another order; joined files must share one grid",
            visit->label, name ? name : "a coordinate", seen->label);
    if (!seen && orders->count) {
        failure_set("%s has other values than %s", visit->label, visit->grid->first_label);
        drop_values(visit);
    }
    if (!seen)
        table_put(arena, orders, &visit->in_any_order, sizeof visit->in_any_order,
                  arena_copy(arena, &(Seen){visit->in_order, visit->label}, sizeof(Seen)));
    return STATUS_OK;
}

static Status compare_texts(Visit *visit, const TextScale *scale, const char *name, bool is_first) {
    TRY(catalog_need(visit->catalog, text_scale_reading_bytes(scale), visit->label,
                     "a chunk of its dimension scale"));
    visit->axis->has_texts |= is_first && name;
    return compare(visit, text_scale_read(scale, hash_value, visit), name);
}

static void start_axis(Arena *arena, const Dimension *dimension, const Scale *scale, GridAxis *axis) {
    *axis = (GridAxis){.name = dimension->name ? arena_format(arena, "%s", dimension->name) : NULL,
                       .has_scale = dimension->name && dimension->scale >= 0,
                       .last = scalar_real(NAN),
                       .direction = ORDER_NONE};
    if (!scale || !axis->has_scale)
        return;
    axis->has_values = true;
    axis->type = converted_type(&scale->conversion);
    axis->type = scale->n_stored < scale->length && !type_is_float(axis->type) ? TYPE_F64 : axis->type;
    for (int k = 0; k < N_COORDINATE_LABELS; k++)
        axis->labels[k] = h5_text_attribute(arena, scale->dataset, coordinate_labels[k]);
}

Status grid_add_file(Catalog *catalog, Arena *scratch, Grid *grid, const Variable *variable,
                     const char *label) {
    bool is_first = !grid->first_label;
    if (is_first) {
        grid->first_label = label;
        grid->rank = variable->shape.rank;
        grid->axes = NEW_ARRAY(catalog->arena, GridAxis, grid->rank);
    }
    for (int a = 0; a < grid->rank; a++) {
        Scale scale;
        Visit visit = {catalog, grid, &grid->axes[a], label};
        bool has_values = scale_open(scratch, variable, a, &scale), goes_on = a == 0 && grid->is_concatenated;
        if (is_first)
            start_axis(catalog->arena, &variable->dimensions[a], has_values ? &scale : NULL, visit.axis);
        if (is_first && scale.fault)
            visit.axis->why_not = arena_format(catalog->arena, "in %s it %s", label, scale.fault);
        if (has_values)
            TRY(catalog_need(catalog, scale_reading_bytes(&scale), label, "a chunk of its dimension scale"));
        if (scale.fault && !grid->is_raw)
            note(catalog->notes, "%s is read without the coordinate of its axis %d, which %s", label, a,
                 scale.fault);
        if (!grid->is_joined || (goes_on ? variable->shape.extent[0] == 0 : grid->is_raw))
            continue;
        TextScale texts;
        if (!goes_on && text_scale_open(variable, a, &texts)) {
            TRY(compare_texts(&visit, &texts, variable->dimensions[a].name, is_first));
            continue;
        }
        if (!has_values)
            failure_set("%s has none", label);
        if (!has_values || time_shift_make(scale.meaning, label, grid_meaning(visit.axis), grid->first_label,
                                           &visit.shift) != STATUS_OK)
            drop_values(&visit);
        if (has_values && goes_on)
            extend(&visit, &scale);
        else if (has_values)
            TRY(compare(&visit, scale_read(&scale, 0, 1, scale.length, hash_value, &visit),
                        variable->dimensions[a].name));
    }
    return STATUS_OK;
}

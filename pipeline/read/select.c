#include "pipeline/read/select.h"

#include <string.h>

#include "pipeline/read/coordinates.h"

// One range, while the coordinate goes by.
typedef struct {
    const Value *range;
    const GridAxis *axis;
    TimeUnits time;
    Instant instants[2]; // for a time; the upper one is the first beyond the range
    Scalar ends[2];
    bool is_time, has_end[2];

    Order direction;
    int64_t n_seen, first, count;
    Scalar least, greatest, last;
    Phrase disorder; // the first reason that it is not monotonic
} Scan;

static Status read_end(Scan *scan, int side) {
    const Value *end = value_item(scan->range, side);
    Instant period[2];
    scan->has_end[side] = strcmp(end->text, "null") != 0;
    if (!scan->has_end[side])
        return STATUS_OK;
    if (scan->is_time) {
        TRY(time_parse_period(end->text, scan->time.calendar, &period[0], &period[1]));
        scan->instants[side] = period[side];
        return STATUS_OK;
    }
    Meaning meaning = grid_meaning(scan->axis);
    bool is_number = scalar_parse(end->text, &scan->ends[side]);
    // A whole number may be meant as a year.
    if (time_units_recognised(meaning.units) && (!is_number || scan->ends[side].kind != SCALAR_REAL) &&
        time_units_parse(meaning.units, meaning.calendar, &scan->time) != STATUS_OK)
        return FAIL(STATUS_INPUT, "%s; so give the ends as the numbers that are stored, with a decimal point",
                    failure_text());
    return is_number
               ? STATUS_OK
               : FAIL(STATUS_INPUT,
                      "%.100s is a date, but the coordinate has no units such as \"days since 1850-01-01\"",
                      end->text);
}

static Status read_range(Scan *scan) {
    Meaning meaning = grid_meaning(scan->axis);
    scan->is_time = time_units_parse(meaning.units, meaning.calendar, &scan->time) == STATUS_OK;
    TRY(read_end(scan, 0));
    TRY(read_end(scan, 1));
    if (scan->has_end[0] && scan->has_end[1] &&
        (scan->is_time ? scan->instants[0] >= scan->instants[1]
                       : scalar_compare(scan->ends[0], scan->ends[1]) == ORDER_GREATER))
        return FAIL(STATUS_CONFIG, "%.100s is %s %.100s; write [low, high], also for a coordinate that falls",
                    value_item(scan->range, 0)->text, scan->is_time ? "after" : "above",
                    value_item(scan->range, 1)->text);
    for (int side = 0; side < 2 && scan->axis->type == TYPE_F32; side++)
        scan->ends[side] = scalar_round_to_f32(scan->ends[side]);
    return STATUS_OK;
}

static bool is_inside(const Scan *scan, Scalar value) {
    DateTime when;
    if (!scan->is_time)
        return !(scan->has_end[0] && scalar_compare(value, scan->ends[0]) == ORDER_LESS) &&
               !(scan->has_end[1] && scalar_compare(value, scan->ends[1]) == ORDER_GREATER);
    if (!time_to_date(&scan->time, value, &when)) // beyond every date
        return !scan->has_end[scalar_to_real(value) > 0];
    Instant instant =
        (Instant)calendar_day(scan->time.calendar, when.date) * DAY_NS + when.microsecond * 1000;
    return !(scan->has_end[0] && instant < scan->instants[0]) &&
           !(scan->has_end[1] && instant >= scan->instants[1]);
}

static Status see_value(void *context, Scalar value) {
    Scan *scan = context;
    int64_t position = scan->n_seen++;
    if (scalar_is_missing(value)) {
        if (!*scan->disorder.text)
            scan->disorder = phrase("it is missing at position %s", count_text(position).text);
        return STATUS_OK;
    }
    Order order = scalar_compare(scan->last, value);
    if (order == ORDER_LESS || order == ORDER_GREATER) {
        if (scan->direction != ORDER_NONE && order != scan->direction && !*scan->disorder.text)
            scan->disorder =
                phrase("at position %s, %.60s follows %.60s", count_text(position).text,
                       grid_value_text(scan->axis, value).text, grid_value_text(scan->axis, scan->last).text);
        scan->direction = order;
    }
    scan->least = scalar_compare(scan->least, value) == ORDER_LESS ? scan->least : value;
    scan->greatest = scalar_compare(scan->greatest, value) == ORDER_GREATER ? scan->greatest : value;
    scan->last = value;
    if (is_inside(scan, value) && scan->count++ == 0)
        scan->first = position;
    return STATUS_OK;
}

static Phrase span_text(const Scan *scan) {
    return scalar_is_missing(scan->least)
               ? phrase("has no values")
               : phrase("spans %.100s to %.100s", grid_value_text(scan->axis, scan->least).text,
                        grid_value_text(scan->axis, scan->greatest).text);
}

static Status narrow(const Input *input, int axis, const Value *range, Box *window) {
    Scalar none = scalar_real(NAN);
    Scan scan = {range,        input_grid_axis(input, axis), .least = none, .greatest = none,
                 .last = none, .direction = ORDER_NONE};
    if (scan.axis->why_not)
        return FAIL(STATUS_INPUT, "the coordinate cannot be used, since %s", scan.axis->why_not);
    if (!scan.axis->has_values)
        return FAIL(STATUS_INPUT, "that axis has no coordinate of numbers; `slice` takes positions");
    TRY(read_range(&scan));
    TRY(coordinate_visit(input, axis, 0, 1, window->shape.extent[axis], see_value, &scan));
    if (*scan.disorder.text)
        return FAIL(STATUS_INPUT, "the coordinate %s, but is not monotonic: %s; use `where` instead",
                    span_text(&scan).text, scan.disorder.text);
    if (scan.count == 0)
        return FAIL(STATUS_INPUT, "[%.100s, %.100s] selects nothing; the coordinate %s",
                    value_item(range, 0)->text, value_item(range, 1)->text, span_text(&scan).text);
    window->origin[axis] = scan.first;
    window->shape.extent[axis] = scan.count;
    return STATUS_OK;
}

Status select_refuse_axis(const char *input_name, const Value *key, const char *const *names, int count) {
    Suggestion nearest = {.word = key->text};
    Phrase all = phrase("%s", "");
    for (int k = 0; k < count; k++) {
        suggestion_offer(&nearest, names[k]);
        all = phrase("%s%s%s", all.text, k ? ", " : "", names[k]);
    }
    return FAIL_AT(
        STATUS_INPUT, key->at,
        "input \"%s\": \"select\" takes the file's names for its axes, and there is no \"%.200s\"%s",
        input_name, key->text,
        nearest.best ? suggestion_hint(&nearest).text
        : count      ? phrase("; they are %.200s", all.text).text
                     : "; its axes have none, and `slice` takes positions");
}

Status select_window(const Input *input, Box *window) {
    const Value *select = value_get(input->options, "select");
    *window = (Box){.shape = input->info.source->shape};
    if (!select)
        return STATUS_OK;
    EACH (entry, select->entries) {
        const char *others[MAX_RANK];
        int n_others = 0;
        bool is_found = input->is_member;
        for (int a = 0; a < window->shape.rank; a++) {
            const GridAxis *axis = input_grid_axis(input, a);
            const char *name = axis ? grid_axis_name(axis) : NULL;
            if (name && strcmp(name, entry->key->text) != 0)
                others[n_others++] = name;
            if (!name || strcmp(name, entry->key->text) != 0)
                continue;
            is_found = true;
            Status status = narrow(input, a, entry->value, window);
            if (status != STATUS_OK)
                return FAIL_AT(status, entry->value->at, "input \"%s\": select %s: %s", input->info.name,
                               name, failure_text());
        }
        if (!is_found)
            return select_refuse_axis(input->info.name, entry->key, others, n_others);
    }
    return STATUS_OK;
}

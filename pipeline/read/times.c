#include "pipeline/read/times.h"

#include <stdlib.h>
#include <string.h>

static const char *or_else(const char *text, const char *other) {
    return text ? text : other;
}

static bool is_gregorian_today(Calendar calendar) {
    return calendar == CALENDAR_STANDARD || calendar == CALENDAR_PROLEPTIC_GREGORIAN;
}

Status time_shift_make(Meaning own, const char *label, Meaning first, const char *first_label,
                       TimeShift *shift) {
    Calendar calendar, first_calendar;
    bool are_times = time_units_recognised(own.units) && time_units_recognised(first.units);
    bool are_known =
        calendar_parse(own.calendar, &calendar) && calendar_parse(first.calendar, &first_calendar);
    bool same_units = strcmp(or_else(own.units, ""), or_else(first.units, "")) == 0;
    bool same_calendar = are_known ? calendar == first_calendar
                                   : keyword_equal(or_else(own.calendar, ""), or_else(first.calendar, ""));
    *shift = (TimeShift){0};
    if (same_units && (same_calendar || !are_times))
        return STATUS_OK;
    if (!are_times)
        return FAIL(STATUS_INPUT, "%s has units %s, but %s has %s", label, or_else(own.units, "(none)"),
                    first_label, or_else(first.units, "(none)"));
    shift->needs_gregorian =
        !same_calendar && are_known && is_gregorian_today(calendar) && is_gregorian_today(first_calendar);
    if (!same_calendar && !shift->needs_gregorian)
        return FAIL(STATUS_INPUT, "%s has the calendar %s, but %s has %s", label,
                    or_else(own.calendar, "standard"), first_label, or_else(first.calendar, "standard"));
    if (time_units_parse(own.units, own.calendar, &shift->from) != STATUS_OK ||
        time_units_parse(first.units, first.calendar, &shift->to) != STATUS_OK) {
        *shift = (TimeShift){0};
        return same_units ? STATUS_OK // months, say: the same numbers name the same dates in both calendars
                          : FAIL(STATUS_INPUT, "%s has units %s, but %s has %s (%s)", label, own.units,
                                 first_label, first.units, failure_text());
    }
    shift->converts = shift->from.unit_ns != shift->to.unit_ns || shift->from.epoch != shift->to.epoch;
    return STATUS_OK;
}

Status time_shift_apply(const TimeShift *shift, const char *label, Scalar *value) {
    DateTime when;
    if (shift->needs_gregorian && time_to_date(&shift->from, *value, &when) &&
        calendar_day(shift->from.calendar, when.date) < FIRST_GREGORIAN_DAY)
        return FAIL(
            STATUS_INPUT,
            "%s has the date %s in the calendar %s, but the first file has %s, and they differ before "
            "1582-10-15",
            label, time_text(&shift->from, *value).text, calendar_name(shift->from.calendar),
            calendar_name(shift->to.calendar));
    if (shift->converts)
        *value = scalar_real(time_convert(&shift->from, &shift->to, *value));
    return STATUS_OK;
}

static Status apply_to_record(const JoinedTimes *times, const Conversion *conversion, const ShiftRun *run,
                              char *record, double *values) {
    for (int64_t k = 0; k < times->per_record; k++) {
        Scalar value =
            conversion_load(conversion, record + conversion->offset_bytes + k * conversion->stride_bytes);
        TRY(time_shift_apply(&run->shift, run->label, &value));
        values[k] = scalar_to_real(value);
    }
    if (times->converts)
        memcpy(record, values, (size_t)times->per_record * sizeof *values);
    return STATUS_OK;
}

Status joined_times_apply(const JoinedTimes *times, const Selection *selection, int64_t record_bytes,
                          char *records) {
    const Shape *shape = &selection->shape;
    int64_t row_records = shape_span(shape, 1, shape->rank);
    double *values = must_realloc(NULL, (size_t)times->per_record * sizeof *values);
    Status status = STATUS_OK;
    for (int64_t i = 0; i < shape->extent[0]; i++) {
        int64_t row = selection->start[0] + i * selection->step[0];
        const ConversionRun *run =
            times->runs + last_at_or_before(&times->runs->first_row, sizeof *run, times->n_runs, row);
        const ShiftRun *shift = times->shifts.items;
        shift += last_at_or_before(&shift->first_row, sizeof *shift, times->shifts.count, row);
        for (int64_t k = 0; k < row_records; k++, records += record_bytes)
            TRY_GOTO(apply_to_record(times, &run->conversion, shift, records, values));
    }
done:
    free(values);
    return status;
}

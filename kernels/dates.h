// Parts of the dates of times.
#pragma once

#include "base/cf_time.h"
#include "kernels/column.h"

typedef enum {
    DATE_YEAR,
    DATE_MONTH,
    DATE_DAY,
    DATE_DAY_OF_YEAR,
    DATE_HOUR,
    // The start of the period that a time falls in, in hours from the calendar's day number 0.
    START_OF_YEAR,
    START_OF_SEASON,
    START_OF_MONTH,
    START_OF_DAY,
    START_OF_HOUR,
} DatePart;

typedef struct {
    TimeUnits units;
    DatePart part;
} DateRule;

// An element that is NaN, infinite or beyond MAX_YEAR has no date. `in` has no mask.
typedef struct {
    int64_t count;
    Column in;
    DateRule rule;
    int64_t *out;
    uint8_t *has_date;
} DateArgs;

// The part of a day's date, for its first hour.
RULE int64_t part_of_day(const DateRule *rule, int64_t day) {
    Calendar calendar = rule->units.calendar;
    Date date = calendar_date(calendar, day);
    switch (rule->part) {
    case DATE_YEAR: return date.year;
    case DATE_MONTH: return date.month;
    case DATE_DAY: return date.day;
    case DATE_DAY_OF_YEAR: return calendar_day_of_year(calendar, date);
    case DATE_HOUR: return 0;
    case START_OF_YEAR: date.month = 1; break;
    case START_OF_SEASON:
        if (date.month < 3)
            date.year -= 1 + (date.year == 1 && calendar_skips_year_zero(calendar));
        date.month = date.month < 3 ? 12 : date.month / 3 * 3;
        break;
    case START_OF_MONTH: break;
    default: return 24 * day;
    }
    date.day = 1;
    return 24 * calendar_day(calendar, date);
}

// The last day that was worked out, since neighbouring times mostly share theirs.
typedef struct {
    bool is_known;
    int64_t day, part;
} DayMemo;

RULE void date_of_element(const DateArgs *args, int64_t i, DayMemo *memo) {
    const int64_t hour_us = DAY_NS / 24000;
    int64_t day = 0, microsecond = 0;
    args->has_date[i] =
        time_to_day(&args->rule.units, scalar_load(args->in.type, args->in.data, i), &day, &microsecond);
    if (args->has_date[i] && (!memo->is_known || memo->day != day)) {
        memo->is_known = true;
        memo->day = day;
        memo->part = part_of_day(&args->rule, day);
    }
    bool has_hours = args->rule.part == DATE_HOUR || args->rule.part == START_OF_HOUR;
    args->out[i] = !args->has_date[i] ? 0 : memo->part + (has_hours ? microsecond / hour_us : 0);
}

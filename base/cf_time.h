// Times as the CF conventions write them: numbers with `units` such as "days since 1850-01-01", and a
// `calendar`. Every day has 86,400 seconds.
#pragma once

#include "base/calendar.h"
#include "base/scalar.h"
#include "base/status.h"

BEGIN_C

// Nanoseconds from the start of a calendar's day number 0, in UTC.
typedef int128 Instant;

#define DAY_NS ((int64_t)86400 * 1000000000)

typedef struct {
    Calendar calendar;
    int64_t unit_ns;
    Instant epoch;
} TimeUnits;

// Whether `units`, which may be NULL, has the form "UNIT since DATE". time_units_parse may still refuse it.
bool time_units_recognised(const char *units);
// `calendar` may be NULL. Fails with STATUS_INPUT, and a message that says what is wrong with which text.
MUST_USE Status time_units_parse(const char *units, const char *calendar, TimeUnits *time);

// Reads "2003", "2003-6", "2003-06-01 12:00", "2003-06-01T12:00:00.5+02:00" and the like. What is left out is
// the earliest. Fails with STATUS_INPUT.
MUST_USE Status time_parse_date(const char *text, Calendar calendar, Instant *instant);
// Also gives the first instant after the last unit that `text` has: for "2003-06", the start of July.
MUST_USE Status time_parse_period(const char *text, Calendar calendar, Instant *start, Instant *end);

typedef struct {
    Date date;
    int64_t microsecond; // of the day
} DateTime;

RULE int128 floor_div_wide(int128 a, int64_t b) {
    int128 quotient = a / b;
    return quotient - (quotient * b > a);
}

// A day number and a time of day, to the nearest microsecond. False if `value` is missing, infinite or beyond
// MAX_YEAR.
RULE bool time_to_day(const TimeUnits *time, Scalar value, int64_t *day, int64_t *microsecond) {
    const int64_t day_us = DAY_NS / 1000, safe_days = (int64_t)360 * MAX_YEAR;
    double real = scalar_to_real(value), whole = floor(real);
    if (!(fabs(real) * (double)time->unit_ns <= 2 * 366.0 * MAX_YEAR * (double)DAY_NS))
        return false;
    bool is_real = value.kind == SCALAR_REAL;
    double fraction_ns = is_real ? (real - whole) * (double)time->unit_ns : 0;
    Instant instant = time->epoch + (is_real ? (int128)whole : scalar_to_wide(value)) * time->unit_ns +
                      (int64_t)fraction_ns;
    int128 microseconds = floor_div_wide(instant + 500, 1000);
    if (microseconds * 1000 == instant + 500 && fraction_ns == floor(fraction_ns))
        microseconds -= microseconds & 1; // a tie goes to the even one
    *day = (int64_t)floor_div_wide(microseconds, day_us);
    *microsecond = (int64_t)(microseconds - (int128)*day * day_us);
    int64_t year = *day > -safe_days && *day < safe_days ? 0 : calendar_date(time->calendar, *day).year;
    return year >= -MAX_YEAR && year <= MAX_YEAR;
}

// Likewise.
bool time_to_date(const TimeUnits *time, Scalar value, DateTime *when);
// "2003-06-01", with the time of day unless it is midnight; or the number, if it has no date.
Phrase time_text(const TimeUnits *time, Scalar value);

// The same instant in other units: the true value, rounded once. The calendars must share their day numbers.
double time_convert(const TimeUnits *from, const TimeUnits *to, Scalar value);

END_C

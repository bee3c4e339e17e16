// Times as the CF conventions write them: numbers with `units` such as "days since 1850-01-01", and a
// `calendar`. Every day has 86,400 seconds.
#pragma once

#include "base/calendar.h"
#include "base/scalar.h"
#include "base/status.h"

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

typedef struct {
    Date date;
    int64_t microsecond; // of the day
} DateTime;

// To the nearest microsecond. False if `value` is missing, infinite or beyond MAX_YEAR.
bool time_to_date(const TimeUnits *time, Scalar value, DateTime *when);
// "2003-06-01", with the time of day unless it is midnight; or the number, if it has no date.
Phrase time_text(const TimeUnits *time, Scalar value);

// The same instant in other units: the true value, rounded once. The calendars must share their day numbers.
double time_convert(const TimeUnits *from, const TimeUnits *to, Scalar value);

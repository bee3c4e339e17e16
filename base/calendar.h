// The calendars of the CF conventions: dates to day numbers and back, on the CPU and the GPU.
//
// Day numbers rise by one from each day to the next. The standard, proleptic Gregorian and Julian calendars
// give the same number to the same real day. Years are numbered as cftime numbers them: in the standard and
// Julian calendars year -1 is followed by year 1, and the others have a year 0.
#pragma once

#include "base/portable.h"

BEGIN_C

typedef enum {
    CALENDAR_STANDARD, // Julian up to 1582-10-04, and Gregorian from the next day, 1582-10-15
    CALENDAR_PROLEPTIC_GREGORIAN,
    CALENDAR_JULIAN,
    CALENDAR_NOLEAP,
    CALENDAR_ALL_LEAP,
    CALENDAR_360_DAY,
    CALENDAR_TAI, // Gregorian dates, on a clock of its own
} Calendar;

enum {
    FIRST_GREGORIAN_DAY = 578101, // 1582-10-15
    MAX_YEAR = 999999999,         // the functions hold for years up to this, of either sign
};

typedef struct {
    int64_t year;
    int month, day; // from 1
} Date;

// Reads a `calendar` attribute, in any letter case. NULL and "" are standard. False for an unknown name.
bool calendar_parse(const char *name, Calendar *calendar);
const char *calendar_name(Calendar calendar);
bool calendar_has_date(Calendar calendar, Date date);

// For b > 0.
RULE int64_t floor_div(int64_t a, int64_t b) {
    return a / b - (a % b < 0);
}

RULE bool calendar_skips_year_zero(Calendar calendar) {
    return calendar == CALENDAR_STANDARD || calendar == CALENDAR_JULIAN;
}

// The day number of the first of a month. `rule` is not the standard calendar, and its years include 0.
RULE int64_t calendar_month_start(Calendar rule, int64_t year, int month) {
    if (rule == CALENDAR_360_DAY)
        return 360 * year + 30 * (int64_t)(month - 1);
    int64_t last = month > 2 ? year : year - 1; // the last year whose February has passed
    int64_t leap_days = rule == CALENDAR_NOLEAP     ? 0
                        : rule == CALENDAR_ALL_LEAP ? last + 1
                        : rule == CALENDAR_JULIAN
                            ? floor_div(last, 4) - 1
                            : floor_div(last, 4) - floor_div(last, 100) + floor_div(last, 400) + 1;
    return 365 * year + leap_days + (367 * month - 362) / 12 - (month > 2 ? 2 : 0);
}

// The day number of a date that the calendar has.
RULE int64_t calendar_day(Calendar calendar, Date date) {
    int64_t year = date.year + (date.year < 0 && calendar_skips_year_zero(calendar));
    int64_t day = calendar_month_start(calendar, year, date.month) + date.day - 1;
    return calendar == CALENDAR_STANDARD && day < FIRST_GREGORIAN_DAY
               ? calendar_month_start(CALENDAR_JULIAN, year, date.month) + date.day - 1
               : day;
}

RULE Date calendar_date(Calendar calendar, int64_t day) {
    Calendar rule = calendar != CALENDAR_STANDARD ? calendar
                    : day < FIRST_GREGORIAN_DAY   ? CALENDAR_JULIAN
                                                  : CALENDAR_PROLEPTIC_GREGORIAN;
    int64_t cycle_days = calendar_month_start(rule, 400, 1) - calendar_month_start(rule, 0, 1);
    Date date;
    date.year = floor_div(day * 400, cycle_days) + 1; // not too early, and at most two years late
    while (calendar_month_start(rule, date.year, 1) > day)
        date.year--;
    date.month = (int)((day - calendar_month_start(rule, date.year, 1)) / 31) + 1;
    if (date.month < 12 && calendar_month_start(rule, date.year, date.month + 1) <= day)
        date.month++;
    date.day = (int)(day - calendar_month_start(rule, date.year, date.month)) + 1;
    date.year -= date.year <= 0 && calendar_skips_year_zero(calendar);
    return date;
}

// From 1.
RULE int calendar_day_of_year(Calendar calendar, Date date) {
    Date first = {date.year, 1, 1};
    return (int)(calendar_day(calendar, date) - calendar_day(calendar, first)) + 1;
}

END_C

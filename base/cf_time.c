#include "base/cf_time.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#define SECOND_NS ((int64_t)1000000000)

static const char BLANKS[] = " \t\n\r";

// Moves past `word`, in any letter case, if it comes next.
static bool accept(const char **at, const char *word) {
    bool found = strncasecmp(*at, word, strlen(word)) == 0;
    *at += found ? strlen(word) : 0;
    return found;
}

static void skip_blanks(const char **at) {
    *at += strspn(*at, BLANKS);
}

// Reads up to `most` digits, and returns how many there were. With none, *number stays as it is.
static int accept_digits(const char **at, int most, int *number) {
    int count = 0;
    for (; count < most && isdigit((unsigned char)**at); count++)
        *number = (count ? 10 * *number : 0) + *(*at)++ - '0';
    return count;
}

// Returns how many of year, month and day there are, or 0 if it is no date.
static int accept_date(const char **at, Date *date) {
    bool is_negative = accept(at, "-");
    int year = 0, digits = accept_digits(at, 9, &year);
    *date = (Date){is_negative ? -year : year, 1, 1};
    if (digits == 8 && !is_negative && **at != '-') {
        *date = (Date){year / 10000, year / 100 % 100, year % 100};
        return 3;
    }
    return !digits                               ? 0
           : !accept(at, "-")                    ? 1
           : !accept_digits(at, 2, &date->month) ? 0
           : !accept(at, "-")                    ? 2
           : accept_digits(at, 2, &date->day)    ? 3
                                                 : 0;
}

// "6", "6:30", "06:30:00.5" or "063000". *unit_ns is what its last digit is worth.
static bool accept_clock(const char **at, int64_t *clock_ns, int64_t *unit_ns) {
    int fields[3] = {0}, count = 0;
    while (count < 3 && accept_digits(at, 2, &fields[count]))
        if (++count < 3 && (*at)[0] == ':' && isdigit((unsigned char)(*at)[1]))
            ++*at;
    *clock_ns = ((fields[0] * (int64_t)60 + fields[1]) * 60 + fields[2]) * SECOND_NS;
    *unit_ns = (count == 1 ? 3600 : count == 2 ? 60 : 1) * SECOND_NS;
    if (count == 3 && accept(at, "."))
        for (int64_t worth = SECOND_NS / 10; isdigit((unsigned char)**at); worth /= 10) {
            *clock_ns += worth * (*(*at)++ - '0');
            *unit_ns = max64(worth, 1);
        }
    return count && *clock_ns <= DAY_NS && fields[1] < 60 && fields[2] < 60;
}

// "Z", "UTC", "+2", "-06:00", "+0530", "0:00" or nothing.
static bool accept_zone(const char **at, int64_t *ahead_ns) {
    *ahead_ns = 0;
    if (accept(at, "Z") || accept(at, "UTC") || accept(at, "GMT"))
        skip_blanks(at);
    if (!**at)
        return true;
    bool is_behind = !accept(at, "+") && accept(at, "-");
    if (strspn(*at, "0123456789") == 3 || !accept_clock(at, ahead_ns, &(int64_t){0}))
        return false;
    *ahead_ns = is_behind ? -*ahead_ns : *ahead_ns;
    return true;
}

// The day after the year, the month or the day of a date that has `n_fields` of those.
static int64_t day_after(Calendar calendar, Date date, int n_fields) {
    int64_t next_year = date.year == -1 && calendar_skips_year_zero(calendar) ? 1 : date.year + 1;
    return n_fields == 3                      ? calendar_day(calendar, date) + 1
           : n_fields == 2 && date.month < 12 ? calendar_day(calendar, (Date){date.year, date.month + 1, 1})
                                              : calendar_day(calendar, (Date){next_year, 1, 1});
}

Status time_parse_period(const char *text, Calendar calendar, Instant *start, Instant *end) {
    const char *at = text + strspn(text, BLANKS);
    Date date;
    int64_t clock_ns = 0, ahead_ns = 0, unit_ns = 0;
    int n_fields = accept_date(&at, &date);
    bool good = n_fields && !isdigit((unsigned char)*at);
    skip_blanks(&at);
    if (accept(&at, "T") || accept(&at, "_") || isdigit((unsigned char)*at))
        good &= accept_clock(&at, &clock_ns, &unit_ns);
    skip_blanks(&at);
    if (!good || !accept_zone(&at, &ahead_ns) || at[strspn(at, BLANKS)])
        return FAIL(STATUS_INPUT, "\"%.100s\" is not a date such as 2003-06-01 or 2003-06-01 12:00:00", text);
    if (!calendar_has_date(calendar, date))
        return FAIL(STATUS_INPUT, "the %s calendar has no date %" PRId64 "-%02d-%02d",
                    calendar_name(calendar), date.year, date.month, date.day);
    *start = (Instant)calendar_day(calendar, date) * DAY_NS + clock_ns - ahead_ns;
    *end = unit_ns ? *start + unit_ns : (Instant)day_after(calendar, date, n_fields) * DAY_NS - ahead_ns;
    return STATUS_OK;
}

Status time_parse_date(const char *text, Calendar calendar, Instant *instant) {
    return time_parse_period(text, calendar, instant, &(Instant){0});
}

// What follows "UNIT since", or NULL.
static const char *epoch_text(const char *units) {
    const char *at = units + strspn(units, BLANKS);
    at += strcspn(at, BLANKS);
    skip_blanks(&at);
    return accept(&at, "since") && isspace((unsigned char)*at) ? at + strspn(at, BLANKS) : NULL;
}

bool time_units_recognised(const char *units) {
    return units && epoch_text(units);
}

static Status parse_unit(const char *word, TimeUnits *time) {
    static const struct {
        const char *names[4]; // each may take an "s"
        int64_t ns;
        bool needs_360_day;
    } UNITS[] = {
        {{"nanosecond", "nanosec", "nsec", "ns"}, 1},
        {{"microsecond", "microsec", "usec", "us"}, 1000},
        {{"millisecond", "millisec", "msec", "ms"}, 1000000},
        {{"second", "sec", "s"}, SECOND_NS},
        {{"minute", "min"}, 60 * SECOND_NS},
        {{"hour", "hr", "h"}, 3600 * SECOND_NS},
        {{"day", "d"}, DAY_NS},
        {{"week"}, 7 * DAY_NS},
        {{"common_year"}, 365 * DAY_NS},
        {{"month", "mon"}, 30 * DAY_NS, true},
        {{"year", "yr"}, 360 * DAY_NS, true},
    };
    const char *end = word + strcspn(word, BLANKS);
    for (int k = 0; k < COUNT_OF(UNITS); k++)
        for (int n = 0; n < COUNT_OF(UNITS[k].names) && UNITS[k].names[n]; n++) {
            const char *at = word;
            if (!accept(&at, UNITS[k].names[n]) || (at != end && !(accept(&at, "s") && at == end)))
                continue;
            time->unit_ns = UNITS[k].ns;
            return UNITS[k].needs_360_day && time->calendar != CALENDAR_360_DAY
                       ? FAIL(STATUS_INPUT, "%ss have no fixed length in the %s calendar", UNITS[k].names[0],
                              calendar_name(time->calendar))
                       : STATUS_OK;
        }
    return FAIL(STATUS_INPUT, "\"%.*s\" is not a unit of time", (int)min64(end - word, 100), word);
}

Status time_units_parse(const char *units, const char *calendar, TimeUnits *time) {
    if (!time_units_recognised(units))
        return FAIL(STATUS_INPUT, "\"%.100s\" does not have the form \"days since 1850-01-01\"",
                    units ? units : "");
    if (!calendar_parse(calendar, &time->calendar))
        return FAIL(STATUS_INPUT, "ppipe does not know the calendar \"%.100s\"", calendar);
    TRY(parse_unit(units + strspn(units, BLANKS), time));
    return time_parse_date(epoch_text(units), time->calendar, &time->epoch);
}

bool time_to_date(const TimeUnits *time, Scalar value, DateTime *when) {
    int64_t day;
    if (!time_to_day(time, value, &day, &when->microsecond))
        return false;
    when->date = calendar_date(time->calendar, day);
    return true;
}

Phrase time_text(const TimeUnits *time, Scalar value) {
    DateTime when;
    if (!time_to_date(time, value, &when))
        return scalar_text(scalar_real(scalar_to_real(value)), TYPE_F64);
    int second = (int)(when.microsecond / 1000000), fraction = (int)(when.microsecond % 1000000);
    return phrase(
        "%04" PRId64 "-%02d-%02d%s%s", when.date.year, when.date.month, when.date.day,
        when.microsecond ? phrase(" %02d:%02d:%02d", second / 3600, second / 60 % 60, second % 60).text : "",
        fraction ? phrase(".%06d", fraction).text : "");
}

// A two's complement integer, lowest limb first, with room for any double times any unit.
typedef struct {
    int count;
    uint64_t limb[24];
} Wide;

// Adds x * 2^shift.
static void wide_add(Wide *wide, int128 x, int shift) {
    uint64_t sign = x < 0 ? UINT64_MAX : 0, below = 0;
    uint128 carry = 0;
    for (int k = shift / 64, n = 0; k < wide->count; k++, n++) {
        uint64_t word = n < 2 ? (uint64_t)((uint128)x >> 64 * n) : sign;
        carry += (uint128)wide->limb[k] + (uint64_t)(((uint128)word << 64 | below) >> (64 - shift % 64));
        wide->limb[k] = (uint64_t)carry;
        carry >>= 64;
        below = word;
    }
}

// wide * 2^exponent / divisor, rounded to nearest. Unless it is 0, wide / divisor must be at least 2^64.
static double wide_quotient(Wide *wide, int exponent, uint64_t divisor) {
    bool is_negative = wide->limb[wide->count - 1] >> 63;
    for (int k = 0; is_negative && k < wide->count; k++)
        wide->limb[k] = ~wide->limb[k];
    wide_add(wide, is_negative, 0);
    uint128 rest = 0, top = 0;
    int k = wide->count;
    while (k > 0 && !(top >> 64)) {
        rest = rest << 64 | wide->limb[--k];
        top = top << 64 | (uint64_t)(rest / divisor);
        rest %= divisor;
    }
    if (!(top >> 64))
        return 0;
    exponent += 64 * k;
    while (k > 0)
        rest |= wide->limb[--k];
    int bits = 128 - __builtin_clzll((uint64_t)(top >> 64));
    int dropped = (int)max64(bits - 53, -1074 - exponent);
    double magnitude = 0;
    if (dropped <= bits) {
        uint128 halves = top >> (dropped - 1);
        bool is_beyond_half = rest || halves << (dropped - 1) != top;
        uint64_t kept = (uint64_t)(halves >> 1);
        magnitude = ldexp((double)(kept + (halves & 1 && (is_beyond_half || kept & 1))), exponent + dropped);
    }
    return is_negative ? -magnitude : magnitude;
}

double time_convert(const TimeUnits *from, const TimeUnits *to, Scalar value) {
    enum { GUARD_BITS = 128, PRODUCT_BITS = 128 };
    int exponent = 0;
    if (value.kind == SCALAR_REAL && !isfinite(value.f))
        return value.f;
    int128 digits =
        value.kind == SCALAR_REAL ? (int64_t)ldexp(frexp(value.f, &exponent), 53) : scalar_to_wide(value);
    exponent -= value.kind == SCALAR_REAL ? 53 : 0;
    int lowest = (int)min64(exponent, 0) - GUARD_BITS;
    Wide sum = {.count = (int)(max64(exponent, 0) - lowest + PRODUCT_BITS) / 64 + 1};
    wide_add(&sum, digits * from->unit_ns, exponent - lowest);
    wide_add(&sum, from->epoch - to->epoch, -lowest);
    return wide_quotient(&sum, lowest, (uint64_t)to->unit_ns);
}

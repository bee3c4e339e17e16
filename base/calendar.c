#include "base/calendar.h"

#include <string.h>

#include "base/text.h"

// A calendar's usual name comes before its others.
static const struct {
    const char *name;
    Calendar calendar;
} NAMES[] = {
    {"standard", CALENDAR_STANDARD}, {"gregorian", CALENDAR_STANDARD},
    {"", CALENDAR_STANDARD},         {"none", CALENDAR_STANDARD},
    {"julian", CALENDAR_JULIAN},     {"proleptic_gregorian", CALENDAR_PROLEPTIC_GREGORIAN},
    {"noleap", CALENDAR_NOLEAP},     {"no_leap", CALENDAR_NOLEAP},
    {"365_day", CALENDAR_NOLEAP},    {"all_leap", CALENDAR_ALL_LEAP},
    {"366_day", CALENDAR_ALL_LEAP},  {"360_day", CALENDAR_360_DAY},
    {"tai", CALENDAR_TAI},
};

bool calendar_parse(const char *name, Calendar *calendar) {
    name = name ? name + strspn(name, " ") : "";
    size_t length = strlen(name);
    while (length && name[length - 1] == ' ') // as Fortran pads it
        length--;
    Phrase word = phrase("%.*s", (int)length, name);
    for (int k = 0; k < COUNT_OF(NAMES); k++)
        if (keyword_equal(word.text, NAMES[k].name)) {
            *calendar = NAMES[k].calendar;
            return true;
        }
    return false;
}

const char *calendar_name(Calendar calendar) {
    int k = 0;
    while (k + 1 < COUNT_OF(NAMES) && NAMES[k].calendar != calendar)
        k++;
    return NAMES[k].name;
}

bool calendar_has_date(Calendar calendar, Date date) {
    if (date.year < -MAX_YEAR || date.year > MAX_YEAR || date.month < 1 || date.month > 12 || date.day < 1 ||
        date.day > 31)
        return false;
    Date back = calendar_date(calendar, calendar_day(calendar, date));
    return back.year == date.year && back.month == date.month && back.day == date.day;
}

// Shows base/cf_time.h to the tests. Each line of input is UNITS, CALENDAR, VALUE and OTHER UNITS, with tabs
// between. The answer is the value's date, its day of the year and the value in the other units; or a
// refusal.
#include <string.h>

#include "base/cf_time.h"

static Status answer(char *line) {
    const char *units = strsep(&line, "\t"), *calendar = strsep(&line, "\t"), *number = strsep(&line, "\t");
    TimeUnits from, to;
    Scalar value;
    DateTime when;
    if (!line || !scalar_parse(number, &value))
        return FAIL(STATUS_CONFIG, "a bad line");
    TRY(time_units_parse(units, calendar, &from));
    TRY(time_units_parse(line, calendar, &to));
    printf("%s\t%d\t%a\n", time_text(&from, value).text,
           time_to_date(&from, value, &when) ? calendar_day_of_year(from.calendar, when.date) : 0,
           time_convert(&from, &to, value));
    return STATUS_OK;
}

int main(void) {
    for (char line[1024]; fgets(line, sizeof line, stdin);)
        if (answer(line) != STATUS_OK)
            printf("refused: %s\n", failure_text());
    return 0;
}

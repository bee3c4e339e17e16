#include "pipeline/config/input_keys.h"

#include <string.h>

#include "base/cf_time.h"
#include "base/slice.h"
#include "pipeline/config/config.h"
#include "stages/expr/syntax.h"

const Option input_options[] = {
    {"file", OPTION_TEXT, "a path, a glob, or a list of them", .required = true, .list_depth = 1},
    {"dataset", OPTION_TEXT, "a path inside the file, a glob, or a list of them", .required = true,
     .list_depth = 2},
    {"join", OPTION_CHOICE, "several files or datasets: along axis 0, or along a new axis 0",
     .choices = "concat|stack", .fallback = "concat"},
    {"field", OPTION_TEXT, "a member of a compound type; a.b for a nested one"},
    {"attribute", OPTION_TEXT, "read this attribute of `dataset`, from the first file or from each match"},
    {"select", OPTION_MAP, "ranges of coordinates, such as {time: [2003-06, 2003-08], lat: [35, null]}"},
    {"slice", OPTION_TEXT, "NumPy basic indexing, such as \"100:200, :, 3\""},
    {"dims", OPTION_TEXT, "a name for each axis, after joining and slicing", .list_depth = 1},
    {"missing", OPTION_NUMBER, "stored values that mean \"no data\"", .list_depth = 1},
    {"raw", OPTION_BOOLEAN, "ignore netCDF fill values, packing and units", .fallback = "false"},
    {"skip-absent", OPTION_BOOLEAN, "let files that lack the dataset count as empty", .fallback = "false"},
    {0},
};

// An array in the memory of a program that uses the library, which sets `array` to describe it.
static const Option array_options[] = {
    {"array", OPTION_TEXT},
    {"select", OPTION_MAP},
    {"slice", OPTION_TEXT},
    {"dims", OPTION_TEXT, .list_depth = 1},
    {"missing", OPTION_NUMBER, .list_depth = 1},
    {0},
};

static Status check_dims(const Value *dims, const char *owner) {
    for (int a = 0; a < value_count(dims); a++) {
        const Value *name = value_item(dims, a);
        if (!is_valid_name(name->text) || strcmp(name->text, "null") == 0)
            return FAIL_AT(
                STATUS_CONFIG, name->at,
                "%s\"%.200s\" cannot name an axis: use letters, digits and _, as in dims: [frame, y, x]",
                owner, name->text);
        if (a == MAX_RANK)
            return FAIL_AT(STATUS_CONFIG, name->at, "%san array may have at most %d axes", owner, MAX_RANK);
        for (int b = 0; b < a; b++)
            if (strcmp(name->text, value_item(dims, b)->text) == 0)
                return FAIL_AT(STATUS_CONFIG, name->at, "%s\"dims\" has \"%s\" twice", owner, name->text);
    }
    return STATUS_OK;
}

static Status check_dataset(const Value *dataset, const char *owner) {
    for (int k = 1; k < value_count(dataset); k++)
        if (value_item(dataset, k)->kind != value_item(dataset, 0)->kind)
            return FAIL_AT(STATUS_CONFIG, value_item(dataset, k)->at,
                           "%s\"dataset\" is a list of paths, or has one such list for each file", owner);
    return STATUS_OK;
}

// Which of the two it is, the coordinate decides.
static bool is_number_or_date(const char *text) {
    Scalar number;
    Instant instant;
    return scalar_parse(text, &number) ? !scalar_is_missing(number)
                                       : time_parse_date(text, CALENDAR_360_DAY, &instant) == STATUS_OK ||
                                             time_parse_date(text, CALENDAR_ALL_LEAP, &instant) == STATUS_OK;
}

// One value stands for both ends.
static Status check_range(Arena *arena, const char *owner, Entry *entry) {
    const Value *given = entry->value;
    Value *range = value_new(arena, VALUE_LIST, given->at, NULL);
    for (int side = 0; side < 2; side++) {
        const Value *end = value_count(given) == 2 ? value_item(given, side) : given;
        if (end->kind == VALUE_LIST || end->kind == VALUE_MAP || given->kind == VALUE_EMPTY)
            return FAIL_AT(STATUS_CONFIG, end->at,
                           "%sselect %.200s: write [low, high], with null for an open end", owner,
                           entry->key->text);
        bool is_open = !*end->text || strcmp(end->text, "~") == 0 || keyword_equal(end->text, "null");
        if (!is_open && !is_number_or_date(end->text))
            return FAIL_AT(STATUS_CONFIG, end->at,
                           "%sselect %.200s: an end is a number, a date such as 2003-06-01T12:00, or null, "
                           "not \"%.200s\"",
                           owner, entry->key->text, end->text);
        value_add(arena, range, NULL, is_open ? value_new(arena, VALUE_TEXT, end->at, "null") : end);
    }
    entry->value = range;
    return STATUS_OK;
}

static Status check_select(Arena *arena, const char *owner, Entry *select) {
    Value *ranges;
    TRY(value_unique(arena, select->value, false, &ranges));
    EACH (range, ranges->entries)
        TRY(check_range(arena, owner, range));
    select->value = ranges;
    return STATUS_OK;
}

Status input_keys_check(Arena *arena, Entry *input) {
    const char *owner = arena_format(arena, "input \"%s\": ", input->key->text);
    Value *checked;
    bool is_in_memory = input->value->kind == VALUE_MAP && value_get(input->value, "array");
    if (is_in_memory && value_get(input->value, "file"))
        return FAIL_AT(STATUS_CONFIG, input->key->at, "%sit cannot be both a file and an array in memory",
                       owner);
    TRY(options_check(arena, input->value, is_in_memory ? array_options : input_options, owner, &checked));
    input->value = checked;
    const Value *missing = value_get(checked, "missing"), *slice = value_get(checked, "slice");
    if (value_count(missing) > MAX_MARKERS / 2)
        return FAIL_AT(STATUS_CONFIG, missing->at,
                       "%s\"missing\" takes at most %d values; for more, use `where`", owner,
                       MAX_MARKERS / 2);
    Slice parsed;
    if (slice && slice_parse(slice->text, &parsed) != STATUS_OK)
        return FAIL_AT(STATUS_CONFIG, slice->at, "%s%s", owner, failure_text());
    EACH (entry, checked->entries)
        if (strcmp(entry->key->text, "select") == 0)
            TRY(check_select(arena, owner, entry));
    TRY(check_dataset(value_get(checked, "dataset"), owner));
    return check_dims(value_get(checked, "dims"), owner);
}

#include <string.h>

#include "pipeline/cli/commands.h"
#include "pipeline/cli/compare.h"

enum { LONGEST_SHOWN = 200 };

typedef struct {
    Arena *arena;
    const DiffRules *rules;
    int count;
} ConfigDiff;

// In YAML's flow style, without its quotes.
static void append_value(Text *text, const Value *value) {
    bool is_map = value->kind == VALUE_MAP;
    if (!is_map && value->kind != VALUE_LIST) {
        text_format(text, "%s", value->kind == VALUE_TEXT ? value->text : "null");
        return;
    }
    text_format(text, "%s", is_map ? "{" : "[");
    EACH (entry, value->entries) {
        text_format(text, "%s%s%s", entry == value->entries.items ? "" : ", ", is_map ? entry->key->text : "",
                    is_map ? ": " : "");
        append_value(text, entry->value);
    }
    text_format(text, "%s", is_map ? "}" : "]");
}

static const char *value_text(Arena *arena, const Value *value) {
    Text text = {0};
    if (value)
        append_value(&text, value);
    const char *copy = arena_format(arena, "%s", value ? text_string(&text) : "absent");
    text_free(&text);
    return copy;
}

static void print_change(ConfigDiff *diff, const char *path, const char *a, const char *b) {
    if (!diff->count++)
        printf("the configs differ:\n");
    print_safely(stdout, "    %s is %s in %s, and %s in %s\n", path, a, diff->rules->names[0], b,
                 diff->rules->names[1]);
}

static const Value *item_or_null(const Value *list, int index) {
    return index < list->entries.count ? list->entries.items[index].value : NULL;
}

// Of long lists, such as a glob's matches, only the lengths and the first difference are shown.
static void compare_values(ConfigDiff *diff, const char *path, const Value *a, const Value *b) {
    Arena *arena = diff->arena;
    ValueKind kind = a && b && a->kind == b->kind ? a->kind : VALUE_EMPTY;
    if (kind == VALUE_MAP) {
        EACH (entry, a->entries)
            compare_values(diff, arena_format(arena, "%s.%s", path, entry->key->text), entry->value,
                           stored_config_get(b, entry->key->text));
        EACH (entry, b->entries)
            if (!stored_config_get(a, entry->key->text))
                compare_values(diff, arena_format(arena, "%s.%s", path, entry->key->text), NULL,
                               entry->value);
        return;
    }
    const char *one = value_text(arena, a), *other = value_text(arena, b);
    if (strcmp(one, other) == 0)
        return;
    if (kind != VALUE_LIST || (strlen(one) <= LONGEST_SHOWN && strlen(other) <= LONGEST_SHOWN)) {
        print_change(diff, path, one, other);
        return;
    }
    if (a->entries.count != b->entries.count)
        print_change(diff, path, phrase("a list of %d", a->entries.count).text,
                     phrase("a list of %d", b->entries.count).text);
    for (int k = 0, before = diff->count; diff->count == before && (item_or_null(a, k) || item_or_null(b, k));
         k++)
        compare_values(diff, arena_format(arena, "%s[%d]", path, k), item_or_null(a, k), item_or_null(b, k));
}

// `output` and `run` cannot change the results.
static void compare_configs(Arena *arena, const DiffRules *rules, hid_t a, hid_t b, bool results_differ) {
    const Value *one = stored_config(arena, a), *other = stored_config(arena, b);
    ConfigDiff diff = {arena, rules};
    if (!one || !other) {
        print_safely(stdout, "%s has no config to compare\n", rules->names[one != NULL]);
        return;
    }
    compare_values(&diff, "inputs", stored_config_get(one, "inputs"), stored_config_get(other, "inputs"));
    compare_values(&diff, "stages", stored_config_get(one, "stages"), stored_config_get(other, "stages"));
    if (!diff.count && results_differ)
        printf("the configs have the same inputs and stages; `ppipe verify` names input files that have "
               "changed\n");
}

static Status parse_tolerance(const char *option, const char *text, double *tolerance) {
    Scalar number = scalar_int(0);
    bool is_number = !text || scalar_parse(text, &number);
    *tolerance = scalar_to_real(number);
    return is_number && *tolerance >= 0 && isfinite(*tolerance)
               ? STATUS_OK
               : FAIL(STATUS_CONFIG, "%s takes a number from 0 up, not \"%s\"", option, text);
}

static Status diff(const Arguments *arguments) {
    if (arguments->operands.count != 2)
        return FAIL(STATUS_CONFIG, "ppipe diff takes two result files, and got %d",
                    arguments->operands.count);
    DiffRules rules = {{arguments->operands.items[0], arguments->operands.items[1]},
                       arguments->rtol || arguments->atol,
                       .report = arguments->is_quiet ? NULL : stdout};
    TRY(parse_tolerance("--rtol", arguments->rtol, &rules.rtol));
    TRY(parse_tolerance("--atol", arguments->atol, &rules.atol));
    SCOPED hid_t a = H5I_INVALID_HID;
    SCOPED hid_t b = H5I_INVALID_HID;
    TRY(stored_open(rules.names[0], &a));
    TRY(stored_open(rules.names[1], &b));
    int64_t count;
    TRY(compare_all(arguments->arena, a, b, &rules, &count));
    if (rules.report && !count)
        printf("the results are the same, %s\n",
               rules.has_tolerance ? "within the tolerance" : "bit for bit");
    if (rules.report)
        compare_configs(arguments->arena, &rules, a, b, count);
    return count ? FAIL(STATUS_DIFFERENT, "the results of %s and %s differ, in %s place%s", rules.names[0],
                        rules.names[1], count_text(count).text, count == 1 ? "" : "s")
                 : STATUS_OK;
}

const Command command_diff = {
    "diff",
    "A B",
    "two result files",
    "compare two results",
    "Compares the /results of two files: types, shapes, coordinates, units, counts and bits. With a "
    "tolerance,\n"
    "elements agree if abs(a - b) <= atol + rtol * abs(b). Says where and by how much they differ (exit 1), "
    "and\n"
    "how the configs differ.",
    TAKES_TOLERANCE,
    diff,
    .takes_many = true,
};

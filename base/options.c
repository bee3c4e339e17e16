#include "base/options.h"

#include <string.h>

typedef struct {
    Arena *arena;
    const char *owner;
    const Option *option;
} Checker;

static Status wrong_value(const Checker *checker, const Value *value, const char *wanted, const char *hint) {
    Scalar ignored;
    char *dotted = arena_format(checker->arena, "%s", value->text), *comma = strchr(dotted, ',');
    if (comma)
        *comma = '.';
    if (comma && scalar_parse(dotted, &ignored))
        hint = "; write a decimal point, and no thousands commas";
    if (strstr(value->text, "\xE2\x80\x9C") || strstr(value->text, "\xE2\x80\x98"))
        hint = "; replace the curly quotes with straight ones";
    return FAIL_AT(STATUS_CONFIG, value->at, "%s\"%s\" must be %s, not \"%.200s\"%s", checker->owner,
                   checker->option->name, wanted, value->text, hint);
}

static char *trimmed(Arena *arena, const char *text) {
    text += strspn(text, " \t\n");
    size_t length = strlen(text);
    while (length && strchr(" \t\n", text[length - 1]))
        length--;
    return arena_text(arena, text, length);
}

static Status check_choice(const Checker *checker, const char *choices, Value *value) {
    Suggestion nearest = {.word = trimmed(checker->arena, value->text)};
    const char *all = "";
    for (int index = 0; *choices; index++) {
        size_t length = strcspn(choices, "|");
        const char *choice = arena_text(checker->arena, choices, length);
        if (keyword_equal(choice, nearest.word)) {
            value->text = choice;
            value->number = scalar_int(index);
            return STATUS_OK;
        }
        suggestion_offer(&nearest, choice);
        choices += length + (choices[length] == '|');
        all = arena_format(checker->arena, "%s%s%s", all, !index ? "" : *choices ? ", " : " or ", choice);
    }
    return wrong_value(checker, value, all, suggestion_hint(&nearest).text);
}

static Status check_boolean(const Checker *checker, Value *value) {
    TRY(check_choice(checker, "true|false|yes|no|on|off", value));
    value->number.i = value->number.i % 2 == 0;
    value->text = value->number.i ? "true" : "false";
    return STATUS_OK;
}

static Status check_integer(const Checker *checker, Value *value) {
    Scalar exact, whole;
    const char *word = checker->option->choices;
    if (word && keyword_equal(word, trimmed(checker->arena, value->text)))
        return check_choice(checker, word, value);
    if (!scalar_parse(value->text, &exact) || !type_floor(TYPE_I64, exact, false, &whole) ||
        scalar_compare(exact, whole) != ORDER_EQUAL)
        return wrong_value(checker, value,
                           word ? phrase("a whole number or %s", word).text : "a whole number", "");
    value->number = whole;
    return STATUS_OK;
}

// Splits "4 GiB" into 4 and "GiB".
static bool split_quantity(const Checker *checker, const Value *value, double *amount, const char **unit) {
    const char *text = trimmed(checker->arena, value->text);
    Scalar number = scalar_int(0);
    size_t length = scalar_scan(text, &number);
    *amount = scalar_to_real(number);
    *unit = text + length + strspn(text + length, " ");
    return length && *amount > 0 && isfinite(*amount);
}

static Status check_size(const Checker *checker, Value *value) {
    static const char prefixes[] = "kmgtp";
    double amount;
    const char *unit;
    bool good = split_quantity(checker, value, &amount, &unit);
    const char *prefix = *unit ? strchr(prefixes, keyword_fold(*unit)) : NULL;
    if (prefix) {
        amount = ldexp(amount, 10 * (int)(prefix - prefixes + 1));
        unit += 1 + (keyword_fold(unit[1]) == 'i');
    }
    if (!good || amount < 1 || amount >= 0x1p62 || (*unit && !keyword_equal(unit, "b")))
        return wrong_value(checker, value, "a size such as 512M or 4GiB", "");
    value->number = scalar_int((int64_t)amount);
    return STATUS_OK;
}

static Status check_duration(const Checker *checker, Value *value) {
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"", 1}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}, {"d", 86400}};
    double amount;
    const char *unit;
    bool good = split_quantity(checker, value, &amount, &unit);
    value->number = scalar_real(0);
    for (int i = 0; good && i < COUNT_OF(units); i++)
        if (keyword_equal(unit, units[i].name))
            value->number.f = amount * units[i].seconds;
    if (value->number.f > 0 || keyword_equal(trimmed(checker->arena, value->text), "off"))
        return STATUS_OK;
    return wrong_value(checker, value, "a time such as 0.5s, 10m or 2h, or off", "");
}

const char *option_axis_name(const Value *value) {
    return strchr("+-.0123456789", value->text[strspn(value->text, " \t\n")]) ? NULL : value->text;
}

static Status check_text(const Checker *checker, Value *value) {
    switch (checker->option->kind) {
    case OPTION_INTEGER: return check_integer(checker, value);
    case OPTION_AXIS_ID: return option_axis_name(value) ? STATUS_OK : check_integer(checker, value);
    case OPTION_NUMBER:
        return scalar_parse(value->text, &value->number) ? STATUS_OK
                                                         : wrong_value(checker, value, "a number", "");
    case OPTION_BOOLEAN: return check_boolean(checker, value);
    case OPTION_CHOICE: return check_choice(checker, checker->option->choices, value);
    case OPTION_SIZE: return check_size(checker, value);
    case OPTION_DURATION: return check_duration(checker, value);
    default: return STATUS_OK;
    }
}

static Status check_value(const Checker *checker, const Value *given, int depth, const Value **checked) {
    const Option *option = checker->option;
    Value *value = arena_copy(checker->arena, given, sizeof *given);
    *checked = value;
    if (option->kind == OPTION_MAP) {
        value->kind = given->kind == VALUE_EMPTY ? VALUE_MAP : given->kind;
        if (value->kind == VALUE_MAP)
            return STATUS_OK;
        return FAIL_AT(STATUS_CONFIG, given->at, "%s\"%s\" must be a mapping (name: value)", checker->owner,
                       option->name);
    }
    if (given->kind == VALUE_TEXT && *given->text)
        return check_text(checker, value);
    if (given->kind == VALUE_MAP && option->keys) {
        TRY(options_check(checker->arena, given, option->keys, checker->owner, &value));
        *checked = value;
        return STATUS_OK;
    }
    if (given->kind == VALUE_MAP)
        return FAIL_AT(STATUS_CONFIG, given->at,
                       "%s\"%s\" cannot be a mapping; put text that has a \":\" or \"{\" in quotes",
                       checker->owner, option->name);
    if (given->entries.count == 0)
        return FAIL_AT(STATUS_CONFIG, given->at, "%s\"%s\" has no value", checker->owner, option->name);
    if (depth == option->list_depth)
        return FAIL_AT(STATUS_CONFIG, given->at, "%s\"%s\" takes %s", checker->owner, option->name,
                       depth ? "no list nested this deep"
                             : "one value, not a list; put text that starts with \"[\" in quotes");
    value->entries.items = NEW_ARRAY(checker->arena, Entry, given->entries.count);
    value->entries.capacity = given->entries.count;
    for (int i = 0; i < given->entries.count; i++)
        TRY(check_value(checker, value_item(given, i), depth + 1, &value->entries.items[i].value));
    return STATUS_OK;
}

// The option whose own mapping takes this key, if any.
static const Option *holder_of(const Option *table, const char *key) {
    for (; table->name; table++)
        for (const Option *inner = table->keys; inner && inner->name; inner++)
            if (keyword_equal(inner->name, key))
                return table;
    return NULL;
}

static Status unknown_key(const Checker *checker, const Option *table, const Entry *entry) {
    const char *key = entry->key->text, *all = "";
    Suggestion nearest = {.word = key};
    for (const Option *option = table; option->name; option++) {
        suggestion_offer(&nearest, option->name);
        all = arena_format(checker->arena, "%s%s%s", all, *all ? ", " : "", option->name);
    }
    Phrase hint = nearest.best ? suggestion_hint(&nearest) : phrase("; the keys are %s", all);
    const Option *holder = holder_of(table, key);
    if (holder && !nearest.best && !keyword_equal(holder->keys->name, key))
        hint = phrase("; it goes inside \"%s\", as in %s: {%s: ..., %s: ...}", holder->name, holder->name,
                      holder->keys->name, key);
    if (entry->value->kind == VALUE_EMPTY && strchr(key, ':') && strchr(key, ':') != key &&
        !strchr("0123456789-", *key))
        hint = phrase("; a \":\" needs a space after it");
    else if (entry->value->kind == VALUE_EMPTY && !nearest.best)
        hint = phrase(
            "; inside { } a comma ends the value, so put a value such as \"minimum(a, b)\" in quotes, and "
            "write a decimal point, not a comma");
    return FAIL_AT(STATUS_CONFIG, entry->key->at, "%sunknown key \"%.200s\"%s", checker->owner, key,
                   hint.text);
}

Status options_check(Arena *arena, const Value *map, const Option *table, const char *owner,
                     Value **checked) {
    Checker checker = {arena, owner, NULL};
    Value *given;
    if (map->kind != VALUE_MAP)
        return FAIL_AT(STATUS_CONFIG, map->at, "%sexpected a mapping of keys, such as \"%s: ...\"", owner,
                       table->name);
    EACH (entry, map->entries) {
        const Option *option = table;
        while (option->name && !keyword_equal(option->name, entry->key->text))
            option++;
        if (!option->name)
            return unknown_key(&checker, table, entry);
    }
    TRY(value_unique(arena, map, true, &given));
    *checked = value_new(arena, VALUE_MAP, map->at, NULL);
    for (const Option *option = table; option->name; option++) {
        const Value *value = value_get(given, option->name);
        bool excluded = option->excludes && value_get(given, option->excludes);
        if (value && excluded)
            return FAIL_AT(STATUS_CONFIG, value->at, "%sgive \"%s\" or \"%s\", not both", owner, option->name,
                           option->excludes);
        if (!value && option->required)
            return FAIL_AT(STATUS_CONFIG, map->at, "%sthe key \"%s\" is missing (%s)", owner, option->name,
                           option->help);
        if (!value && option->fallback && !excluded)
            value = value_new(arena, VALUE_TEXT, map->at, option->fallback);
        if (!value)
            continue;
        checker.option = option;
        TRY(check_value(&checker, value, 0, &value));
        value_add(arena, *checked, option->name, value);
    }
    return STATUS_OK;
}

bool option_is_set(const Value *map, const char *key) {
    const Value *value = value_get(map, key);
    return value && value->number.i;
}

bool option_has(const Value *map, const char *key, const char *choice) {
    const Value *value = value_get(map, key);
    for (int i = 0; i < value_count(value); i++)
        if (strcmp(value_item(value, i)->text, choice) == 0)
            return true;
    return false;
}

void options_print_help(FILE *stream, const Option *table) {
    for (const Option *option = table; option->name; option++) {
        fprintf(stream, "  %-12s %s", option->name, option->help);
        if (option->choices)
            fprintf(stream, " [%s]", option->choices);
        if (option->fallback)
            fprintf(stream, " (default: %s)", option->fallback);
        fputs(option->required ? " (required)\n" : "\n", stream);
    }
}

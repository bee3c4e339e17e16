// Tables of keys. One table drives the checking, the messages, the defaults and the help.
#pragma once

#include "base/value.h"

typedef enum {
    OPTION_TEXT,
    OPTION_EXPRESSION,
    OPTION_INTEGER,
    OPTION_AXIS_ID, // an integer or a name
    OPTION_NUMBER,
    OPTION_BOOLEAN,
    OPTION_CHOICE,
    OPTION_SIZE,     // bytes: 512M, 4GiB
    OPTION_DURATION, // seconds: 0.5s, 10m, 2h; `off` is 0
    OPTION_MAP,      // checked by the table's owner
} OptionKind;

// A table ends with an option that has no name.
typedef struct Option {
    const char *name;
    OptionKind kind;
    const char *help;
    bool required;
    int list_depth;            // how deep lists of such values may nest
    const char *choices;       // "linear|log"; or the one word that may stand for an integer
    const char *fallback;      // the default
    const char *excludes;      // a key that it cannot stand beside, and which also cancels its default
    const struct Option *keys; // of a mapping that may stand for a single value
} Option;

// Checks `map` against a table and returns it in canonical form: keys and choices spelled as in
// the table, numbers parsed, defaults added. `owner` starts each message: `stage "peak": `.
MUST_USE Status options_check(Arena *arena, const Value *map, const Option *table, const char *owner,
                              Value **checked);

// For checked maps.
bool option_is_set(const Value *map, const char *key); // a boolean
bool option_has(const Value *map, const char *key, const char *choice);
// The name that an OPTION_AXIS_ID gives, or NULL if it is a number.
const char *option_axis_name(const Value *value);

void options_print_help(FILE *stream, const Option *table);

// A config as a tree of text, free of the YAML parser. What a value means is decided by its key:
// see base/options.h.
#pragma once

#include "base/arena.h"
#include "base/scalar.h"
#include "base/status.h"

typedef struct {
    const char *origin; // a file's name, or a command-line option
    int line, column;   // from 1; 0 on the command line
} Location;

typedef enum { VALUE_EMPTY, VALUE_TEXT, VALUE_LIST, VALUE_MAP } ValueKind;

typedef struct Value Value;
typedef struct {
    const Value *key; // NULL in a list
    const Value *value;
    bool inherited; // came through a << merge, so the map's own keys override it
} Entry;

struct Value {
    ValueKind kind;
    Location at;
    const char *text;
    bool quoted;      // its text starts one column after `at`
    bool is_verbatim; // ${VAR} in it is not a variable
    Scalar number;    // set by options_check for numbers, sizes, durations and booleans, and for choices (the
                      // index)
    VECTOR(Entry) entries;
};

Value *value_new(Arena *arena, ValueKind kind, Location at, const char *text);
void value_add(Arena *arena, Value *map, const char *key, const Value *value);

// The value of a keyword in a map, or NULL.
const Value *value_get(const Value *map, const char *key);

// A single value reads as a list of one, and NULL as a list of none.
int value_count(const Value *value);
const Value *value_item(const Value *value, int index);

// Drops overridden merged entries, and refuses duplicate keys. `keywords` compares as keyword_equal.
MUST_USE Status value_unique(Arena *arena, const Value *map, bool keywords, Value **unique);

// "job.yaml:7:21"
const char *location_text(Location at, char *text, size_t size_bytes);

// Sets the failure message to "job.yaml:7:21: " and the rest. The arguments may include failure_text().
PRINTF_LIKE(2) void failure_set_at(Location at, const char *format, ...);
#define FAIL_AT(status, at, ...) (failure_set_at(at, __VA_ARGS__), (status))

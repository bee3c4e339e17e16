#include "base/value.h"

#include <stdarg.h>
#include <string.h>

#include "base/table.h"

Value *value_new(Arena *arena, ValueKind kind, Location at, const char *text) {
    Value *value = NEW(arena, Value);
    *value = (Value){.kind = kind, .at = at, .text = text ? text : ""};
    return value;
}

void value_add(Arena *arena, Value *map, const char *key, const Value *value) {
    Entry entry = {.key = key ? value_new(arena, VALUE_TEXT, value->at, key) : NULL, .value = value};
    PUSH(arena, map->entries, entry);
}

const Value *value_get(const Value *map, const char *key) {
    const Value *inherited = NULL;
    if (!map || map->kind != VALUE_MAP)
        return NULL;
    EACH (entry, map->entries) {
        if (!keyword_equal(entry->key->text, key))
            continue;
        if (!entry->inherited)
            return entry->value;
        inherited = inherited ? inherited : entry->value;
    }
    return inherited;
}

int value_count(const Value *value) {
    return !value ? 0 : value->kind == VALUE_LIST ? value->entries.count : 1;
}

const Value *value_item(const Value *value, int index) {
    return value->kind == VALUE_LIST ? value->entries.items[index].value : value;
}

Status value_unique(Arena *arena, const Value *map, bool keywords, Value **unique) {
    Table seen = {0};
    *unique = value_new(arena, VALUE_MAP, map->at, NULL);
    EACH (entry, map->entries) {
        size_t length = strlen(entry->key->text);
        char *key = arena_text(arena, entry->key->text, length);
        for (size_t i = 0; keywords && i < length; i++)
            key[i] = keyword_fold(key[i]);
        int *position = table_get(&seen, key, length);
        if (!position) {
            table_put(arena, &seen, key, length, arena_copy(arena, &(*unique)->entries.count, sizeof(int)));
            PUSH(arena, (*unique)->entries, *entry);
        } else if (!entry->inherited) {
            assert((*unique)->entries.items);
            Entry *earlier = &(*unique)->entries.items[*position];
            if (!earlier->inherited)
                return FAIL_AT(STATUS_CONFIG, entry->key->at, "duplicate key \"%s\"; it is also on line %d",
                               entry->key->text, earlier->key->at.line);
            *earlier = *entry;
        }
    }
    return STATUS_OK;
}

const char *location_text(Location at, char *text, size_t size_bytes) {
    if (at.line)
        snprintf(text, size_bytes, "%s:%d:%d", at.origin, at.line, at.column);
    else
        snprintf(text, size_bytes, "%s", at.origin);
    return text;
}

void failure_set_at(Location at, const char *format, ...) {
    char text[FAILURE_TEXT_BYTES], place[FAILURE_TEXT_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    failure_set("%s: %s", location_text(at, place, sizeof place), text);
}

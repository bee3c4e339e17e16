#include "pipeline/config/edit.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/config/yaml_tree.h"

static Value *editable(Arena *arena, const Value *value) {
    Value *copy = arena_copy(arena, value, sizeof *value);
    copy->entries.items =
        arena_copy(arena, value->entries.items, (size_t)value->entries.count * sizeof(Entry));
    copy->entries.capacity = copy->entries.count;
    return copy;
}

// The entry that `word` means: a name, a keyword, or a position in a list. A map gets a new one.
static Entry *entry_for(Arena *arena, Value *parent, const char *word, bool is_name, Location at) {
    Scalar position;
    if (parent->kind == VALUE_LIST)
        return scalar_parse(word, &position) && position.kind == SCALAR_INT &&
                       position.u < (uint64_t)parent->entries.count
                   ? &parent->entries.items[position.i]
                   : NULL;
    Entry *found = NULL;
    EACH (entry, parent->entries)
        if ((is_name ? strcmp(entry->key->text, word) == 0 : keyword_equal(entry->key->text, word)) &&
            (!found || (found->inherited && !entry->inherited)))
            found = entry;
    if (found)
        return found;
    value_add(arena, parent, word, value_new(arena, VALUE_EMPTY, at, NULL));
    return &parent->entries.items[parent->entries.count - 1];
}

// A shell may pass names that are not UTF-8, which YAML cannot hold.
static const char *with_bytes_escaped(Arena *arena, const char *raw) {
    Text text = {0};
    for (int length; *raw; raw += length ? length : 1) {
        length = utf8_length(raw);
        if (length)
            text_append(&text, raw, (size_t)length);
        else
            yaml_escape_variables(&text, (char[]){*raw, '\0'});
    }
    const char *escaped = arena_text(arena, text_string(&text), text.length);
    text_free(&text);
    return escaped;
}

Status edit_override(Arena *arena, const Override *override, const Value **root) {
    Location at = {override->origin, 0, 0};
    bool is_name = false;
    const char *path = override->path;
    for (int depth = 0;; depth++) {
        const char *word = arena_text(arena, path, strcspn(path, "."));
        Value *parent = editable(arena, *root);
        parent->kind = parent->kind == VALUE_EMPTY ? VALUE_MAP : parent->kind;
        Entry *entry = *word && parent->kind != VALUE_TEXT && depth < MAX_CONFIG_DEPTH
                           ? entry_for(arena, parent, word, is_name, at)
                           : NULL;
        if (!entry)
            return FAIL_AT(STATUS_CONFIG, at, "the config has no place \"%.*s\"",
                           (int)(path - override->path + (ptrdiff_t)strlen(word)), override->path);
        *root = parent;
        root = &entry->value;
        is_name = depth == 0 && (keyword_equal(word, "inputs") || keyword_equal(word, "stages"));
        path += strlen(word);
        if (!*path++)
            break;
    }
    if (override->is_yaml)
        return yaml_load(arena, override->origin, with_bytes_escaped(arena, override->text), true, root);
    Value *value = value_new(arena, VALUE_TEXT, at, override->text);
    value->is_verbatim = true;
    *root = value;
    return STATUS_OK;
}

// As in ${0xE9}. Only bytes from 0x80 on need it.
static bool names_a_byte(const char *name) {
    return strlen(name) == 4 && strncmp(name, "0x", 2) == 0 && strchr("89ABCDEFabcdef", name[2]) &&
           isxdigit((unsigned char)name[3]);
}

// Reads the ${...} at *at, and moves past it.
static Status expand_one(Arena *arena, const Value *value, const char **at, Text *text) {
    static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";
    const char *name = arena_text(arena, *at + 2, strspn(*at + 2, letters));
    const char *after = *at + 2 + strlen(name), *end = strchr(after, '}'), *found = getenv(name);
    bool has_default = strncmp(after, ":-", 2) == 0;
    if (!*name || !end || (end != after && !has_default))
        return FAIL_AT(STATUS_CONFIG, value->at,
                       "expected ${VAR} or ${VAR:-default} in \"%.200s\"; write $$ for a plain $",
                       value->text);
    if (names_a_byte(name))
        text_append(text, &(char){(char)strtol(name, NULL, 16)}, 1);
    else if (has_default && (!found || !*found))
        text_append(text, after + 2, (size_t)(end - after - 2));
    else if (found)
        text_append(text, found, strlen(found));
    else
        return FAIL_AT(STATUS_CONFIG, value->at,
                       "the environment variable %s is not set; set it, or write ${%s:-default}", name, name);
    *at = end + 1;
    return text->length <= MAX_CONFIG_BYTES
               ? STATUS_OK
               : FAIL_AT(STATUS_CONFIG, value->at, "the value grows beyond 16 MiB");
}

static Status expand_text(Arena *arena, Value *value) {
    Text text = {0};
    Status status = STATUS_OK;
    for (const char *at = value->text; *at && status == STATUS_OK;) {
        if (at[0] == '$' && at[1] == '{') {
            status = expand_one(arena, value, &at, &text);
        } else {
            text_append(&text, at, 1);
            at += at[0] == '$' && at[1] == '$' ? 2 : 1;
        }
    }
    value->text = arena_text(arena, text_string(&text), text.length);
    text_free(&text);
    return status;
}

Status edit_expand_variables(Arena *arena, const Value **root) {
    if ((*root)->is_verbatim || (!(*root)->entries.count && !strchr((*root)->text, '$')))
        return STATUS_OK;
    Value *value = editable(arena, *root);
    *root = value;
    EACH (entry, value->entries)
        TRY(edit_expand_variables(arena, &entry->value));
    return expand_text(arena, value);
}

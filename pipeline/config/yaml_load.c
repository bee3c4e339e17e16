#include <string.h>
#include <yaml.h>

#include "base/table.h"
#include "pipeline/config/yaml_tree.h"

typedef struct {
    const Value *value;
    int64_t nodes, text_bytes; // with aliases expanded
    int depth;
} Tree;

typedef struct {
    Arena *arena;
    const char *origin, *text;
    bool on_command_line;
    yaml_parser_t parser;
    yaml_event_t event;
    Table anchors;
    int64_t nodes, text_bytes;
} Loader;

static Location location_of(const Loader *loader, yaml_mark_t mark) {
    return loader->on_command_line ? (Location){loader->origin, 0, 0}
                                   : (Location){loader->origin, (int)mark.line + 1, (int)mark.column + 1};
}

static const char *line_at(const Loader *loader, size_t number) {
    const char *line = loader->text;
    for (; number && line[strcspn(line, "\r\n")]; number--) {
        line += strcspn(line, "\r\n");
        line += 1 + (line[0] == '\r' && line[1] == '\n');
    }
    return arena_text(loader->arena, line, strcspn(line, "\r\n"));
}

static bool has_subscript(const char *line) {
    for (const char *at = strchr(line, '['); at; at = strchr(at + 1, '['))
        if (at > line && !strchr(" ,[{:-", at[-1]))
            return true;
    return false;
}

// YAML's own messages say what it expected. These say what the user probably did.
static const char *hint_for(const char *line, size_t column) {
    size_t length = strlen(line);
    if (memchr(line, '\t', strspn(line, " \t")) || (column < length && line[column] == '\t'))
        return "; YAML does not allow a tab here, so indent with spaces";
    if (strstr(line, "\xC2\xA0"))
        return "; replace the no-break space with a plain one";
    if (strncmp(line, "```", 3) == 0)
        return "; remove the ``` lines, which are Markdown";
    if (strstr(line, "${"))
        return "; inside [ ] or { }, put a value with ${VAR} in quotes";
    if (strstr(line, " *") && !strstr(line, " * ") && !strstr(line, "<<"))
        return "; put a glob that starts with * in quotes";
    if (*line == '*' || strstr(line, "[*"))
        return "; put a glob that starts with * in quotes";
    if (has_subscript(line))
        return "; inside [ ] or { }, put an expression with a subscript in quotes, as in \"p[:, 0]\"";
    if (strstr(line, "\xE2\x80\x9C") || strstr(line, "\xE2\x80\x98"))
        return "; replace the curly quotes with straight ones";
    if (strstr(line, "slice") || (strchr(line, ':') != strrchr(line, ':') && !strchr(line, '{')))
        return "; put a value that has a \":\" in quotes, as in \"1:\"";
    if (strstr(line, ": !") || strstr(line, ": >") || strstr(line, ": %"))
        return "; put a value that starts with a symbol in quotes (and write `not` for !)";
    return "";
}

static Status syntax_error(const Loader *loader) {
    const yaml_parser_t *parser = &loader->parser;
    yaml_mark_t mark = parser->problem_mark;
    if (parser->error == YAML_READER_ERROR) {
        mark = (yaml_mark_t){0};
        for (size_t i = 0; i < parser->problem_offset && loader->text[i]; i++) {
            mark.line += loader->text[i] == '\n';
            mark.column = loader->text[i] == '\n' ? 0 : mark.column + 1;
        }
        return FAIL_AT(STATUS_CONFIG, location_of(loader, mark), "%s; save the config as UTF-8 text",
                       parser->problem);
    }
    const char *hint = hint_for(line_at(loader, mark.line), mark.column);
    if (!*hint && parser->context)
        hint = hint_for(line_at(loader, parser->context_mark.line), parser->context_mark.column);
    // A key with a no-break space after its colon is only found out on the next line.
    if (mark.line > 0 && strstr(line_at(loader, mark.line - 1), ":\xC2\xA0"))
        hint = "; replace the no-break space on the line before with a plain one";
    return FAIL_AT(STATUS_CONFIG, location_of(loader, mark), "bad YAML: %s%s%s%s",
                   parser->problem ? parser->problem : "out of memory", parser->context ? " " : "",
                   parser->context ? parser->context : "", hint);
}

static Status advance(Loader *loader) {
    yaml_event_delete(&loader->event);
    return yaml_parser_parse(&loader->parser, &loader->event) ? STATUS_OK : syntax_error(loader);
}

static Status account(Loader *loader, Location at, const Tree *tree, int depth) {
    loader->nodes += tree->nodes;
    loader->text_bytes += tree->text_bytes;
    if (depth + tree->depth > MAX_CONFIG_DEPTH)
        return FAIL_AT(STATUS_CONFIG, at, "the config is nested more than %d deep", MAX_CONFIG_DEPTH);
    if (loader->nodes > MAX_CONFIG_NODES)
        return FAIL_AT(STATUS_CONFIG, at,
                       "the config has more than 1,000,000 nodes, counting what aliases repeat");
    if (loader->text_bytes > 2 * (int64_t)MAX_CONFIG_BYTES)
        return FAIL_AT(STATUS_CONFIG, at, "the config is larger than 16 MiB, counting what aliases repeat");
    return STATUS_OK;
}

static Status merge(Loader *loader, Value *map, const Value *from) {
    for (int k = 0; k < value_count(from); k++) {
        const Value *other = value_item(from, k);
        if (other->kind != VALUE_MAP)
            return FAIL_AT(STATUS_CONFIG, other->at, "<< takes a mapping, or a list of them");
        // Of merged entries the first wins, so the other map's own go before those it inherited.
        for (int inherited = 0; inherited < 2; inherited++)
            EACH (entry, other->entries)
                if (entry->inherited == inherited)
                    PUSH(loader->arena, map->entries, (Entry){entry->key, entry->value, true});
    }
    return STATUS_OK;
}

static Status load_node(Loader *loader, int depth, Tree *tree);

static Status load_entries(Loader *loader, int depth, Value *value, Tree *tree) {
    TRY(advance(loader));
    while (loader->event.type != YAML_SEQUENCE_END_EVENT && loader->event.type != YAML_MAPPING_END_EVENT) {
        Tree key = {0}, item;
        if (value->kind == VALUE_MAP) {
            TRY(load_node(loader, depth + 1, &key));
            if (key.value->kind != VALUE_TEXT)
                return FAIL_AT(STATUS_CONFIG, key.value->at, "a key must be a word%s",
                               hint_for(line_at(loader, (size_t)max64(key.value->at.line - 1, 0)), 0));
        }
        TRY(load_node(loader, depth + 1, &item));
        tree->depth = (int)max64(tree->depth, item.depth + 1);
        if (key.value && !key.value->quoted && strcmp(key.value->text, "<<") == 0)
            TRY(merge(loader, value, item.value));
        else
            PUSH(loader->arena, value->entries, (Entry){key.value, item.value, false});
    }
    return STATUS_OK;
}

// Starts at the node's first event, and ends after its last.
static Status load_node(Loader *loader, int depth, Tree *tree) {
    const yaml_event_t *event = &loader->event;
    Location at = location_of(loader, event->start_mark);
    if (event->type == YAML_ALIAS_EVENT) {
        const char *name = (const char *)event->data.alias.anchor;
        const Tree *known = table_get(&loader->anchors, name, strlen(name));
        if (!known)
            return FAIL_AT(STATUS_CONFIG, at,
                           "unknown alias *%.100s; put a glob that starts with * in quotes", name);
        *tree = *known;
        TRY(account(loader, at, tree, depth));
        return advance(loader);
    }
    bool is_scalar = event->type == YAML_SCALAR_EVENT, is_list = event->type == YAML_SEQUENCE_START_EVENT;
    const char *anchor = (const char *)(is_scalar ? event->data.scalar.anchor
                                        : is_list ? event->data.sequence_start.anchor
                                                  : event->data.mapping_start.anchor);
    if (is_scalar ? event->data.scalar.tag
        : is_list ? event->data.sequence_start.tag
                  : event->data.mapping_start.tag)
        return FAIL_AT(
            STATUS_CONFIG, at,
            "YAML reads a leading ! as a tag, and tags are not allowed; to negate a condition write `not`");
    anchor = anchor ? arena_text(loader->arena, anchor, strlen(anchor)) : NULL;

    int64_t nodes_before = loader->nodes, bytes_before = loader->text_bytes;
    Value *value = value_new(loader->arena, is_list ? VALUE_LIST : VALUE_MAP, at, NULL);
    *tree = (Tree){value, 1, is_scalar ? (int64_t)event->data.scalar.length : 0, !is_scalar};
    TRY(account(loader, at, tree, depth));
    if (is_scalar) {
        value->text =
            arena_text(loader->arena, (const char *)event->data.scalar.value, event->data.scalar.length);
        value->quoted = event->data.scalar.style != YAML_PLAIN_SCALAR_STYLE;
        value->kind = *value->text || value->quoted ? VALUE_TEXT : VALUE_EMPTY;
        if (strlen(value->text) != event->data.scalar.length)
            return FAIL_AT(STATUS_CONFIG, at, "a value cannot hold a NUL character");
    } else {
        TRY(load_entries(loader, depth, value, tree));
    }
    tree->nodes = loader->nodes - nodes_before;
    tree->text_bytes = loader->text_bytes - bytes_before;
    if (anchor)
        table_put(loader->arena, &loader->anchors, anchor, strlen(anchor),
                  arena_copy(loader->arena, tree, sizeof *tree));
    return advance(loader);
}

// Empty documents, as after a final ---, are passed over.
static Status load_stream(Loader *loader, const Value **root) {
    *root = value_new(loader->arena, VALUE_EMPTY, location_of(loader, (yaml_mark_t){0}), NULL);
    TRY(advance(loader));
    TRY(advance(loader));
    while (loader->event.type == YAML_DOCUMENT_START_EVENT) {
        Tree tree;
        TRY(advance(loader));
        TRY(load_node(loader, 0, &tree));
        TRY(advance(loader));
        if (tree.value->kind != VALUE_EMPTY && (*root)->kind != VALUE_EMPTY)
            return FAIL_AT(STATUS_CONFIG, tree.value->at,
                           "a config is one YAML document, and a second starts here");
        *root = tree.value->kind == VALUE_EMPTY ? *root : tree.value;
    }
    return STATUS_OK;
}

Status yaml_load(Arena *arena, const char *origin, const char *text, bool on_command_line,
                 const Value **root) {
    Loader loader = {.arena = arena, .origin = origin, .text = text, .on_command_line = on_command_line};
    if (!yaml_parser_initialize(&loader.parser))
        return FAIL(STATUS_RESOURCE, "out of memory");
    yaml_parser_set_input_string(&loader.parser, (const unsigned char *)text, strlen(text));
    Status status = load_stream(&loader, root);
    yaml_event_delete(&loader.event);
    yaml_parser_delete(&loader.parser);
    return status;
}

const char *yaml_library_version(void) {
    return yaml_get_version_string();
}

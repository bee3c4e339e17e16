#include <string.h>
#include <yaml.h>

#include "pipeline/config/yaml_tree.h"

static int append_output(void *text, unsigned char *bytes, size_t length) {
    text_append(text, (const char *)bytes, length);
    return 1;
}

void yaml_escape_variables(Text *text, const char *raw) {
    for (int length; *raw; raw += length ? length : 1) {
        length = utf8_length(raw);
        if (!length)
            text_format(text, "${0x%02X}", (uint8_t)*raw);
        else
            text_append(text, *raw == '$' ? "$$" : raw, *raw == '$' ? 2 : (size_t)length);
    }
}

static void dump_text(yaml_emitter_t *emitter, const char *raw) {
    Text escaped = {0};
    yaml_event_t event;
    yaml_escape_variables(&escaped, raw);
    yaml_scalar_event_initialize(&event, NULL, NULL, (yaml_char_t *)text_string(&escaped),
                                 (int)escaped.length, 1, 1, YAML_ANY_SCALAR_STYLE);
    yaml_emitter_emit(emitter, &event);
    text_free(&escaped);
}

static void dump_value(yaml_emitter_t *emitter, const Value *value) {
    yaml_event_t event;
    if (value->kind != VALUE_LIST && value->kind != VALUE_MAP) {
        dump_text(emitter, value->text);
        return;
    }
    bool is_short =
        value->entries.count <= 8 && (!value->entries.count || strlen(value_item(value, 0)->text) <= 30);
    if (value->kind == VALUE_LIST)
        yaml_sequence_start_event_initialize(&event, NULL, NULL, 1,
                                             is_short ? YAML_FLOW_SEQUENCE_STYLE : YAML_BLOCK_SEQUENCE_STYLE);
    else
        yaml_mapping_start_event_initialize(&event, NULL, NULL, 1, YAML_BLOCK_MAPPING_STYLE);
    yaml_emitter_emit(emitter, &event);
    EACH (entry, value->entries) {
        if (entry->key)
            dump_text(emitter, entry->key->text);
        dump_value(emitter, entry->value);
    }
    if (value->kind == VALUE_LIST)
        yaml_sequence_end_event_initialize(&event);
    else
        yaml_mapping_end_event_initialize(&event);
    yaml_emitter_emit(emitter, &event);
}

// The events are valid by construction, and the output cannot fail, so the calls are not checked.
const char *yaml_dump(Arena *arena, const Value *root) {
    Text text = {0};
    yaml_emitter_t emitter;
    yaml_event_t event;
    yaml_emitter_initialize(&emitter);
    yaml_emitter_set_output(&emitter, append_output, &text);
    yaml_emitter_set_unicode(&emitter, 1);
    yaml_emitter_set_width(&emitter, -1);
    yaml_stream_start_event_initialize(&event, YAML_UTF8_ENCODING);
    yaml_emitter_emit(&emitter, &event);
    yaml_document_start_event_initialize(&event, NULL, NULL, NULL, 1);
    yaml_emitter_emit(&emitter, &event);
    dump_value(&emitter, root);
    yaml_document_end_event_initialize(&event, 1);
    yaml_emitter_emit(&emitter, &event);
    yaml_emitter_flush(&emitter);
    yaml_emitter_delete(&emitter);
    const char *dumped = arena_text(arena, text_string(&text), text.length);
    text_free(&text);
    return dumped;
}

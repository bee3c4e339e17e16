#include "pipeline/read/inputs.h"

#include <string.h>

#include "pipeline/read/files.h"
#include "pipeline/read/handles.h"

static const char *text_option(const Value *options, const char *key) {
    const Value *value = value_get(options, key);
    return value ? value->text : NULL;
}

// With one leading slash, and none at the end.
static const char *absolute_name(Arena *arena, const char *name) {
    char *absolute = arena_format(arena, "/%s", name + strspn(name, "/"));
    for (size_t end = strlen(absolute); end > 1 && absolute[end - 1] == '/'; end--)
        absolute[end - 1] = '\0';
    return absolute;
}

static Joiner *joiner_for(Inputs *inputs, Table *joiners, const Value *options, const Value *paths) {
    Arena *arena = inputs->catalog.arena;
    Joiner wanted = {.attribute = text_option(options, "attribute"),
                     .skips_absent = option_is_set(options, "skip-absent"),
                     .is_raw = option_is_set(options, "raw")};
    wanted.origin = (InputOrigin){.paths = paths,
                                  .dataset = absolute_name(arena, text_option(options, "dataset")),
                                  .is_stacked = option_has(options, "join", "stack") && !wanted.attribute};
    Text key = {0};
    text_format(&key, "%d%d%d%s%c%s", wanted.skips_absent, wanted.is_raw, wanted.origin.is_stacked,
                wanted.origin.dataset, 0, wanted.attribute ? wanted.attribute : "");
    EACH (path, paths->entries)
        text_format(&key, "%c%s", 0, path->value->text);
    Joiner *joiner = table_get(joiners, key.data, key.length);
    if (!joiner) {
        joiner = arena_copy(arena, &wanted, sizeof wanted);
        joiner->source = NEW(arena, Source);
        *joiner->source = (Source){.info = {.id = (int)joiners->count}, .catalog = &inputs->catalog};
        table_put(arena, joiners, key.data, key.length, joiner);
    }
    text_free(&key);
    return joiner;
}

Status inputs_open(Arena *arena, const Config *config, const char *output, int64_t memory_bytes, Notes *notes,
                   Inputs *inputs) {
    int count = config->inputs->entries.count;
    *inputs = (Inputs){.count = count,
                       .infos = NEW_ARRAY(arena, InputInfo, count),
                       .origins = NEW_ARRAY(arena, InputOrigin, count)};
    catalog_init(&inputs->catalog, arena, notes, config->run.library_reader, memory_bytes);
    Table by_key = {0};
    VECTOR(Joiner *) joiners = {0};
    for (int k = 0; k < count; k++) {
        const Entry *entry = &config->inputs->entries.items[k];
        Value *paths;
        TRY(files_expand(arena, config, value_get(entry->value, "file"), output, &paths));
        Joiner *joiner = joiner_for(inputs, &by_key, entry->value, paths);
        if (!joiner->members.count)
            PUSH(arena, joiners, joiner);
        inputs->infos[k].name = entry->key->text;
        PUSH(arena, joiner->members, (Elements){.info = &inputs->infos[k], .options = entry->value});
        PUSH(arena, joiner->fields, text_option(entry->value, "field"));
    }
    int spare_id = joiners.count;
    EACH (joiner, joiners) {
        TRY(join_files(*joiner, spare_id));
        spare_id += (*joiner)->members.count;
        EACH (member, (*joiner)->members)
            inputs->origins[member->info - inputs->infos] = (*joiner)->origin;
    }
    inputs->reserved_bytes = handles_start(&inputs->catalog);
    return STATUS_OK;
}

Status inputs_check_unchanged(const Inputs *inputs) {
    return identity_check_all(&inputs->catalog);
}

void inputs_close(Inputs *inputs) {
    handles_close(&inputs->catalog);
}

#include "pipeline/read/inputs.h"

#include <string.h>

#include "pipeline/read/derived.h"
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
        joiner->source = source_new(&inputs->catalog);
        table_put(arena, joiners, key.data, key.length, joiner);
    }
    text_free(&key);
    return joiner;
}

static Status keep(Inputs *inputs, Input *input, const InputInfo **found) {
    *found = input ? &input->info : NULL;
    if (!input || input->is_listed)
        return STATUS_OK;
    input->is_listed = true;
    PUSH(&inputs->arena, inputs->all, input);
    return catalog_fits(&inputs->catalog, 0, input->info.source->label, "its description");
}

static Status open_coordinate(InputOpener *opener, const InputInfo *input, int axis,
                              const InputInfo **found) {
    Input *coordinate;
    TRY(derive_coordinate(input_of(input), axis, &coordinate));
    return keep((Inputs *)opener, coordinate, found);
}

static Status open_numbers(InputOpener *opener, const InputInfo *input, const InputInfo **found, int *axis) {
    Input *numbers;
    TRY(derive_source_numbers(input_of(input), &numbers, axis));
    return keep((Inputs *)opener, numbers, found);
}

Status inputs_open(const Config *config, const char *output, int64_t memory_bytes, Notes *notes,
                   Inputs *inputs) {
    Arena *arena = &inputs->arena;
    *inputs = (Inputs){.opener = {open_coordinate, open_numbers}, .count = config->inputs->entries.count};
    inputs->infos = NEW_ARRAY(arena, const InputInfo *, inputs->count);
    catalog_init(&inputs->catalog, arena, notes, config->run.library_reader, memory_bytes);
    Table by_key = {0};
    VECTOR(Joiner *) joiners = {0};
    for (int k = 0; k < inputs->count; k++) {
        const Entry *entry = &config->inputs->entries.items[k];
        Value *paths;
        TRY(files_expand(arena, config, value_get(entry->value, "file"), output, &paths));
        Joiner *joiner = joiner_for(inputs, &by_key, entry->value, paths);
        if (!joiner->members.count)
            PUSH(arena, joiners, joiner);
        Input *input = NEW(arena, Input);
        *input =
            (Input){.info = {.name = entry->key->text}, .options = entry->value, .origin = &joiner->origin};
        inputs->infos[k] = &input->info;
        PUSH(arena, inputs->all, input);
        PUSH(arena, joiner->members, (Elements){.info = &input->info, .options = entry->value});
        PUSH(arena, joiner->fields, text_option(entry->value, "field"));
    }
    EACH (joiner, joiners) {
        TRY(join_files(*joiner));
        EACH (member, (*joiner)->members)
            TRY(input_cut(input_of(member->info)));
    }
    return STATUS_OK;
}

void inputs_start(Inputs *inputs) {
    inputs->reserved_bytes = handles_start(&inputs->catalog);
}

Status inputs_check_unchanged(const Inputs *inputs) {
    return identity_check_all(&inputs->catalog);
}

void inputs_close(Inputs *inputs) {
    handles_close(&inputs->catalog);
    arena_free(&inputs->arena);
}

#include "pipeline/read/inputs.h"

#include <string.h>

#include "pipeline/read/coordinates.h"
#include "pipeline/read/derived.h"
#include "pipeline/read/files.h"
#include "pipeline/read/handles.h"
#include "pipeline/read/matches.h"
#include "pipeline/read/members.h"
#include "pipeline/read/memory.h"
#include "pipeline/read/select.h"

static const char *text_option(const Value *options, const char *key) {
    const Value *value = value_get(options, key);
    return value ? value->text : NULL;
}

// An array that is yet to be joined.
typedef struct {
    Input *input;
    Joiner *joiner;
    Member *optional; // if only its table's bare name asks for it, so that a failure need not stop the job
} Wanted;

typedef struct {
    Inputs *inputs;
    Table joiners;
    VECTOR(Wanted) wanted;
} Opening;

static void append_datasets(Arena *arena, Text *key, const Value *dataset) {
    text_format(key, "%s%c", dataset->kind == VALUE_LIST ? "[" : dataset_absolute(arena, dataset->text), 0);
    EACH (item, dataset->entries)
        append_datasets(arena, key, item->value);
}

static Joiner *joiner_for(Opening *opening, const Value *options, const Value *paths, const char *link) {
    Catalog *catalog = &opening->inputs->catalog;
    Joiner wanted = {.dataset = value_get(options, "dataset"),
                     .link = link,
                     .attribute = text_option(options, "attribute"),
                     .skips_absent = option_is_set(options, "skip-absent"),
                     .is_raw = option_is_set(options, "raw")};
    wanted.origin = (InputOrigin){.paths = paths,
                                  .is_stacked = option_has(options, "join", "stack") && !wanted.attribute};
    Text key = {0};
    text_format(&key, "%d%d%d%s%c%s%c", wanted.skips_absent, wanted.is_raw, wanted.origin.is_stacked,
                link ? link : "", 0, wanted.attribute ? wanted.attribute : "", 0);
    append_datasets(catalog->arena, &key, wanted.dataset);
    EACH (path, paths->entries)
        text_format(&key, "%c%s", 0, path->value->text);
    Joiner *joiner = table_get(&opening->joiners, key.data, key.length);
    if (!joiner) {
        joiner = arena_copy(catalog->arena, &wanted, sizeof wanted);
        joiner->source = source_new(catalog);
        table_put(catalog->arena, &opening->joiners, key.data, key.length, joiner);
    }
    text_free(&key);
    return joiner;
}

static void want(Opening *opening, Input *input, Joiner *joiner, const char *field, Member *optional) {
    Arena *arena = &opening->inputs->arena;
    input->origin = &joiner->origin;
    PUSH(arena, joiner->members, (Elements){&input->info, input->options, field});
    PUSH(arena, joiner->fields, field);
    PUSH(arena, opening->wanted, (Wanted){input, joiner, optional});
}

// A table's own origin lists only its files.
static Status want_members(Opening *opening, const Config *config, Input *table, const Value *paths) {
    Catalog *catalog = &opening->inputs->catalog;
    Arena *arena = catalog->arena;
    InputInfo *info = &table->info;
    InputOrigin *origin = arena_copy(arena, &(InputOrigin){paths}, sizeof *origin);
    for (int k = 0; k < value_count(paths); k++) {
        TRY(identity_of(catalog, value_item(paths, k)->text, &(const FileIdentity *){NULL}));
        origin_add_file(catalog, origin, k, NULL, 0);
    }
    table->origin = origin;
    EACH (member, info->members) {
        bool is_named = config_uses(config, info->name, member->name);
        if (member->why_not || !(is_named || config_uses(config, info->name, NULL)))
            continue;
        Input *input = NEW(arena, Input);
        *input = (Input){.info = {.name = arena_format(arena, "%s.%s", info->name, member->name)},
                         .options = table->options,
                         .is_member = true};
        member->input = &input->info;
        want(opening, input,
             joiner_for(opening, table->options, paths, info->members.group ? member->name : NULL),
             info->members.group ? NULL : member->name, is_named ? NULL : member);
    }
    return STATUS_OK;
}

static Status join_and_cut(const Wanted *wanted) {
    Joiner *joiner = wanted->joiner;
    Box window;
    if (joiner->failure)
        return FAIL(STATUS_INPUT, "%s", joiner->failure);
    Status status = joiner->origin.files.count ? STATUS_OK : join_files(joiner);
    if (status != STATUS_OK) {
        joiner->failure = arena_format(joiner->source->catalog->arena, "%s", failure_text());
        return status;
    }
    TRY(select_window(wanted->input, &window));
    return input_cut(wanted->input, &window);
}

static Status open_wanted(Inputs *inputs, const Wanted *wanted) {
    Status status = join_and_cut(wanted);
    if (status == STATUS_OK)
        PUSH(&inputs->arena, inputs->all, wanted->input);
    if (status != STATUS_INPUT || !wanted->optional)
        return status;
    wanted->optional->input = NULL;
    wanted->optional->has_failed = true;
    wanted->optional->why_not = arena_format(&inputs->arena, "cannot be read: %s", failure_text());
    return STATUS_OK;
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
    H5_LOCKED;
    Input *coordinate;
    TRY(derive_coordinate(input_of(input), axis, &coordinate));
    return keep((Inputs *)opener, coordinate, found);
}

static Status open_numbers(InputOpener *opener, const InputInfo *input, const InputInfo **found, int *axis) {
    H5_LOCKED;
    Input *numbers;
    TRY(derive_source_numbers(input_of(input), &numbers, axis));
    return keep((Inputs *)opener, numbers, found);
}

Status inputs_open(const Config *config, const MemoryArray *arrays, const char *output, int64_t memory_bytes,
                   Notes *notes, Inputs *inputs) {
    H5_LOCKED;
    Arena *arena = &inputs->arena;
    *inputs = (Inputs){.opener = {open_coordinate, open_numbers, coordinate_at},
                       .count = config->inputs->entries.count};
    inputs->infos = NEW_ARRAY(arena, const InputInfo *, inputs->count);
    catalog_init(&inputs->catalog, arena, notes, config->run.library_reader, memory_bytes);
    Opening opening = {inputs};
    for (int k = 0; k < inputs->count; k++) {
        const Entry *entry = &config->inputs->entries.items[k];
        Input *input = NEW(arena, Input);
        Value *paths;
        *input = (Input){.info = {.name = entry->key->text}, .options = entry->value};
        inputs->infos[k] = &input->info;
        if (value_get(entry->value, "array")) {
            TRY(memory_open(inputs, config, arrays, input));
            continue;
        }
        TRY(files_expand(arena, config, value_get(entry->value, "file"), output, &paths));
        TRY(members_list(&inputs->catalog, config, entry, paths, &input->info.members));
        if (input->info.members.label)
            TRY(want_members(&opening, config, input, paths));
        else
            want(&opening, input, joiner_for(&opening, entry->value, paths, NULL),
                 text_option(entry->value, "field"), NULL);
    }
    EACH (wanted, opening.wanted)
        TRY(open_wanted(inputs, wanted));
    return STATUS_OK;
}

void inputs_start(Inputs *inputs) {
    H5_LOCKED;
    inputs->reserved_bytes = handles_start(&inputs->catalog);
}

Status inputs_check_unchanged(const Inputs *inputs) {
    return identity_check_all(&inputs->catalog);
}

void inputs_close(Inputs *inputs) {
    H5_LOCKED;
    handles_close(&inputs->catalog);
    arena_free(&inputs->arena);
}

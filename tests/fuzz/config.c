// Fuzzes the config, slice and expression parsers, and plans whatever they accept.
#include <stdlib.h>

#include "base/slice.h"
#include "pipeline/plan/plan.h"
#include "tests/fuzz/fuzz.h"

// Input k gets a type and a rank from k, and the slice that the config asks for.
static Status invent_input(Arena *arena, const Entry *entry, int k, InputInfo *info) {
    SourceInfo *source = NEW(arena, SourceInfo);
    *source = (SourceInfo){.id = k,
                           .label = "",
                           .shape = {3 - k % 3, {4, 4, 4}},
                           .chunk = {1, 1, 1},
                           .n_files = 1,
                           .first_row = NEW(arena, int64_t)};
    *info = (InputInfo){.name = entry->key->text,
                        .source = source,
                        .type = (ElemType)((TYPE_F32 + 3 * k) % TYPE_COUNT),
                        .is_plain = true};
    source->record_bytes = type_size(info->type);
    const Value *text = value_get(entry->value, "slice");
    Slice slice = {0};
    if (text)
        TRY(slice_parse(text->text, &slice));
    return slice_apply(&slice, &source->shape, &info->shape, &info->view);
}

static Status no_coordinate(InputOpener *opener, const InputInfo *input, int axis, const InputInfo **found) {
    (void)opener, (void)input, (void)axis;
    *found = NULL;
    return STATUS_OK;
}

static Status no_numbers(InputOpener *opener, const InputInfo *input, const InputInfo **found, int *axis) {
    (void)opener;
    *found = NULL, *axis = -1;
    return FAIL(STATUS_INPUT, "%s has no files", input->name);
}

static Status parse_and_plan(Arena *arena, const char *text) {
    Config config, again;
    TRY(config_parse(arena, "fuzz", text, NULL, 0, &config));
    int count = config.inputs->entries.count;
    const InputInfo **infos = NEW_ARRAY(arena, const InputInfo *, count);
    ResolvedInput *files = NEW_ARRAY(arena, ResolvedInput, count);
    for (int k = 0; k < count; k++) {
        files[k].files = value_get(config.inputs->entries.items[k].value, "file");
        InputInfo *info = NEW(arena, InputInfo);
        TRY(invent_input(arena, &config.inputs->entries.items[k], k, info));
        infos[k] = info;
    }
    if (config_parse(arena, "resolved", config_resolved_text(arena, &config, files), NULL, 0, &again) !=
        STATUS_OK)
        abort();
    Plan plan;
    Estimate estimate;
    Notes unheard = {0};
    TRY(plan_make(arena, &config, infos, &(InputOpener){no_coordinate, no_numbers}, GIB, &unheard, &plan));
    return plan_estimate(
        &plan,
        (Resources){.on_host = count % 2, .threads = 3, .ranks = 1, .host_bytes = GIB, .device_bytes = GIB},
        &estimate);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Arena arena = {0};
    failure_set("%s", "");
    if (parse_and_plan(&arena, arena_text(&arena, (const char *)data, size)) != STATUS_OK && !*failure_text())
        abort();
    arena_free(&arena);
    return 0;
}

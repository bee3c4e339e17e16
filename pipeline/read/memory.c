#include "pipeline/read/memory.h"

#include <string.h>

#include "pipeline/read/select.h"

static Grid grid_of(Arena *arena, const MemoryArray *array, const char *label) {
    Grid grid = {.first_label = label, .rank = array->shape.rank};
    grid.axes = NEW_ARRAY(arena, GridAxis, grid.rank);
    for (int a = 0; a < grid.rank; a++) {
        const MemoryArray *values = array->coordinates[a];
        grid.axes[a] = values ? (GridAxis){.has_scale = true,
                                           .has_values = true,
                                           .type = values->type,
                                           .labels = {values->units, values->calendar}}
                              : (GridAxis){0};
        grid.axes[a].name = array->axis_names[a];
    }
    return grid;
}

// `options` gives the markers of missing values, and may be NULL.
static Status describe(Inputs *inputs, const MemoryArray *array, const Value *options, Input *input) {
    Arena *arena = &inputs->arena;
    const char *label = arena_format(arena, "the array %s", input->info.name);
    Joiner *joiner = NEW(arena, Joiner);
    joiner->source = source_new(&inputs->catalog);
    joiner->origin.grid = grid_of(arena, array, label);
    input->origin = &joiner->origin;
    PUSH(arena, joiner->members, (Elements){&input->info, options});
    PUSH(arena, inputs->all, input);
    return join_memory(joiner, array, label);
}

static Status open_array(Inputs *inputs, const MemoryArray *array, Input *input) {
    Box window;
    TRY(describe(inputs, array, input->options, input));
    TRY(select_window(input, &window));
    return input_cut(input, &window);
}

// A member passes over a range for an axis that it lacks, but some member must have that axis.
static Status check_selected_axes(Arena *arena, const MemoryArray *first, const Input *table) {
    const Value *select = value_get(table->options, "select");
    for (int k = 0; select && k < select->entries.count; k++) {
        const Value *key = select->entries.items[k].key;
        VECTOR(const char *) names = {0};
        Table seen = {0};
        for (const MemoryArray *array = first; array; array = array->next)
            for (int a = 0; strcmp(array->name, first->name) == 0 && a < array->shape.rank; a++) {
                const char *name = array->axis_names[a];
                if (!name || table_get(&seen, name, strlen(name)))
                    continue;
                table_put(arena, &seen, name, strlen(name), &seen);
                PUSH(arena, names, name);
            }
        if (!table_get(&seen, key->text, strlen(key->text)))
            return select_refuse_axis(first->name, key, names.items, names.count);
    }
    return STATUS_OK;
}

static Status open_table(Inputs *inputs, const Config *config, const MemoryArray *first, Input *table) {
    Arena *arena = &inputs->arena;
    InputInfo *info = &table->info;
    InputOrigin *origin = NEW(arena, InputOrigin);
    PUSH(arena, origin->files, (InputFile){""});
    table->origin = origin;
    info->members.label = arena_format(arena, "%s is a table in memory", info->name);
    TRY(check_selected_axes(arena, first, table));
    for (const MemoryArray *array = first; array; array = array->next) {
        if (strcmp(array->name, info->name) != 0)
            continue;
        Member member = {array->member, .stored_length = array->shape.rank ? array->shape.extent[0] : -1};
        if (config_uses(config, info->name, array->member) || config_uses(config, info->name, NULL)) {
            Input *input = NEW(arena, Input);
            *input = (Input){.info = {.name = arena_format(arena, "%s.%s", info->name, array->member)},
                             .options = table->options,
                             .is_member = true};
            TRY(open_array(inputs, array, input));
            member.input = &input->info;
        }
        PUSH(arena, info->members, member);
    }
    return STATUS_OK;
}

Status memory_open(Inputs *inputs, const Config *config, const MemoryArray *arrays, Input *input) {
    while (arrays && strcmp(arrays->name, input->info.name) != 0)
        arrays = arrays->next;
    if (!arrays)
        return FAIL_AT(STATUS_INPUT, input->options->at,
                       "input \"%s\" is an array in a program's memory, which this job has not been given",
                       input->info.name);
    return arrays->member ? open_table(inputs, config, arrays, input) : open_array(inputs, arrays, input);
}

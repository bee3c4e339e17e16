#include "pipeline/read/derived.h"

// It takes from its source what the parent takes along `axis` of its own.
static Input *derived_new(Input *parent, int axis, const char *name) {
    Input *input = NEW(input_catalog(parent)->arena, Input);
    *input = (Input){.info = {.name = name}, .origin = parent->origin, .parent = parent, .parent_axis = axis};
    InputInfo *info = &input->info;
    AxisMap map =
        parent->info.source->shape.rank ? parent->info.view.axis[axis] : (AxisMap){FIXED_AXIS, 0, 1};
    if (map.from != FIXED_AXIS) {
        info->shape = (Shape){1, {parent->info.shape.extent[map.from]}};
        info->axis_names[0] = parent->info.axis_names[map.from];
        map.from = 0;
    }
    info->view = (View){1, {map}};
    return input;
}

static Status join_coordinate(Input *parent, int axis, const char *name) {
    Catalog *catalog = input_catalog(parent);
    Input *input = derived_new(parent, axis, arena_format(catalog->arena, "%s.%s", parent->info.name, name));
    Joiner joiner = {.source = source_new(catalog)};
    PUSH(catalog->arena, joiner.members, (Elements){.info = &input->info, .widens = true});
    PUSH(catalog->arena, joiner.fields, NULL);
    const MemoryArray *array = parent->origin->array;
    TRY(array ? join_memory(&joiner, array->coordinates[axis], parent->info.source->label)
              : join_scales(&joiner, parent->origin, &parent->info.source->shape, axis));
    Selection selection = input_selection(&input->info);
    EACH (map, joiner.origin.maps)
        TRY(virtual_check(*map, &selection, catalog->notes));
    parent->coordinates[axis] = input;
    return STATUS_OK;
}

Status derive_coordinate(Input *input, int axis, Input **coordinate) {
    if (input->parent)
        return derive_coordinate(input->parent, (int)input->parent->info.view.axis[input->parent_axis].from,
                                 coordinate);
    const InputInfo *info = &input->info;
    int a = 0;
    while (a < info->source->shape.rank && info->view.axis[a].from != axis)
        a++;
    const GridAxis *scale = input_grid_axis(input, a);
    *coordinate = NULL;
    if (!scale || (!scale->has_values && !scale->why_not))
        return STATUS_OK;
    const char *name = info->axis_names[axis] ? info->axis_names[axis] : scale->name ? scale->name : "?";
    if (!scale->has_values)
        return FAIL(STATUS_INPUT, "the coordinate %s.%s cannot be used, since %s", info->name, name,
                    scale->why_not);
    if (!input->coordinates[a])
        TRY(join_coordinate(input, a, name));
    *coordinate = input->coordinates[a];
    return STATUS_OK;
}

// A part of constant fill for each file that has rows.
static Source *source_of_numbers(const Input *parent, const char *label) {
    Catalog *catalog = input_catalog(parent);
    Arena *arena = catalog->arena;
    const InputOrigin *origin = parent->origin;
    const Shape *joined = &parent->info.source->shape;
    Source *source = source_new(catalog);
    source->info = (SourceInfo){.id = source->info.id,
                                .label = label,
                                .shape = {1, {joined->rank ? joined->extent[0] : 1}},
                                .record_bytes = sizeof(int64_t),
                                .chunk = {1},
                                .n_files = 1,
                                .first_row = NEW(arena, int64_t),
                                .method = "nothing stored"};
    source->parts = (Parts){NEW_ARRAY(arena, Part, origin->files.count), 0, origin->files.count};
    for (int64_t k = 0; k < origin->files.count; k++) {
        int64_t n_rows = origin_rows(origin, &origin->files.items[k], source->info.shape.extent[0]);
        if (n_rows == 0)
            continue;
        Store store = {.kind = STORE_FILL,
                       .label = label,
                       .shape = {1, {n_rows}},
                       .record_bytes = sizeof k,
                       .fill = arena_copy(arena, &k, sizeof k)};
        Part part = part_of_store(arena_copy(arena, &store, sizeof store));
        part_place(arena, &part, false, origin->files.items[k].first_row);
        part.reach = part_end(&part, 0);
        part.is_background = true; // so that it does not count as decoded
        PUSH(arena, source->parts, part);
    }
    return source;
}

Status derive_source_numbers(Input *input, Input **numbers, int *axis) {
    Arena *arena = input_catalog(input)->arena;
    if (input->parent && input->parent_axis)
        return FAIL(STATUS_INPUT, "%s does not run along the joined axis, so it has no source",
                    input->info.name);
    Input *parent = input->parent ? input->parent : input;
    if (!parent->source_numbers) {
        parent->source_numbers = derived_new(parent, 0, arena_format(arena, "source(%s)", parent->info.name));
        InputInfo *info = &parent->source_numbers->info;
        info->source = &source_of_numbers(parent, info->name)->info;
        info->type = TYPE_I64;
        info->is_plain = true;
        info->n_runs = 1;
        info->runs = NEW(arena, ConversionRun);
        info->runs->conversion =
            (Conversion){.stride_bytes = sizeof(int64_t), .stored = TYPE_I64, .scale = 1};
    }
    *numbers = parent->source_numbers;
    *axis = (*numbers)->info.shape.rank ? (int)input->info.view.axis[0].from : -1;
    return STATUS_OK;
}

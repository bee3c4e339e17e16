#include "pipeline/read/input.h"

#include "base/slice.h"

const GridAxis *input_grid_axis(const Input *input, int axis) {
    const Grid *grid = &input->origin->grid;
    int own = axis - input->origin->is_stacked;
    return own >= 0 && own < grid->rank ? &grid->axes[own] : NULL;
}

static Status apply_slice(Input *input, const Box *window) {
    InputInfo *info = &input->info;
    const Value *text = value_get(input->options, "slice");
    const char *label = info->source->label;
    Shape whole = window->shape;
    Slice slice = {0};
    if (whole.rank + info->cell.rank > MAX_RANK)
        return FAIL(STATUS_INPUT, "%s has more than %d axes", label, MAX_RANK);
    for (int a = 0; a < info->cell.rank; a++)
        whole.extent[whole.rank++] = info->cell.extent[a];
    if (size_mul(shape_count(&info->source->shape), info->source->record_bytes) == INT64_MAX)
        return FAIL(STATUS_INPUT, "%s joins to more than 2^63 bytes", label);
    if (text)
        TRY(slice_parse(text->text, &slice));
    if (slice_apply(&slice, &whole, &info->shape, &info->view) != STATUS_OK)
        return FAIL_AT(STATUS_INPUT, (text ? text : input->options)->at, "input \"%s\": %s (%s)", info->name,
                       failure_text(), label);
    for (int a = 0; a < window->shape.rank; a++)
        info->view.axis[a].start += window->origin[a];
    if (text && shape_count(&info->shape) == 0 && shape_count(&whole) > 0)
        note(input_catalog(input)->notes,
             "input \"%s\" is empty: the slice \"%s\" takes nothing from shape %s; it counts positions, from "
             "0",
             info->name, text->text, shape_text(&whole).text);
    return STATUS_OK;
}

static Status name_axes(Input *input) {
    InputInfo *info = &input->info;
    const Value *dims = value_get(input->options, "dims");
    for (int a = 0; a < info->source->shape.rank; a++) {
        const GridAxis *axis = input_grid_axis(input, a);
        if (axis && info->view.axis[a].from != FIXED_AXIS)
            info->axis_names[info->view.axis[a].from] = grid_axis_name(axis);
    }
    if (dims && !input->is_member && value_count(dims) != info->shape.rank)
        return FAIL_AT(STATUS_INPUT, dims->at,
                       "input \"%s\": \"dims\" has %d name%s, but after joining and slicing the shape is %s",
                       info->name, value_count(dims), value_count(dims) == 1 ? "" : "s",
                       shape_text(&info->shape).text);
    for (int a = 0; a < min64(value_count(dims), info->shape.rank); a++)
        info->axis_names[a] = value_item(dims, a)->text;
    return STATUS_OK;
}

Status input_cut(Input *input, const Box *window) {
    TRY(apply_slice(input, window));
    TRY(name_axes(input));
    Selection selection = input_selection(&input->info);
    EACH (map, input->origin->maps)
        TRY(virtual_check(*map, &selection, input_catalog(input)->notes));
    return STATUS_OK;
}

Selection input_selection(const InputInfo *info) {
    Selection selection = {.shape.rank = info->source->shape.rank};
    for (int a = 0; a < selection.shape.rank; a++) {
        AxisMap map = info->view.axis[a];
        selection.start[a] = map.start, selection.step[a] = map.step;
        selection.shape.extent[a] = map.from == FIXED_AXIS ? 1 : info->shape.extent[map.from];
    }
    return selection;
}

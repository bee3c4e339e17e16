#include "pipeline/read/coordinates.h"

const Coordinate *coordinate_find(Arena *arena, const Inputs *inputs, const InputInfo *info, int axis) {
    Input *input = input_of(info);
    if (input->parent)
        return coordinate_find(arena, inputs, &input->parent->info, input->parent_axis);
    const GridAxis *scale = input_grid_axis(input, axis);
    if (!scale || !scale->has_scale)
        return NULL;
    bool is_short = info->shape.extent[info->view.axis[axis].from] <= MAX_COORDINATE_LENGTH;
    if (!input->labels[axis])
        input->labels[axis] =
            arena_copy(inputs->catalog.arena, &(Coordinate){scale, scale->has_values && is_short, info, axis},
                       sizeof(Coordinate));
    return input->labels[axis];
}

enum { BLOCK = 4096 };

typedef struct {
    const Coordinate *coordinate;
    const InputOrigin *origin;
    ValueSink sink;
    void *context;
    TimeShift shift;
    int64_t n_sent, n_waiting;
    uint64_t waiting[BLOCK];
} Relay;

static bool flush(Relay *relay) {
    int64_t first = relay->n_sent, count = relay->n_waiting;
    relay->n_sent += count;
    relay->n_waiting = 0;
    return count == 0 || relay->sink(relay->context, first, count, relay->waiting);
}

static Status put_value(void *context, Scalar value) {
    Relay *relay = context;
    TRY(time_shift_apply(&relay->shift, "", &value));
    scalar_store(relay->coordinate->scale->type, relay->waiting, relay->n_waiting++, value);
    return relay->n_waiting < BLOCK || flush(relay) ? STATUS_OK : STATUS_OUTPUT;
}

// Passes on what the slice wants from a file that covers [low, high) of the axis.
static bool read_file(Relay *relay, const InputFile *file, int64_t low, int64_t high) {
    const Coordinate *coordinate = relay->coordinate;
    const InputInfo *input = coordinate->input;
    Catalog *catalog = ((const Source *)input->source)->catalog;
    AxisMap map = input->view.axis[coordinate->axis];
    int64_t first,
        count = positions_within(map.start, map.step, input->shape.extent[map.from], low, high, &first);
    if (count == 0)
        return true;
    SCOPED hid_t dataset = H5I_INVALID_HID;
    Arena arena = {0};
    Variable variable;
    Scale scale = {0};
    int own = coordinate->axis - relay->origin->is_stacked;
    bool good =
        origin_reopen(catalog, &arena, relay->origin, file, own, high - low, &dataset, &variable) ==
            STATUS_OK &&
        scale_open(&arena, &variable, own, &scale) &&
        time_shift_make(scale.meaning, "", grid_meaning(coordinate->scale), "", &relay->shift) == STATUS_OK;
    if (relay->origin->grid.is_raw || !type_is_float(coordinate->scale->type))
        scale.conversion.n_markers = 0; // they stay as they are stored
    good = good && scale_read(&scale, map.start + first * map.step - low, map.step, count, put_value,
                              relay) == STATUS_OK;
    variable_close(&variable);
    arena_free(&arena);
    return good;
}

bool coordinate_read(const Inputs *inputs, const Coordinate *coordinate, ValueSink sink, void *context) {
    (void)inputs;
    const InputOrigin *origin = input_of(coordinate->input)->origin;
    Relay relay = {coordinate, origin, sink, context};
    int64_t extent = coordinate->input->source->shape.extent[coordinate->axis];
    for (int k = 0; k < origin->n_files; k++) {
        const InputFile *file = &origin->files[k];
        if (!file->store)
            continue;
        if (coordinate->axis > 0)
            return read_file(&relay, file, 0, extent) && flush(&relay);
        if (!read_file(&relay, file, file->first_row, k + 1 < origin->n_files ? file[1].first_row : extent))
            return false;
    }
    return flush(&relay);
}

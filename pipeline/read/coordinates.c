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

typedef struct {
    const Input *input;
    int axis;
    int64_t start, step, count;
    ValueVisitor visit;
    void *context;
    const char *label;
    TimeShift shift;
} Walk;

static Status pass_value(void *context, Scalar value) {
    Walk *walk = context;
    TRY(time_shift_apply(&walk->shift, walk->label, &value));
    return walk->visit(walk->context, value);
}

// Visits what is wanted from a file that covers [low, high) of the axis.
static Status walk_file(Walk *walk, const InputFile *file, int64_t low, int64_t high) {
    int64_t first, count = positions_within(walk->start, walk->step, walk->count, low, high, &first);
    if (count == 0)
        return STATUS_OK;
    const InputOrigin *origin = walk->input->origin;
    const GridAxis *axis = input_grid_axis(walk->input, walk->axis);
    SCOPED hid_t dataset = H5I_INVALID_HID;
    Arena arena = {0};
    Variable variable;
    Scale scale;
    Status status;
    int own = walk->axis - origin->is_stacked;
    walk->label = file->store->label;
    TRY_GOTO(origin_reopen(input_catalog(walk->input), &arena, origin, file, own, high - low, &dataset,
                           &variable));
    if (!scale_open(&arena, &variable, own, &scale))
        TRY_GOTO(FAIL(STATUS_INPUT, "%s has no dimension scale that fits its axis %d", walk->label, own));
    TRY_GOTO(time_shift_make(scale.meaning, walk->label, grid_meaning(axis), origin->grid.first_label,
                             &walk->shift));
    if (origin->grid.is_raw || !type_is_float(axis->type))
        scale.conversion.n_markers = 0; // they stay as they are stored
    status = scale_read(&scale, walk->start + first * walk->step - low, walk->step, count, pass_value, walk);
done:
    variable_close(&variable);
    arena_free(&arena);
    return status;
}

static Status walk_memory(const Walk *walk, const MemoryArray *values) {
    Conversion conversion = {.stored = values->type};
    for (int64_t k = 0; k < walk->count; k++)
        TRY(walk->visit(
            walk->context,
            conversion_load(&conversion, values->data + (walk->start + k * walk->step) * values->stride[0])));
    return STATUS_OK;
}

Status coordinate_visit(const Input *input, int axis, int64_t start, int64_t step, int64_t count,
                        ValueVisitor visit, void *context) {
    Walk walk = {input, axis, start, step, count, visit, context};
    if (input->origin->array)
        return walk_memory(&walk, input->origin->array->coordinates[axis]);
    H5_LOCKED;
    int64_t extent = input->info.source->shape.extent[axis];
    EACH (file, input->origin->files) {
        if (!file->store)
            continue;
        if (axis > 0)
            return walk_file(&walk, file, 0, extent);
        TRY(walk_file(&walk, file, file->first_row,
                      file->first_row + origin_rows(input->origin, file, extent)));
    }
    return STATUS_OK;
}

static Status keep_value(void *kept, Scalar value) {
    *(double *)kept = scalar_to_real(value);
    return STATUS_OK;
}

double coordinate_at(const InputInfo *info, int axis, int64_t position, const char **units) {
    const Input *input = input_of(info);
    if (input->parent)
        return coordinate_at(&input->parent->info, input->parent_axis, position, units);
    const GridAxis *scale = input_grid_axis(input, axis);
    AxisMap map = info->view.axis[axis];
    double value = NAN;
    *units = scale && scale->has_values ? grid_meaning(scale).units : NULL;
    return scale && scale->has_values &&
                   coordinate_visit(input, axis, map.start + position * map.step, 1, 1, keep_value, &value) ==
                       STATUS_OK
               ? value
               : NAN;
}

enum { BLOCK = 4096 };

typedef struct {
    ElemType type;
    ValueSink sink;
    void *context;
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
    scalar_store(relay->type, relay->waiting, relay->n_waiting++, value);
    return relay->n_waiting < BLOCK || flush(relay) ? STATUS_OK : STATUS_OUTPUT;
}

bool coordinate_read(const Inputs *inputs, const Coordinate *coordinate, ValueSink sink, void *context) {
    (void)inputs;
    const InputInfo *info = coordinate->input;
    AxisMap map = info->view.axis[coordinate->axis];
    Relay relay = {coordinate->scale->type, sink, context};
    return coordinate_visit(input_of(info), coordinate->axis, map.start, map.step,
                            info->shape.extent[map.from], put_value, &relay) == STATUS_OK &&
           flush(&relay);
}

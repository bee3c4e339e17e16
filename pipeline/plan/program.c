// A program's geometry and memory.
#include "pipeline/plan/program.h"

static const Frame *known_frame(Program *program, const Frame *wanted) {
    EACH (frame, program->frames)
        if (shape_equal(&(*frame)->shape, &wanted->shape) &&
            memcmp((*frame)->cut, wanted->cut, sizeof wanted->cut) == 0 &&
            memcmp((*frame)->scale, wanted->scale, sizeof wanted->scale) == 0 &&
            memcmp((*frame)->lead, wanted->lead, sizeof wanted->lead) == 0)
            return *frame;
    PUSH(program->arena, program->frames, arena_copy(program->arena, wanted, sizeof *wanted));
    return program->frames.items[program->frames.count - 1];
}

const Frame *program_frame(Program *program, const Shape *shape, const Stage *stage, const Pace *pace) {
    bool in_blocks = stage && stage->cuts.whole_lanes && stage->groups.has_blocks;
    Frame wanted = {*shape};
    for (int a = 0, cut = 0; a < shape->rank; a++) {
        bool is_cut = cut < program->cut_rank && !(stage && stage->cuts.whole_axes >> a & 1);
        wanted.cut[a] = is_cut ? cut++ : FIXED_AXIS;
        wanted.scale[a] = is_cut && in_blocks ? stage->groups.block[a] : 1;
        if (is_cut && pace) {
            wanted.lead[a] = wanted.scale[a] * pace->lead[cut - 1];
            wanted.scale[a] *= pace->scale[cut - 1];
        }
    }
    return known_frame(program, &wanted);
}

const Frame *program_part_frame(Program *program, const Frame *frame, int axis, int64_t first,
                                int64_t extent) {
    Frame wanted = *frame;
    wanted.shape.extent[axis] = extent;
    wanted.lead[axis] -= frame->cut[axis] == FIXED_AXIS ? 0 : first;
    return known_frame(program, &wanted);
}

// A scan that lags on the first axis need not reach its end, since nothing comes after that.
void program_extend_domain(Program *program) {
    int64_t before[MAX_RANK] = {0}, *end = program->domain.extent;
    EACH (planned, program->tasks) {
        const Frame *frame = (*planned)->frame;
        for (int a = 0; task_takes_tickets(&(*planned)->task) && a < frame->shape.rank; a++) {
            int64_t cut = frame->cut[a], lead = frame->lead[a], scale = frame->scale[a];
            if (cut != FIXED_AXIS)
                before[cut] = max64(before[cut], ceil_div(max64(lead, 0), scale));
            if (cut > 0)
                end[cut] = max64(end[cut], ceil_div(max64(frame->shape.extent[a] - lead, 0), scale));
        }
    }
    for (int cut = 0; cut < program->cut_rank; cut++)
        end[cut] += before[cut];
    EACH (each, program->frames)
        for (int a = 0; a < (*each)->shape.rank; a++)
            (*each)->lead[a] -=
                (*each)->cut[a] == FIXED_AXIS ? 0 : before[(*each)->cut[a]] * (*each)->scale[a];
    EACH (load, program->loads)
        for (LoadAxis *axis = (*load)->axis; axis < (*load)->axis + (*load)->source->shape.rank; axis++)
            axis->lead -= axis->map.from == FIXED_AXIS ? 0 : before[axis->map.from] * axis->scale;
}

const Frame *program_narrow_frame(Program *program, const Frame *frame, uint32_t axes) {
    Frame wanted = *frame;
    for (int a = 0; a < frame->shape.rank; a++)
        if (!(axes >> a & 1))
            wanted.shape.extent[a] = min64(1, shape_span(&frame->shape, a, a + 1)),
            wanted.cut[a] = FIXED_AXIS;
    return known_frame(program, &wanted);
}

// The most that a tile covers along an axis. An undecided count stands for one position.
static int64_t most_covered(const LoadAxis *axis, const Shape *tile) {
    int64_t count = axis->count < 0 ? 1 : axis->count;
    return axis->map.from == FIXED_AXIS
               ? count
               : min64(size_add(size_mul(tile->extent[axis->map.from], axis->scale), axis->halo), count);
}

// Returns how many positions a tile covers along an axis, from *first on.
static int64_t covered(const LoadAxis *axis, const Box *tile, int64_t *first) {
    int64_t cut = axis->map.from, count = axis->count < 0 ? 1 : axis->count;
    *first = 0;
    if (cut == FIXED_AXIS)
        return axis->count;
    int64_t begin = tile->origin[cut] * axis->scale + axis->lead,
            length = size_add(size_mul(tile->shape.extent[cut], axis->scale), axis->halo);
    *first = clamp64(begin, 0, count);
    return clamp64(length + min64(begin, 0), 0, count - *first);
}

static LoadAxis frame_axis(const Frame *frame, int a) {
    return (LoadAxis){{frame->cut[a]}, frame->shape.extent[a], frame->scale[a], frame->lead[a]};
}

void frame_box(const Frame *frame, const Box *tile, Box *box) {
    box->shape.rank = frame->shape.rank;
    for (int a = 0; a < frame->shape.rank; a++) {
        LoadAxis axis = frame_axis(frame, a);
        box->shape.extent[a] = covered(&axis, tile, &box->origin[a]);
    }
}

// At most, on the axes from `first` on.
static int64_t frame_span(const Frame *frame, const Shape *tile, int first) {
    int64_t count = 1;
    for (int a = first; a < frame->shape.rank; a++) {
        LoadAxis axis = frame_axis(frame, a);
        count = size_mul(count, most_covered(&axis, tile));
    }
    return count;
}

int64_t frame_count(const Frame *frame, const Shape *tile) {
    return frame_span(frame, tile, 0);
}

void load_selection(const Load *load, const Box *tile, Selection *selection) {
    selection->shape.rank = load->source->shape.rank;
    for (int a = 0; a < selection->shape.rank; a++) {
        const LoadAxis *axis = &load->axis[a];
        int64_t first;
        selection->shape.extent[a] = covered(axis, tile, &first);
        selection->start[a] = axis->map.start + axis->map.step * first;
        selection->step[a] = axis->map.step;
    }
}

void load_largest(const Load *load, const Shape *tile, Selection *selection) {
    load_selection(load, &(Box){.shape = *tile}, selection);
    for (int a = 0; a < selection->shape.rank; a++)
        selection->shape.extent[a] = most_covered(&load->axis[a], tile);
}

void load_passed(const Load *load, const Box *tile, Selection *selection) {
    load_selection(load, tile, selection);
    for (int a = 0; a < selection->shape.rank; a++) {
        LoadAxis axis = load->axis[a];
        if (axis.map.from == FIXED_AXIS || (load->picked && load->picked->axis == a))
            continue;
        selection->start[a] =
            axis.map.start + axis.map.step * (tile->origin[axis.map.from] * axis.scale + axis.lead);
        selection->shape.extent[a] = tile->shape.extent[axis.map.from] * axis.scale;
    }
}

bool load_overlaps(const Load *load, const Shape *tile, const Shape *domain) {
    for (const LoadAxis *axis = load->axis; axis < load->axis + load->source->shape.rank; axis++)
        if (axis->halo && tile->extent[axis->map.from] < domain->extent[axis->map.from])
            return true;
    return false;
}

int64_t load_count(const Load *load, const Shape *tile) {
    int64_t count = 1;
    for (int a = 0; a < load->source->shape.rank; a++)
        count = size_mul(count, most_covered(&load->axis[a], tile));
    return count;
}

static bool load_follows(const Load *load, int axis) {
    for (int a = 0; a < load->source->shape.rank; a++)
        if (load->axis[a].map.from == axis)
            return true;
    return false;
}

int64_t load_repeats(const Load *load, const Shape *tile) {
    int64_t repeats = 1;
    for (int a = 0; a < tile->rank; a++)
        repeats = size_mul(repeats, load_follows(load, a) ? 1 : tile->extent[a]);
    return repeats;
}

int load_repeating_axis(const Load *load, const Shape *part, const Shape *whole) {
    int axis = 0;
    while (axis < whole->rank && (part->extent[axis] >= whole->extent[axis] || load_follows(load, axis)))
        axis++;
    return axis;
}

// The part of its array that a gather's source holds: a load and its cells, a whole result, or a strip.
static void gathered_part(const Step *step, const Box *tile, const Box *strip, Selection *part) {
    Box whole;
    part->shape.rank = 0;
    if (step->kind == STEP_INDEX) {
        *part = (Selection){{1, {1}}, {0}, {1}};
        return;
    }
    if (step->load)
        load_selection(step->load, tile, part);
    if (!step->load && !step->result)
        frame_box(step->in[0]->frame, strip, &whole);
    const Shape *shape = step->load ? &step->input->cell : step->result ? &step->result->shape : &whole.shape;
    for (int a = 0; a < shape->rank; a++) {
        part->start[part->shape.rank] = shape == &whole.shape ? whole.origin[a] : 0;
        part->step[part->shape.rank] = 1;
        part->shape.extent[part->shape.rank++] = shape->extent[a];
    }
}

int64_t gather_strides(const Step *step, const Box *tile, const Box *strip, int64_t *stride) {
    Selection part;
    Box box;
    int64_t own_stride[MAX_RANK], base = 0;
    gathered_part(step, tile, strip, &part);
    frame_box(step->frame, strip, &box);
    shape_strides(&part.shape, 1, own_stride);
    memset(stride, 0, (size_t)box.shape.rank * sizeof *stride);
    for (int a = 0; a < part.shape.rank; a++) {
        AxisMap axis = step->view->axis[a];
        int64_t first = axis.start + (axis.from == FIXED_AXIS ? 0 : axis.step * box.origin[axis.from]);
        base += (first - part.start[a]) / part.step[a] * own_stride[a];
        if (axis.from != FIXED_AXIS)
            stride[axis.from] = axis.step / part.step[a] * own_stride[a];
    }
    return base;
}

typedef struct {
    int64_t offset_bytes, size_bytes;
} Hole;

typedef struct {
    Arena arena;
    const Shape *tile, *strip;
    bool keeps_loads; // for the next strip
    VECTOR(Hole) holes;
    int64_t end_bytes;
} Placer;

static int64_t padded(int64_t size_bytes) {
    return size_add(size_bytes, 255) / 256 * 256;
}

static int64_t register_bytes(const Placer *placer, const Register *reg) {
    return padded(reg->load ? size_mul(load_count(reg->load, placer->tile), reg->per_record)
                            : size_mul(frame_count(reg->frame, placer->strip), type_size(reg->type)));
}

static void place(Placer *placer, Register *reg) {
    int64_t size_bytes = register_bytes(placer, reg);
    for (int k = placer->holes.count - 1; k >= 0; k--)
        if (placer->holes.items[k].size_bytes == size_bytes) {
            reg->offset_bytes = placer->holes.items[k].offset_bytes;
            placer->holes.items[k] = placer->holes.items[--placer->holes.count];
            return;
        }
    reg->offset_bytes = placer->end_bytes;
    placer->end_bytes = size_add(placer->end_bytes, size_bytes);
}

static void vacate_after(Placer *placer, Register *reg, int step) {
    if (!reg || reg->is_constant || reg->last_step != step || (reg->load && placer->keeps_loads))
        return;
    PUSH(&placer->arena, placer->holes, (Hole){reg->offset_bytes, register_bytes(placer, reg)});
    reg->last_step = -1;
}

static int64_t task_scratch_bytes(const Task *task, const Frame *frame, const Shape *strip) {
    int64_t columns = frame_span(frame, strip, task->stage->axis_first + task->stage->axis_count);
    return size_add(size_add(size_mul(frame_count(frame, strip), task->scratch_per_element),
                             size_mul(columns, task->scratch_per_column)),
                    task->scratch_fixed);
}

int64_t program_place(const Program *program, const Shape *tile, const Shape *strip,
                      int64_t *scratch_offset) {
    Placer placer = {.tile = tile, .strip = strip, .keeps_loads = program->runs_in_strips};
    int64_t scratch_bytes = 0;
    for (int s = 0; s < program->steps.count; s++) {
        const Step *step = program->steps.items[s];
        for (int k = -step->n_out; k < step->n_in; k++) {
            Register *reg = k < 0 ? step->out[k + step->n_out] : step->in[k];
            if (reg)
                reg->last_step = s;
        }
    }
    EACH (load, program->loads)
        place(&placer, (*load)->records);
    for (int s = 0; s < program->steps.count; s++) {
        const Step *step = program->steps.items[s];
        if (step->is_in_place) {
            step->out[0]->offset_bytes = step->in[0]->offset_bytes;
            step->in[0]->last_step = -1;
        }
        for (int k = step->is_in_place; k < step->n_out; k++)
            if (step->out[k])
                place(&placer, step->out[k]);
        for (int k = -step->n_out; k < step->n_in; k++)
            vacate_after(&placer, k < 0 ? step->out[k + step->n_out] : step->in[k], s);
        const Task *task = &program->tasks.items[step->task]->task;
        if (step->kind == STEP_TASK)
            scratch_bytes = max64(scratch_bytes, task_scratch_bytes(task, step->frame, strip));
    }
    arena_free(&placer.arena);
    *scratch_offset = placer.end_bytes;
    return size_add(placer.end_bytes, padded(size_add(scratch_bytes, 32 * (int64_t)512)));
}

// A program's geometry and memory.
#include "pipeline/plan/program.h"

const Frame *program_frame(Program *program, const Shape *shape, const Stage *stage) {
    bool has_gap = stage && stage->cuts.whole_lanes && stage->axis_first < program->cut_rank;
    Frame wanted = {*shape, has_gap ? stage->axis_first : 0, has_gap ? stage->axis_count : 0};
    EACH (frame, program->frames)
        if (shape_equal(&(*frame)->shape, shape) && (*frame)->gap_first == wanted.gap_first &&
            (*frame)->gap_count == wanted.gap_count)
            return *frame;
    PUSH(program->arena, program->frames, arena_copy(program->arena, &wanted, sizeof wanted));
    return program->frames.items[program->frames.count - 1];
}

void frame_box(const Frame *frame, const Box *tile, Box *box) {
    box->shape.rank = frame->shape.rank;
    for (int a = 0; a < frame->shape.rank; a++) {
        int cut = frame_cut_axis(frame, a, tile->shape.rank);
        box->origin[a] = cut == FIXED_AXIS ? 0 : tile->origin[cut];
        box->shape.extent[a] = cut == FIXED_AXIS ? frame->shape.extent[a] : tile->shape.extent[cut];
    }
}

int64_t frame_count(const Frame *frame, const Shape *tile) {
    int gap_end = frame->gap_first + frame->gap_count;
    return size_mul(size_mul(shape_count(tile), shape_span(&frame->shape, frame->gap_first, gap_end)),
                    shape_span(&frame->shape, tile->rank + frame->gap_count, frame->shape.rank));
}

void load_selection(const Load *load, const Box *tile, Selection *selection) {
    selection->shape.rank = load->source->shape.rank;
    for (int a = 0; a < selection->shape.rank; a++) {
        AxisMap map = load->axis[a].map;
        selection->start[a] = map.start + (map.from == FIXED_AXIS ? 0 : map.step * tile->origin[map.from]);
        selection->step[a] = map.step;
        selection->shape.extent[a] =
            map.from == FIXED_AXIS ? load->axis[a].count : tile->shape.extent[map.from];
    }
}

int64_t load_count(const Load *load, const Shape *tile) {
    int64_t count = 1;
    for (const LoadAxis *axis = load->axis; axis < load->axis + load->source->shape.rank; axis++)
        count = size_mul(count, axis->map.from == FIXED_AXIS ? axis->count : tile->extent[axis->map.from]);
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
        for (int k = 0; k < step->n_out; k++)
            if (step->out[k])
                place(&placer, step->out[k]);
        for (int k = -step->n_out; k < step->n_in; k++)
            vacate_after(&placer, k < 0 ? step->out[k + step->n_out] : step->in[k], s);
        const Task *task = &program->tasks.items[step->task]->task;
        if (step->kind == STEP_TASK)
            scratch_bytes = max64(
                scratch_bytes, size_add(size_mul(frame_count(step->frame, strip), task->scratch_per_element),
                                        task->scratch_fixed));
    }
    arena_free(&placer.arena);
    *scratch_offset = placer.end_bytes;
    return size_add(placer.end_bytes, padded(size_add(scratch_bytes, 8 * (int64_t)512)));
}

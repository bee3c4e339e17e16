// A program's geometry and memory.
#include "pipeline/plan/program.h"

void frame_box(const Frame *frame, const Box *tile, Box *box) {
    box->shape.rank = frame->shape.rank;
    for (int a = 0; a < frame->shape.rank; a++) {
        box->origin[a] = a < tile->shape.rank ? tile->origin[a] : 0;
        box->shape.extent[a] = a < tile->shape.rank ? tile->shape.extent[a] : frame->shape.extent[a];
    }
}

int64_t frame_count(const Frame *frame, const Shape *tile) {
    return size_mul(shape_count(tile), shape_span(&frame->shape, tile->rank, frame->shape.rank));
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

bool load_repeats(const Load *load, const Shape *domain) {
    int64_t followed = 1;
    for (const LoadAxis *axis = load->axis; axis < load->axis + load->source->shape.rank; axis++)
        followed *= axis->map.from == FIXED_AXIS ? 1 : max64(domain->extent[axis->map.from], 1);
    return followed < shape_count(domain);
}

// The part of its array that a gather's source holds: a whole result, or a load and its cells.
static void gathered_part(const Step *step, const Box *tile, Selection *part) {
    const Shape *whole = step->load ? &step->input->cell : &step->result->shape;
    part->shape.rank = 0;
    if (step->load)
        load_selection(step->load, tile, part);
    for (int a = 0; a < whole->rank; a++) {
        part->start[part->shape.rank] = 0;
        part->step[part->shape.rank] = 1;
        part->shape.extent[part->shape.rank++] = whole->extent[a];
    }
}

void gather_map(const Step *step, const Box *tile, IndexMap *map) {
    Selection part;
    Box box;
    int64_t stride[MAX_RANK], frame_stride[MAX_RANK] = {0};
    gathered_part(step, tile, &part);
    frame_box(step->frame, tile, &box);
    shape_strides(&part.shape, 1, stride);
    map->rank = 0;
    map->base = 0;
    for (int a = 0; a < part.shape.rank; a++) {
        AxisMap axis = step->view->axis[a];
        int64_t first = axis.start + (axis.from == FIXED_AXIS ? 0 : axis.step * box.origin[axis.from]);
        map->base += (first - part.start[a]) / part.step[a] * stride[a];
        if (axis.from != FIXED_AXIS)
            frame_stride[axis.from] = axis.step / part.step[a] * stride[a];
    }
    for (int a = 0; a < box.shape.rank; a++)
        index_map_append(map, box.shape.extent[a], frame_stride[a]);
}

// Views never transpose, so a gather that takes each element of a load exactly once is a copy.
static bool changes_nothing(const Program *program, const Step *step) {
    if (step->kind != STEP_GATHER || !step->load || !shape_is_decided(&step->frame->shape))
        return false;
    int64_t taken = 1;
    for (int a = 0; a < step->view->rank; a++)
        taken *=
            step->view->axis[a].from == FIXED_AXIS ? 1 : step->frame->shape.extent[step->view->axis[a].from];
    return taken == shape_count(&step->frame->shape) &&
           taken == load_count(step->load, &program->domain) * shape_count(&step->input->cell);
}

void program_prune(Program *program) {
    EACH (step, program->steps) {
        for (int k = 0; k < (*step)->n_in; k++)
            if ((*step)->in[k] && (*step)->in[k]->same_as)
                (*step)->in[k] = (*step)->in[k]->same_as;
        if (changes_nothing(program, *step))
            (*step)->out[0]->same_as = (*step)->in[0];
    }
    Step **steps = program->steps.items;
    for (int s = program->steps.count - 1; s >= 0; s--) {
        Step *step = steps[s];
        bool needed = step->is_root;
        for (int k = 0; k < 2; k++)
            needed |= step->out[k] && step->out[k]->is_live;
        for (int k = 0; needed && k < step->n_in; k++)
            if (step->in[k])
                step->in[k]->is_live = true;
        for (int k = 0; step->kind == STEP_TASK && k < 2; k++)
            if (step->out[k] && !step->out[k]->is_live)
                step->out[k] = NULL;
        steps[s] = needed ? step : NULL;
    }
    int kept = 0;
    for (int s = 0; s < program->steps.count; s++)
        if (steps[s])
            steps[kept++] = steps[s];
    program->steps.count = kept;
}

typedef struct {
    int64_t offset_bytes, size_bytes;
} Hole;

typedef struct {
    Arena arena;
    const Shape *tile;
    VECTOR(Hole) holes;
    int64_t end_bytes;
} Placer;

static int64_t padded(int64_t size_bytes) {
    return size_add(size_bytes, 255) / 256 * 256;
}

static int64_t register_bytes(const Register *reg, const Shape *tile) {
    return padded(reg->load ? size_mul(load_count(reg->load, tile), reg->per_record)
                            : size_mul(frame_count(reg->frame, tile), type_size(reg->type)));
}

static void place(Placer *placer, Register *reg) {
    int64_t size_bytes = register_bytes(reg, placer->tile);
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
    if (!reg || reg->is_constant || reg->last_step != step)
        return;
    PUSH(&placer->arena, placer->holes, (Hole){reg->offset_bytes, register_bytes(reg, placer->tile)});
    reg->last_step = -1;
}

int64_t program_place(const Program *program, const Shape *tile, int64_t *scratch_offset) {
    Placer placer = {.tile = tile};
    int64_t scratch_bytes = 0;
    for (int s = 0; s < program->steps.count; s++) {
        const Step *step = program->steps.items[s];
        for (int k = -2; k < step->n_in; k++) {
            Register *reg = k < 0 ? step->out[k + 2] : step->in[k];
            if (reg)
                reg->last_step = s;
        }
    }
    EACH (load, program->loads)
        place(&placer, (*load)->records);
    for (int s = 0; s < program->steps.count; s++) {
        const Step *step = program->steps.items[s];
        for (int k = 0; k < 2; k++)
            if (step->out[k])
                place(&placer, step->out[k]);
        for (int k = -2; k < step->n_in; k++)
            vacate_after(&placer, k < 0 ? step->out[k + 2] : step->in[k], s);
        const Task *task = &program->tasks.items[step->task]->task;
        if (step->kind == STEP_TASK)
            scratch_bytes = max64(
                scratch_bytes, size_add(size_mul(frame_count(step->frame, tile), task->scratch_per_element),
                                        task->scratch_fixed));
    }
    arena_free(&placer.arena);
    *scratch_offset = placer.end_bytes;
    return size_add(placer.end_bytes, padded(size_add(scratch_bytes, 8 * (int64_t)512)));
}

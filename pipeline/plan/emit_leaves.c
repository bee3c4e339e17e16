// Loads and gathers: how inputs and results get into registers.
#include "pipeline/plan/emit.h"

static int64_t last_position(LoadAxis axis) {
    return axis.map.start + (axis.count - 1) * axis.map.step;
}

// A load's halo may grow by one position at a time, which never reads more than a load of its own; or up to
// this size.
static const int64_t HALO_BYTES = 64 * KIB;

// For two that follow the tiles in step: gives `axis` a halo that takes in `other`, if that is small.
static bool add_halo(LoadAxis *axis, LoadAxis other, int64_t position_bytes) {
    int64_t step = axis->map.step;
    if (!step || axis->map.from != other.map.from || step != other.map.step || axis->scale != other.scale ||
        (axis->map.start - other.map.start) % step || axis->count <= 0 || other.count <= 0)
        return false;
    int64_t low = min64(load_start(axis), load_start(&other)),
            halo = (max64(load_start(axis) + axis->halo * step, load_start(&other)) - low) / step,
            first = min64(axis->map.start, other.map.start),
            count = (max64(last_position(*axis), last_position(other)) - first) / step + 1;
    if (halo > axis->halo + 1 && size_mul(halo, position_bytes) > HALO_BYTES)
        return false;
    *axis = (LoadAxis){{axis->map.from, first, step}, count, axis->scale, (low - first) / step, halo};
    return true;
}

// Widens `axis` of a load to take in `other` too, if that reads little that neither needs.
// `position_bytes` is what one more position costs in a row of the file.
static bool widen(LoadAxis *axis, LoadAxis other, int64_t chunk, int64_t position_bytes) {
    if (memcmp(axis, &other, sizeof other) == 0)
        return true;
    if (axis->map.from != FIXED_AXIS || other.map.from != FIXED_AXIS)
        return add_halo(axis, other, position_bytes);
    int64_t first = min64(axis->map.start, other.map.start),
            count = max64(last_position(*axis), last_position(other)) - first + 1;
    if (count > axis->count + other.count && count > chunk && size_mul(count, position_bytes) > 4 * KIB)
        return false;
    *axis = (LoadAxis){{FIXED_AXIS, first, 1}, count};
    return true;
}

static bool absorb(Load *load, const Load *wanted) {
    const SourceInfo *source = load->source;
    Load merged = *load;
    int64_t position_bytes[MAX_RANK];
    shape_strides(&source->shape, source->record_bytes, position_bytes);
    for (int a = 0; a < source->shape.rank; a++)
        if (!widen(&merged.axis[a], wanted->axis[a], source->chunk[a], position_bytes[a]))
            return false;
    *load = merged;
    return true;
}

static bool is_further(const Load *load, const Load *other) {
    for (int a = 0; load->source == other->source && a < load->source->shape.rank; a++)
        if (load->axis[a].map.from != FIXED_AXIS && load_start(&load->axis[a]) != load_start(&other->axis[a]))
            return load_start(&load->axis[a]) > load_start(&other->axis[a]);
    return false;
}

// Of one source's loads, the furthest along comes first. Tiles then follow it, and each decodes its new
// chunks before it asks for those that the tile before is decoding.
static void add_load(Program *program, Load *load) {
    EACH (place, program->loads)
        if (is_further(load, *place)) {
            Load *displaced = *place;
            *place = load;
            load = displaced;
        }
    PUSH(program->arena, program->loads, load);
}

static bool picks_alike(const Picked *a, const Picked *b) {
    return a && b ? a->axis == b->axis && memcmp(&a->picking, &b->picking, sizeof a->picking) == 0 : a == b;
}

static Load *load_for(Emitter *emitter, const SourceInfo *source, const Picked *picked, const View *view) {
    Program *program = emitter->program;
    Load wanted = {.source = source, .picked = picked};
    for (int a = 0; a < source->shape.rank; a++) {
        AxisMap map = view->axis[a];
        int64_t count = map.from == FIXED_AXIS ? 1 : emitter->frame->shape.extent[map.from];
        int64_t cut = count == 1 ? FIXED_AXIS : emitter->frame->cut[map.from];
        if (cut != FIXED_AXIS)
            wanted.axis[a] = (LoadAxis){{cut, map.start, map.step},
                                        count,
                                        emitter->frame->scale[map.from],
                                        emitter->frame->lead[map.from]};
        else
            wanted.axis[a] = (LoadAxis){{FIXED_AXIS, map.start, count == 1 ? 1 : map.step}, max64(count, 0)};
    }
    EACH (load, program->loads)
        if ((*load)->source == source && picks_alike((*load)->picked, picked) && absorb(*load, &wanted))
            return *load;
    Load *load = arena_copy(program->arena, &wanted, sizeof wanted);
    load->records = NEW(program->arena, Register);
    *load->records = (Register){.load = load, .per_record = source->record_bytes};
    add_load(program, load);
    return load;
}

static Step *convert(Emitter *emitter, const InputInfo *input, Load *load) {
    Key key = KEY(KEY_CONVERT, (uintptr_t)input, (uintptr_t)load);
    Step *step = emit_recall(emitter, key);
    if (step)
        return step;
    step = emit_step(emitter, STEP_CONVERT, 1);
    step->in[0] = load->records;
    step->input = input;
    step->load = load;
    for (int k = 0; k < 1 + (input->has_markers && !type_is_float(input->type)); k++) {
        Register *out = emit_output(emitter, step, k, k ? TYPE_U8 : input->type);
        out->load = load;
        out->per_record = shape_count(&input->cell) * type_size(out->type);
    }
    return emit_remember(emitter, key, step);
}

// `like` has the fields that say what to gather from.
static Register *gather(Emitter *emitter, Step like, Register *from, ElemType type) {
    Key key = KEY(KEY_GATHER, (uintptr_t)from, (uintptr_t)like.result, like.of_mask, (uintptr_t)like.view,
                  (uintptr_t)emitter->frame, type);
    Register *known = emit_recall(emitter, key);
    if (known)
        return known;
    Step *step = emit_step(emitter, STEP_GATHER, 1);
    step->in[0] = from;
    step->input = like.input;
    step->load = like.load;
    step->result = like.result;
    step->of_mask = like.of_mask;
    step->view = like.view;
    return emit_remember(emitter, key, emit_output(emitter, step, 0, type));
}

void emit_input(Emitter *emitter, const Node *node, const View *view, Register **data, Register **valid) {
    const Picked *picked = node->kind == NODE_PICKED ? node->picked : NULL;
    const InputInfo *input = picked ? picked->input : node->input;
    View sliced = input->view, stored;
    if (picked) // the picking takes in the slice
        sliced.axis[picked->axis].start = 0, sliced.axis[picked->axis].step = 1;
    view_compose(&sliced, view, &stored);
    for (int a = input->source->shape.rank; a < stored.rank; a++) {
        int64_t cut =
            stored.axis[a].from == FIXED_AXIS ? FIXED_AXIS : emitter->frame->cut[stored.axis[a].from];
        emitter->cell_axis = cut == FIXED_AXIS ? emitter->cell_axis : (int)min64(emitter->cell_axis, cut);
    }
    Load *load = load_for(emitter, input->source, picked, &stored);
    Step like = {.input = input, .load = load, .view = emit_view(emitter, &stored)};
    const Step *converted = input->is_plain ? NULL : convert(emitter, input, load);
    if (!converted)
        load->records->type = input->type;
    *data = gather(emitter, like, converted ? converted->out[0] : load->records, input->type);
    *valid = converted && converted->out[1] ? gather(emitter, like, converted->out[1], TYPE_U8)
                                            : emit_truth(emitter, true);
}

static bool has_missing_integers(const Result *result) {
    return result->stage->outcome.is_done
               ? result->valid && memchr(result->valid, 0, (size_t)shape_count(&result->shape))
               : result->may_be_missing && !type_is_float(result->type);
}

void emit_result(Emitter *emitter, const Result *result, const View *view, Register **data,
                 Register **valid) {
    int64_t stride[MAX_RANK], index = 0;
    bool is_single = true;
    shape_strides(&result->shape, 1, stride);
    for (int a = 0; a < view->rank; a++) {
        is_single &= view->axis[a].from == FIXED_AXIS;
        index += view->axis[a].start * stride[a];
    }
    if (is_single) {
        *data = emit_constant(emitter, result->type,
                              result->stage->outcome.is_done ? scalar_load(result->type, result->data, index)
                                                             : scalar_int(1));
        *valid =
            emit_truth(emitter, !result->stage->outcome.is_done || !result->valid || result->valid[index]);
        return;
    }
    *data = gather(emitter, (Step){.result = result, .view = view}, NULL, result->type);
    *valid = has_missing_integers(result)
                 ? gather(emitter, (Step){.result = result, .of_mask = true, .view = view}, NULL, TYPE_U8)
                 : emit_truth(emitter, true);
}

Register *emit_viewed(Emitter *emitter, Register *reg, const View *view) {
    bool is_same = reg->frame == emitter->frame;
    for (int a = 0; a < view->rank; a++)
        is_same &= view->axis[a].from == a && view->axis[a].start == 0;
    return is_same || reg->is_constant ? reg : gather(emitter, (Step){.view = view}, reg, reg->type);
}

static Register *pad(Emitter *emitter, Step like, Register *reg, Scalar fill) {
    Register *around = emit_constant(emitter, reg->type, fill);
    Key key = KEY(KEY_PAD, (uintptr_t)reg, (uintptr_t)around, (uintptr_t)emitter->frame, (uintptr_t)like.part,
                  (uintptr_t)like.first);
    Register *known = reg == around ? reg : emit_recall(emitter, key);
    if (known)
        return known;
    Step *step = emit_step(emitter, STEP_PAD, 2);
    step->in[0] = reg;
    step->in[1] = around;
    step->part = like.part;
    step->axis = like.axis;
    step->first = like.first;
    return emit_remember(emitter, key, emit_output(emitter, step, 0, reg->type));
}

// Floats are padded with NaN, so they need no mask unless they have one.
void emit_padded(Emitter *emitter, const Frame *part, int axis, int64_t first, Register **data,
                 Register **valid) {
    Step like = {.part = part, .axis = axis, .first = first};
    bool is_real = type_is_float((*data)->type);
    *data = pad(emitter, like, *data, is_real ? scalar_real(NAN) : scalar_int(0));
    *valid = pad(emitter, like, *valid, scalar_int(is_real && is_always(*valid, true)));
}

Register *emit_index(Emitter *emitter, const View *view) {
    if (view->axis[0].from == FIXED_AXIS)
        return emit_constant(emitter, TYPE_I64, scalar_int(view->axis[0].start));
    Step *step = emit_step(emitter, STEP_INDEX, CHECKED + 1);
    step->view = view;
    return emit_output(emitter, step, 0, TYPE_I64);
}

static Register *take(Emitter *emitter, const Node *node, bool of_mask, const View *view, Register *at,
                      Register *valid) {
    const Result *result = node->in[1]->result;
    Key key = KEY(KEY_TAKE, (uintptr_t)result, of_mask, (uintptr_t)view, (uintptr_t)emitter->frame,
                  (uintptr_t)at, (uintptr_t)valid);
    Register *known = emit_recall(emitter, key);
    if (known)
        return known;
    Step *step = emit_step(emitter, STEP_TAKE, CHECKED + 1);
    step->in[0] = at;
    step->in[CHECKED] = valid;
    step->result = result;
    step->of_mask = of_mask;
    step->view = view;
    step->take = node->take;
    return emit_remember(emitter, key, emit_output(emitter, step, 0, of_mask ? TYPE_U8 : result->type));
}

// Whether a result is sure to have no NaN, or if it is of integers no -1.
static bool lacks_marker(const Result *result) {
    bool found = !result->stage->outcome.is_done;
    for (int64_t i = 0, count = shape_count(&result->shape); !found && i < count; i++) {
        Scalar x = scalar_load(result->type, result->data, i);
        found = x.kind == SCALAR_INT ? x.i == -1 : scalar_is_missing(x);
    }
    return !found;
}

Register *emit_is_row(Emitter *emitter, Register *at) {
    const Result *held = at->producer && at->producer->kind == STEP_GATHER ? at->producer->result : NULL;
    return held && lacks_marker(held)
               ? emit_truth(emitter, true)
               : emit_compare(emitter, MAP_DIFFERENT, at, emit_constant(emitter, TYPE_I64, scalar_int(-1)));
}

void emit_take(Emitter *emitter, const Node *node, const View *view, Register *at, Register **data,
               Register **valid) {
    const Result *result = node->in[1]->result;
    if (shape_count(&result->shape) == 0) { // there are no groups
        *data = emit_constant(emitter, result->type, scalar_int(0));
        *valid = emit_truth(emitter, false);
        return;
    }
    Register *asks = *valid = emit_and(emitter, *valid, emit_is_row(emitter, at));
    *data = take(emitter, node, false, view, at, asks);
    Step *step = (*data)->producer;
    if (!step->is_root) {
        step->number = emit_complaint(emitter, position_complaint(emitter->program->arena, node->site,
                                                                  at->type, result->shape.extent[0]));
        (*data)->has_no_nan = type_is_float(result->type) && lacks_marker(result);
    }
    step->is_root = true;
    if (has_missing_integers(result))
        *valid = emit_and(emitter, asks, take(emitter, node, true, view, at, asks));
}

#include "pipeline/plan/lower.h"

Register *lowered_present(Emitter *emitter, const Lowered *x) {
    return mask_excludes_nan(x->valid, x->data) ? x->valid
                                                : emit_and(emitter, x->valid, emit_not_nan(emitter, x->data));
}

Register *lowered_truth(Emitter *emitter, Lowered *x) {
    assert(x);
    if (!x->truth)
        x->truth = emit_and(emitter, x->valid, emit_nonzero(emitter, x->data));
    return x->truth;
}

static Register *falsity(Emitter *emitter, Lowered *x) {
    Register *not_true = emit_not(emitter, lowered_truth(emitter, x));
    return emit_and(emitter, lowered_present(emitter, x), not_true);
}

static Lowered lower_map(Emitter *emitter, const Node *node, Lowered *const *in) {
    Register *valid = in[1] ? emit_and(emitter, in[0]->valid, in[1]->valid) : in[0]->valid;
    Register *operands[3] = {in[0]->data, in[1] ? in[1]->data : NULL};
    if (node->op >= MAP_LESS && in[1]) {
        Register *holds = emit_compare(emitter, node->op, operands[0], operands[1]),
                 *first = lowered_present(emitter, in[0]);
        Register *both = emit_and(emitter, first, lowered_present(emitter, in[1]));
        return (Lowered){holds, both, emit_and(emitter, valid, holds)};
    }
    if (node->op == MAP_NEST && in[2])
        return (Lowered){emit_map(emitter, MAP_NEST, TYPE_I32, operands[0], operands[1], in[2]->data), valid,
                         NULL};
    if ((node->op == MAP_MODULO || node->op == MAP_FLOOR_DIVIDE) && node->type == TYPE_I64)
        valid = emit_and(emitter, valid, emit_nonzero(emitter, operands[1]));
    if (node->op == MAP_TRUNCATE)
        valid = lowered_present(emitter, in[0]);
    return (Lowered){emit_checked(emitter, node->op, node->type, operands, valid, node->site), valid, NULL};
}

static Lowered lower_date(Emitter *emitter, const DateRule *rule, const Lowered *time) {
    if (time->data->is_constant) {
        Scalar value = time->data->constant;
        int64_t part;
        uint8_t has_date;
        Column in = value.kind == SCALAR_REAL
                        ? (Column){TYPE_F64, &value.f}
                        : (Column){value.kind == SCALAR_INT ? TYPE_I64 : TYPE_U64, &value.u};
        date_of_element(&(DateArgs){1, in, *rule, &part, &has_date}, 0, &(DayMemo){0});
        return (Lowered){emit_constant(emitter, TYPE_I64, scalar_int(part)),
                         emit_and(emitter, time->valid, emit_truth(emitter, has_date)), NULL};
    }
    Step *step = emit_step(emitter, STEP_DATE, 1);
    step->in[0] = time->data;
    step->date = rule;
    Register *part = emit_output(emitter, step, 0, TYPE_I64),
             *has_date = emit_output(emitter, step, 1, TYPE_U8);
    return (Lowered){part, emit_and(emitter, time->valid, has_date), NULL};
}

// The result is known if one operand settles it, or both are present.
static Lowered lower_and_or(Emitter *emitter, bool is_and, Lowered *a, Lowered *b) {
    Register *true_a = lowered_truth(emitter, a), *true_b = lowered_truth(emitter, b);
    Register *is_true = (is_and ? emit_and : emit_or)(emitter, true_a, true_b);
    if (is_always(lowered_present(emitter, a), true) && is_always(lowered_present(emitter, b), true))
        return (Lowered){is_true, emit_truth(emitter, true), is_true};
    Register *false_a = falsity(emitter, a), *false_b = falsity(emitter, b);
    return (Lowered){is_true,
                     emit_or(emitter, is_true, (is_and ? emit_or : emit_and)(emitter, false_a, false_b)),
                     is_true};
}

static Lowered lower_choice(Emitter *emitter, const Node *node, Lowered *const *in) {
    Register *first = lowered_truth(emitter, in[0]), *known = lowered_present(emitter, in[0]);
    Register *valid =
        emit_and(emitter, known, emit_map(emitter, MAP_SELECT, TYPE_U8, first, in[1]->valid, in[2]->valid));
    return (Lowered){emit_checked(emitter, MAP_SELECT, node->type,
                                  (Register *[3]){first, in[1]->data, in[2]->data}, valid, node->site),
                     valid, NULL};
}

// Kept out of the recursion, so that its frames stay small.
__attribute__((noinline)) static Lowered combine(Emitter *emitter, const Node *node, const View *view,
                                                 Lowered *const *in) {
    assert(node->kind <= NODE_RESULT || in[0]);
    assert(node->kind != NODE_CHOOSE || (in[1] && in[2]));
    Lowered x = {0};
    switch (node->kind) {
    case NODE_LITERAL:
        return (Lowered){emit_constant(emitter, node->type, node->literal), emit_truth(emitter, true), NULL};
    case NODE_INPUT:
    case NODE_PICKED: emit_input(emitter, node, view, &x.data, &x.valid); return x;
    case NODE_RESULT: emit_result(emitter, node->result, view, &x.data, &x.valid); return x;
    case NODE_MAP: return lower_map(emitter, node, in);
    case NODE_DATE: return lower_date(emitter, node->date, in[0]);
    case NODE_AND:
    case NODE_OR: return lower_and_or(emitter, node->kind == NODE_AND, in[0], in[1]);
    case NODE_NOT:
        x.data = x.truth = falsity(emitter, in[0]);
        x.valid = lowered_present(emitter, in[0]);
        return x;
    case NODE_IS_MISSING:
        x.data = x.truth = emit_not(emitter, lowered_present(emitter, in[0]));
        x.valid = emit_truth(emitter, true);
        return x;
    case NODE_CHOOSE: return lower_choice(emitter, node, in);
    default:
        return (Lowered){in[0]->data, emit_and(emitter, in[0]->valid, lowered_truth(emitter, in[1])), NULL};
    }
}

__attribute__((noinline)) static Status look_through(Lowerer *lowerer, const Node *node, const View **view) {
    View own, composed;
    TRY(node_resolve_view(lowerer->scope, node, &own));
    view_compose(&own, *view, &composed);
    *view = emit_view(&lowerer->emitter, &composed);
    return STATUS_OK;
}

__attribute__((noinline)) static Lowered lower_take(Emitter *emitter, const Node *node, const View *view,
                                                    const Lowered *at) {
    View row;
    Lowered x = {.valid = at->valid};
    view_compose(&node->take->table, view, &row);
    emit_take(emitter, node, emit_view(emitter, &row), at->data, &x.data, &x.valid);
    return x;
}

__attribute__((noinline)) static Lowered lower_generated(Lowerer *lowerer, const Node *node,
                                                         const View *view) {
    Emitter *emitter = &lowerer->emitter;
    if (node->kind == NODE_INDEX)
        return (Lowered){emit_index(emitter, view), emit_truth(emitter, true), NULL};
    Shape sizes = scope_shape(lowerer->scope, node->sizes);
    return (Lowered){emit_constant(emitter, TYPE_I64, scalar_int(shape_count(&sizes))),
                     emit_truth(emitter, true), NULL};
}

// The pace at which a stream has, in each tile, just what `view` sees of it from the current frame.
__attribute__((noinline)) static const Pace *pace_for(const Emitter *emitter, const View *view) {
    const Frame *frame = emitter->frame;
    Pace *pace = NEW(emitter->program->arena, Pace);
    for (int a = 0; a < view->rank; a++) {
        AxisMap map = view->axis[a];
        bool follows = map.from != FIXED_AXIS && frame->cut[map.from] == a;
        pace->scale[a] = follows ? map.step * frame->scale[map.from] : 1;
        pace->lead[a] = follows ? map.start + map.step * frame->lead[map.from] : 0;
    }
    return pace;
}

static Status lower_stream(Lowerer *lowerer, const Result *result, const View *view, Lowered *x) {
    Emitter *emitter = &lowerer->emitter;
    Register *const *outputs;
    TRY(lowerer->lower_stream(lowerer, result->stage, pace_for(emitter, view), &outputs));
    x->data = emit_viewed(emitter, outputs[result->output], view);
    x->valid = result->output == OUTPUT_VALUE ? emit_viewed(emitter, outputs[OUTPUT_MASK], view)
                                              : emit_truth(emitter, true);
    return STATUS_OK;
}

static Status lower(Lowerer *lowerer, const Node *node, const View *view, Lowered **lowered);

// Gives the view of a shift's operand, from the `count` positions of the frame, from *first on, that see any
// of it.
__attribute__((noinline)) static const View *look_back(Lowerer *lowerer, const Node *node, const View *view,
                                                       int64_t *first, int64_t *count) {
    View moved = *view;
    AxisMap *map = &moved.axis[node->shift.axis];
    int64_t length = scope_shape(lowerer->scope, node->shape).extent[node->shift.axis];
    length = length < 0 ? 2 : length; // undecided, so the program only serves an estimate
    map->start -= clamp64(node->shift.places, -length, length);
    *count = positions_within(map->start, map->step,
                              map->from == FIXED_AXIS ? 1
                                                      : shape_span(&lowerer->emitter.frame->shape,
                                                                   (int)map->from, (int)map->from + 1),
                              0, length, first);
    map->start += *first * map->step;
    return emit_view(&lowerer->emitter, &moved);
}

// The operand is lowered in a frame that runs ahead or behind, and has only the positions that it reaches.
__attribute__((noinline)) static Status lower_shift(Lowerer *lowerer, const Node *node, const View *view,
                                                    Lowered *x) {
    Emitter *emitter = &lowerer->emitter;
    const Frame *frame = emitter->frame, *part = frame;
    int axis = (int)view->axis[node->shift.axis].from;
    int64_t first, count;
    Lowered *operand;
    view = look_back(lowerer, node, view, &first, &count);
    if (count == 0) {
        *x = (Lowered){emit_constant(emitter, node->type, scalar_int(0)), emit_truth(emitter, false), NULL};
        return STATUS_OK;
    }
    if (axis != FIXED_AXIS && count < frame->shape.extent[axis])
        emitter->frame = part = program_part_frame(emitter->program, frame, axis, first, count);
    TRY(lower(lowerer, node->in[0], view, &operand));
    emitter->frame = frame;
    *x = (Lowered){operand->data, operand->valid, NULL};
    if (part != frame)
        emit_padded(emitter, part, axis, first, &x->data, &x->valid);
    return STATUS_OK;
}

// `view` indexes the node from the current frame.
static Status lower(Lowerer *lowerer, const Node *node, const View *view, Lowered **lowered) {
    Emitter *emitter = &lowerer->emitter;
    for (; node->kind == NODE_VIEW; node = node->in[0])
        TRY(look_through(lowerer, node, &view));
    Key key = KEY(KEY_NODE, (uintptr_t)node, (uintptr_t)view, (uintptr_t)emitter->frame);
    *lowered = emit_recall(emitter, key);
    if (*lowered)
        return STATUS_OK;
    Lowered *in[3] = {0}, *x = NEW(emitter->program->arena, Lowered);
    if (node->kind == NODE_STREAM) {
        TRY(lower_stream(lowerer, node->result, view, x));
    } else if (node->kind == NODE_SHIFT) {
        TRY(lower_shift(lowerer, node, view, x));
    } else if (node->kind == NODE_TAKE) {
        TRY(lower(lowerer, node->in[0], view, &in[0]));
        *x = lower_take(emitter, node, view, in[0]);
    } else if (node->kind == NODE_INDEX || node->kind == NODE_SIZE) {
        *x = lower_generated(lowerer, node, view);
    } else {
        for (int k = 0; k < 3 && node->in[k]; k++)
            TRY(lower(lowerer, node->in[k], view, &in[k]));
        *x = combine(emitter, node, view, in);
    }
    *lowered = emit_remember(emitter, key, x);
    return STATUS_OK;
}

__attribute__((noinline)) static const View *identity(Emitter *emitter, int rank) {
    View view = view_identity(rank);
    return emit_view(emitter, &view);
}

Status lower_whole(Lowerer *lowerer, const Node *node, Lowered **lowered) {
    return lower(lowerer, node, identity(&lowerer->emitter, node->shape->rank), lowered);
}

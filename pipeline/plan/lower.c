// Turns the stages of a sweep and their expressions into a program. The rules for missing values
// and three-valued logic are here, as operations on masks.
#include "pipeline/plan/emit.h"

// An element is present where `valid` is set and `data` is not NaN.
typedef struct {
    Register *data, *valid;
    Register *truth; // present and not zero; NULL until it is needed
} Lowered;

typedef struct {
    Emitter emitter;
    Graph *graph;
    Stage *const *stages;
    int n_stages;
} Lowerer;

static Status lower(Lowerer *lowerer, const Node *node, const View *view, Lowered **lowered);
static Status lower_task(Lowerer *lowerer, Stage *stage, Lowered **scanned);

static Register *present(Emitter *emitter, const Lowered *x) {
    return mask_excludes_nan(x->valid, x->data) ? x->valid
                                                : emit_and(emitter, x->valid, emit_not_nan(emitter, x->data));
}

static Register *truth(Emitter *emitter, Lowered *x) {
    assert(x);
    if (!x->truth)
        x->truth = emit_and(emitter, x->valid, emit_nonzero(emitter, x->data));
    return x->truth;
}

static Register *falsity(Emitter *emitter, Lowered *x) {
    Register *not_true = emit_not(emitter, truth(emitter, x));
    return emit_and(emitter, present(emitter, x), not_true);
}

static Lowered lower_map(Emitter *emitter, const Node *node, Lowered *const *in) {
    Register *valid = in[1] ? emit_and(emitter, in[0]->valid, in[1]->valid) : in[0]->valid;
    Register *operands[3] = {in[0]->data, in[1] ? in[1]->data : NULL};
    if (node->op >= MAP_LESS && in[1]) {
        Register *holds = emit_compare(emitter, node->op, operands[0], operands[1]),
                 *first = present(emitter, in[0]);
        Register *both = emit_and(emitter, first, present(emitter, in[1]));
        return (Lowered){holds, both, emit_and(emitter, valid, holds)};
    }
    if (node->op == MAP_MODULO && node->type == TYPE_I64)
        valid = emit_and(emitter, valid, emit_nonzero(emitter, operands[1]));
    return (Lowered){emit_checked(emitter, node->op, node->type, operands, valid, node->site), valid, NULL};
}

// The result is known if one operand settles it, or both are present.
static Lowered lower_and_or(Emitter *emitter, bool is_and, Lowered *a, Lowered *b) {
    Register *true_a = truth(emitter, a), *true_b = truth(emitter, b);
    Register *is_true = (is_and ? emit_and : emit_or)(emitter, true_a, true_b);
    if (is_always(present(emitter, a), true) && is_always(present(emitter, b), true))
        return (Lowered){is_true, emit_truth(emitter, true), is_true};
    Register *false_a = falsity(emitter, a), *false_b = falsity(emitter, b);
    return (Lowered){is_true,
                     emit_or(emitter, is_true, (is_and ? emit_or : emit_and)(emitter, false_a, false_b)),
                     is_true};
}

static Lowered lower_choice(Emitter *emitter, const Node *node, Lowered *const *in) {
    Register *first = truth(emitter, in[0]), *known = present(emitter, in[0]);
    Register *valid =
        emit_and(emitter, known, emit_map(emitter, MAP_SELECT, TYPE_U8, first, in[1]->valid, in[2]->valid));
    return (Lowered){emit_checked(emitter, MAP_SELECT, node->type,
                                  (Register *[3]){first, in[1]->data, in[2]->data}, valid, node->site),
                     valid, NULL};
}

// Kept out of the recursion, so that its frames stay small.
__attribute__((noinline)) static Lowered combine(Emitter *emitter, const Node *node, const View *view,
                                                 Lowered *const *in) {
    assert(node->kind == NODE_LITERAL || node->kind == NODE_INPUT || node->kind == NODE_RESULT || in[0]);
    assert(node->kind != NODE_CHOOSE || (in[1] && in[2]));
    Lowered x = {0};
    switch (node->kind) {
    case NODE_LITERAL:
        return (Lowered){emit_constant(emitter, node->type, node->literal), emit_truth(emitter, true), NULL};
    case NODE_INPUT: emit_input(emitter, node->input, view, &x.data, &x.valid); return x;
    case NODE_RESULT: emit_result(emitter, node->result, view, &x.data, &x.valid); return x;
    case NODE_MAP: return lower_map(emitter, node, in);
    case NODE_AND:
    case NODE_OR: return lower_and_or(emitter, node->kind == NODE_AND, in[0], in[1]);
    case NODE_NOT:
        x.data = x.truth = falsity(emitter, in[0]);
        x.valid = present(emitter, in[0]);
        return x;
    case NODE_IS_MISSING:
        x.data = x.truth = emit_not(emitter, present(emitter, in[0]));
        x.valid = emit_truth(emitter, true);
        return x;
    case NODE_CHOOSE: return lower_choice(emitter, node, in);
    default: return (Lowered){in[0]->data, emit_and(emitter, in[0]->valid, truth(emitter, in[1])), NULL};
    }
}

__attribute__((noinline)) static Status look_through(Lowerer *lowerer, const Node *node, const View **view) {
    View own, composed;
    TRY(node_resolve_view(lowerer->graph, node, &own));
    view_compose(&own, *view, &composed);
    *view = emit_view(&lowerer->emitter, &composed);
    return STATUS_OK;
}

// `view` indexes the node from the current frame.
static Status lower(Lowerer *lowerer, const Node *node, const View *view, Lowered **lowered) {
    Emitter *emitter = &lowerer->emitter;
    for (; node->kind == NODE_VIEW; node = node->in[0])
        TRY(look_through(lowerer, node, &view));
    if (node->kind == NODE_SCAN)
        return lower_task(lowerer, node->stage, lowered);
    Key key = KEY(KEY_NODE, (uintptr_t)node, (uintptr_t)view, (uintptr_t)emitter->frame);
    *lowered = emit_recall(emitter, key);
    if (*lowered)
        return STATUS_OK;
    Lowered *in[3] = {0};
    for (int k = 0; k < 3 && node->in[k]; k++)
        TRY(lower(lowerer, node->in[k], view, &in[k]));
    *lowered = emit_remember(emitter, key, NEW(emitter->program->arena, Lowered));
    **lowered = combine(emitter, node, view, in);
    return STATUS_OK;
}

// NULL stands for "all".
static Register *mask_array(Emitter *emitter, Register *mask) {
    return is_always(mask, true) ? NULL : emit_dense(emitter, mask);
}

static const Step *map_step(const Register *reg, MapOp op) {
    return reg->producer && reg->producer->kind == STEP_MAP && reg->producer->op == op ? reg->producer : NULL;
}

// A mask that only says whether an array is within a range need not be made in order to be counted.
static int count_present(Emitter *emitter, Register *data, Register *valid) {
    bool by_mask = mask_excludes_nan(valid, data);
    if (by_mask && is_always(valid, true))
        return COUNT_ALL;
    const Step *both = map_step(valid, MAP_AND),
               *range = by_mask ? map_step(both ? both->in[1] : valid, MAP_WITHIN) : NULL;
    Register *in[4] = {by_mask ? NULL : emit_dense(emitter, data),
                       range ? (both ? both->in[0] : NULL) : mask_array(emitter, valid)};
    if (range)
        in[0] = range->in[0], in[2] = range->in[1], in[3] = range->in[2];
    Key key = KEY(KEY_COUNT, (uintptr_t)in[0], (uintptr_t)in[1], (uintptr_t)in[2], (uintptr_t)in[3]);
    Step *step = emit_recall(emitter, key);
    if (!step) {
        step = emit_remember(emitter, key, emit_step(emitter, STEP_COUNT, COUNT_OF(in)));
        memcpy(step->in, in, sizeof in);
        step->number = emitter->program->n_counters++;
        step->is_root = true;
        Step *plain = range && !both ? emit_recall(emitter, KEY(KEY_COUNT, (uintptr_t)in[0])) : NULL;
        if (plain && plain->is_root) {
            step->also = plain;
            plain->is_root = false;
        }
    }
    return step->number;
}

static const Frame *frame_for(Program *program, const Shape *shape) {
    EACH (frame, program->frames)
        if (shape_equal(&(*frame)->shape, shape))
            return *frame;
    Frame frame = {*shape, program->frames.count};
    PUSH(program->arena, program->frames, arena_copy(program->arena, &frame, sizeof frame));
    return program->frames.items[frame.index];
}

__attribute__((noinline)) static const View *identity(Emitter *emitter, int rank) {
    View view = view_identity(rank);
    return emit_view(emitter, &view);
}

// A scalar has only constants below it, so it folds, unless it overflows.
static Status lower_scalars(Lowerer *lowerer, Task *task) {
    for (int k = 0; k < MAX_SCALARS; k++) {
        const Node *node = task->stage->scalars[k];
        Lowered *x;
        if (!node)
            continue;
        int faults = lowerer->emitter.program->faults.count;
        TRY(lower(lowerer, node, identity(&lowerer->emitter, 0), &x));
        if (lowerer->emitter.program->faults.count > faults &&
            (node->is_constant || lowerer->emitter.program->is_final))
            return FAIL_IN(STATUS_INPUT, lowerer->emitter.program->faults.items[faults],
                           "the result does not fit int64");
        task->scalars[k] =
            x->data->is_constant && is_always(x->valid, true) ? x->data->constant : scalar_real(NAN);
    }
    return STATUS_OK;
}

// Adds the step that runs a task, given its operands and its `where`.
static Step *add_task_step(Emitter *emitter, PlannedTask *planned, Lowered *const *operands, Lowered *where) {
    const Stage *stage = planned->task.stage;
    Register *in[IN_OPERANDS + MAX_OPERANDS] = {0};
    bool counts = !planned->task.is_replay && !stage->is_helper && !stage->counts_itself;
    Lowered used = {operands[0]->data,
                    stage->n_operands > 1 ? present(emitter, operands[0]) : operands[0]->valid, NULL};
    for (int k = 0; k < stage->n_operands; k++) {
        if (k > 0)
            used.valid = emit_and(emitter, used.valid, present(emitter, operands[k]));
        if (counts && k == stage->n_inputs - 1)
            planned->present_counter =
                count_present(emitter, stage->n_operands > 1 ? used.valid : used.data, used.valid);
        in[IN_OPERANDS + k] = emit_dense(emitter, operands[k]->data);
    }
    if (where)
        used.valid = emit_and(emitter, used.valid, truth(emitter, where));
    if (counts)
        planned->used_counter =
            count_present(emitter, stage->n_operands > 1 ? used.valid : used.data, used.valid);
    in[IN_VALID] = mask_array(emitter, used.valid);
    if (stage->needs_flags)
        in[IN_FLAGS] = emit_dense(emitter, present(emitter, &used));
    if (stage->needs_blanks) {
        ElemType type = used.data->type;
        Register *keep = present(emitter, &used),
                 *blank = emit_constant(emitter, type, type_blank(type, false));
        in[IN_BLANKED] = emit_dense(emitter, emit_map(emitter, MAP_SELECT, type, keep, used.data, blank));
    }
    Step *step = emit_step(emitter, STEP_TASK, IN_OPERANDS + stage->n_operands);
    memcpy(step->in, in, (size_t)step->n_in * sizeof(Register *));
    step->is_root = !planned->task.is_replay && !stage->only_counts;
    return step;
}

static Status lower_task(Lowerer *lowerer, Stage *stage, Lowered **scanned) {
    Emitter *emitter = &lowerer->emitter;
    Program *program = emitter->program;
    Key key = KEY(KEY_TASK, (uintptr_t)stage);
    *scanned = emit_recall(emitter, key);
    if (*scanned)
        return STATUS_OK;
    PlannedTask *planned = NEW(program->arena, PlannedTask);
    planned->task.stage = stage;
    planned->task.graph = lowerer->graph;
    planned->task.is_replay = true;
    planned->present_counter = planned->used_counter = COUNT_ALL;
    for (int s = 0; s < lowerer->n_stages; s++)
        planned->task.is_replay &= lowerer->stages[s] != stage;
    int outer_task = emitter->task;
    emitter->task = program->tasks.count;
    PUSH(program->arena, program->tasks, planned);

    graph_settle_shapes(lowerer->graph, stage);
    emitter->frame = frame_for(program, &stage->shape);
    const View *view = identity(emitter, stage->shape.rank);
    Lowered **operands = NEW_ARRAY(program->arena, Lowered *, stage->n_operands), *where = NULL;
    for (int k = 0; k < stage->n_operands; k++)
        TRY(lower(lowerer, stage->operands[k], view, &operands[k]));
    if (stage->where)
        TRY(lower(lowerer, stage->where, view, &where));
    TRY(lower_scalars(lowerer, &planned->task));
    Step *step = add_task_step(emitter, planned, operands, where);

    // Only a scan's are ever used; program_prune drops the others.
    ElemType type = stage->operands[0]->type;
    *scanned = emit_remember(emitter, key, NEW(program->arena, Lowered));
    (*scanned)->data = emit_output(emitter, step, 0, type);
    (*scanned)->valid =
        type_is_float(type) ? emit_truth(emitter, true) : emit_output(emitter, step, 1, TYPE_U8);
    emitter->task = outer_task;
    return stage->type->plan ? stage->type->plan(&planned->task) : STATUS_OK;
}

Status program_compile(Arena *arena, Graph *graph, Stage *const *stages, int n_stages, int cut_rank,
                       bool is_final, Program *program) {
    *program = (Program){.arena = arena,
                         .cut_rank = cut_rank,
                         .domain = graph_shape(graph, &stages[0]->shape),
                         .is_final = is_final};
    program->domain.rank = cut_rank;
    Lowerer lowerer = {{.program = program, .cell_axis = cut_rank}, graph, stages, n_stages};
    for (int s = 0; s < n_stages; s++) {
        Lowered *ignored;
        TRY(lower_task(&lowerer, stages[s], &ignored));
    }
    // An array-typed element is read whole, so it must not be cut.
    if (lowerer.emitter.cell_axis < cut_rank)
        return program_compile(arena, graph, stages, n_stages, lowerer.emitter.cell_axis, is_final, program);
    for (int a = 0; a < cut_rank; a++)
        program->domain.extent[a] = program->domain.extent[a] < 0 ? 1 : program->domain.extent[a];
    program_prune(program);
    return STATUS_OK;
}

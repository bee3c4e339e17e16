#include "pipeline/plan/compile.h"

#include "pipeline/plan/lower.h"
#include "pipeline/plan/optimize.h"
#include "stages/graph/format.h"
#include "stages/task/work.h"

typedef struct {
    Lowerer lowerer; // first, so that one converts to the other
    Graph *graph;
    Stage *const *stages;
    int n_stages;
} Compiler;

// Each pace of a stream is a task of its own, so shifts of shifts of streams multiply them.
enum { MOST_TASKS = 8192 };

// NULL stands for "all".
static Register *mask_array(Emitter *emitter, Register *mask) {
    return is_always(mask, true) ? NULL : emit_dense(emitter, mask);
}

static const Step *map_step(const Register *reg, MapOp op) {
    return reg->producer && reg->producer->kind == STEP_MAP && reg->producer->op == op ? reg->producer : NULL;
}

static bool is_all_present(const Register *data, const Register *valid) {
    return is_always(valid, true) && mask_excludes_nan(valid, data);
}

// A mask that only says whether an array is within a range need not be made in order to be counted, or to
// select. But a mask of what a formula computes is narrower than that, and needs no array of its own.
static const Step *range_step(const Register *mask) {
    const Step *range = map_step(mask, MAP_WITHIN), *before = range ? range->in[0]->producer : NULL;
    return before && before->kind == STEP_MAP ? NULL : range;
}

static int count_present(Emitter *emitter, Register *data, Register *valid) {
    if (is_all_present(data, valid))
        return COUNT_ALL;
    bool by_mask = mask_excludes_nan(valid, data);
    const Step *both = map_step(valid, MAP_AND),
               *range = by_mask ? range_step(both ? both->in[1] : valid) : NULL;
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

// The elements as they are written.
static Register *filled(Emitter *emitter, const Lowered *x) {
    ElemType type = x->data->type;
    Register *keep = lowered_present(emitter, x),
             *fill = emit_constant(emitter, type, type_fill_value(type, false));
    return emit_dense(emitter, emit_map(emitter, MAP_SELECT, type, keep, x->data, fill));
}

// A scalar has only constants below it, so it folds, unless it overflows.
static Status lower_scalars(Lowerer *lowerer, Task *task) {
    const Program *program = lowerer->emitter.program;
    for (int k = 0; k < MAX_SCALARS; k++) {
        const Node *node = task->stage->scalars[k];
        Lowered *x;
        if (!node)
            continue;
        int checks = program->complaints.count;
        TRY(lower_whole(lowerer, node, &x));
        if (program->complaints.count > checks && (node->is_constant || program->is_final))
            return complain(&program->complaints.items[checks], 0);
        task->scalars[k] =
            x->data->is_constant && is_always(x->valid, true) ? x->data->constant : scalar_real(NAN);
    }
    return STATUS_OK;
}

// Gives the first operand, present exactly where an element is used; and counts for the stage's attributes.
static Lowered find_used(Emitter *emitter, PlannedTask *planned, Lowered *const *operands, Lowered *where,
                         const Lowered *ids) {
    const Stage *stage = planned->task.stage;
    bool counts = !planned->task.is_replay && !stage->is_helper && !stage->outcome.passes,
         has_several = stage->n_operands > 1;
    Lowered used = {operands[0]->data,
                    has_several ? lowered_present(emitter, operands[0]) : operands[0]->valid};
    for (int k = 0; k < stage->n_operands; k++) {
        if (k > 0)
            used.valid = emit_and(emitter, used.valid, lowered_present(emitter, operands[k]));
        if (counts && k == stage->n_inputs - 1)
            planned->present_counter =
                stage->tally && !where && !has_several && !stage->groups.ids
                    ? COUNT_TALLY
                    : count_present(emitter, has_several ? used.valid : used.data, used.valid);
    }
    if (where)
        used.valid = emit_and(emitter, used.valid, lowered_truth(emitter, where));
    if (ids)
        used.valid = emit_and(emitter, used.valid, emit_is_row(emitter, ids->data));
    if (counts)
        planned->used_counter =
            stage->tally ? COUNT_TALLY
                         : count_present(emitter, has_several ? used.valid : used.data, used.valid);
    return used;
}

static Step *add_task_step(Emitter *emitter, const Task *task, Lowered *const *operands, const Lowered *used,
                           Register *ids) {
    const Stage *stage = task->stage;
    Register *in[IN_OPERANDS + MAX_OPERANDS] = {[IN_IDS] = ids};
    for (int k = 0; stage->columns & COLUMN_OPERANDS && k < stage->n_operands; k++)
        in[IN_OPERANDS + k] = emit_dense(emitter, k ? operands[k]->data : used->data);
    if (stage->columns & (COLUMN_OPERANDS | COLUMN_FILLED))
        in[IN_VALID] = mask_array(emitter, used->valid);
    if (stage->columns & COLUMN_FLAGS)
        in[IN_FLAGS] = emit_dense(emitter, lowered_present(emitter, used));
    const Step *range = in[IN_FLAGS] && stage->columns & COLUMN_RANGE ? range_step(in[IN_FLAGS]) : NULL;
    if (range && range->in[0] == in[IN_OPERANDS]) {
        in[IN_VALID] = in[IN_FLAGS] = NULL;
        in[IN_LOW] = range->in[1], in[IN_HIGH] = range->in[2];
    }
    if (stage->columns & COLUMN_FILLED)
        in[IN_FILLED] = filled(emitter, used);
    Step *step = emit_step(emitter, STEP_TASK, IN_OPERANDS + stage->n_operands);
    memcpy(step->in, in, (size_t)step->n_in * sizeof(Register *));
    bool is_scan = !stage->aggregate;
    step->is_root = task_has_effect(task) || (stage->overflow && is_scan && !task->is_replay);
    if (stage->overflow && (stage->cuts.whole_lanes || is_scan))
        step->number = emit_complaint(emitter, *stage->overflow);
    return step;
}

// The registers of a task's streams. Where no mask is needed, that is a constant.
static Register **add_outputs(Emitter *emitter, const Stage *stage, Step *step, const Lowered *used,
                              const Pace *pace) {
    Register **outputs = NEW_ARRAY(emitter->program->arena, Register *, N_OUTPUTS);
    outputs[OUTPUT_MASK] = emit_truth(emitter, true);
    EACH_RESULT (result, stage) {
        if (result->storage != RESULT_STREAMED || result->output == OUTPUT_NONE)
            continue;
        const Frame *frame = stage->cuts.whole_lanes
                                 ? program_frame(emitter->program, &result->shape, NULL, pace)
                                 : step->frame;
        outputs[result->output] = emit_output(emitter, step, (int)result->output, result->type);
        outputs[result->output]->frame = frame;
        if (result->may_be_missing && !type_is_float(result->type) &&
            (stage->leaves_gaps || !is_always(used->valid, true))) {
            outputs[OUTPUT_MASK] = emit_output(emitter, step, OUTPUT_MASK, TYPE_U8);
            outputs[OUTPUT_MASK]->frame = frame;
        }
    }
    return outputs;
}

// A stream holds the fill value already. Integers that may be missing are counted, for the file's _FillValue;
// if they are cast, the writer gets their mask and does both.
static Status add_save(Lowerer *lowerer, Result *result, SavedCounters *counters) {
    Emitter *emitter = &lowerer->emitter;
    Lowered *x;
    emitter->frame = program_frame(emitter->program, &result->shape, NULL, NULL);
    TRY(lower_whole(lowerer, result->node, &x));
    Register *written = result->output == OUTPUT_NONE ? filled(emitter, x) : x->data;
    bool has_mask = !type_is_float(result->type) && !is_always(x->valid, true);
    Register *mask = has_mask && format_casts(result) ? emit_dense(emitter, x->valid) : NULL;
    if (has_mask && !mask) {
        Register *fill = emit_constant(emitter, result->type, result_fill_value(result));
        Register *like_fill = emit_and(emitter, x->valid, emit_compare(emitter, MAP_EQUAL, x->data, fill));
        counters->present = count_present(emitter, x->data, x->valid);
        counters->like_fill = count_present(emitter, x->data, like_fill);
    }
    Step *step = emit_step(emitter, STEP_SAVE, 2);
    step->in[0] = written;
    step->in[1] = mask;
    step->result = result;
    step->is_root = true;
    return STATUS_OK;
}

static PlannedTask *add_task(Compiler *compiler, Stage *stage, const Frame *frame) {
    Program *program = compiler->lowerer.emitter.program;
    PlannedTask *planned = NEW(program->arena, PlannedTask);
    planned->task = (Task){stage, compiler->graph, program->arena, .is_replay = true};
    planned->present_counter = planned->used_counter = COUNT_ALL;
    for (int k = 0; k < MAX_RESULTS; k++)
        planned->saved[k].present = COUNT_ALL;
    for (int s = 0; frame == program_frame(program, &stage->shape, stage, NULL) && s < compiler->n_stages;
         s++)
        planned->task.is_replay &= compiler->stages[s] != stage;
    PUSH(program->arena, program->tasks, planned);
    planned->frame = frame;
    return planned;
}

// Ids that all lanes share are computed for one lane. `each` gets them for every element as well, if those
// without a group must be masked: to be counted as unused, or to be left out of what is saved.
static Status lower_ids(Lowerer *lowerer, const Stage *stage, Register **ids, Lowered **each) {
    Emitter *emitter = &lowerer->emitter;
    const Frame *frame = emitter->frame;
    Lowered *x;
    if (!stage->groups.ids)
        return STATUS_OK;
    if (stage->groups.by_position)
        emitter->frame = program_narrow_frame(emitter->program, frame, stage->axes);
    TRY(lower_whole(lowerer, stage->groups.ids, &x));
    *ids = emit_dense(emitter, x->data);
    emitter->frame = frame;
    bool masks = !stage->groups.has_blocks && (!stage->tally || stage->cuts.needs_slabs);
    return masks ? lower_whole(lowerer, stage->groups.ids, each) : STATUS_OK;
}

// A stage that looks ahead works in a frame that leads by as much, and whose lanes go on for as long with
// missing elements.
static void run_ahead(Emitter *emitter, PlannedTask *planned, Lowered *used) {
    const Stage *stage = planned->task.stage;
    const Frame *own = emitter->frame;
    int axis = stage->axis_first;
    planned->frame = emitter->frame =
        program_part_frame(emitter->program, own, axis, 0, own->shape.extent[axis] + stage_lookahead(stage));
    emit_padded(emitter, own, axis, 0, &used->data, &used->valid);
}

// Its outputs are those of the longer lanes, without the first positions.
__attribute__((noinline)) static void fall_back(Emitter *emitter, const Stage *stage, const Frame *frame,
                                                Register **outputs) {
    View later = view_identity(stage->shape.rank);
    later.axis[stage->axis_first].start = stage_lookahead(stage);
    emitter->frame = frame;
    for (int k = OUTPUT_VALUE; k <= OUTPUT_MASK; k++)
        outputs[k] = emit_viewed(emitter, outputs[k], emit_view(emitter, &later));
}

// Only the task that keeps the pace of the tiles counts and saves. The others are replays.
static Status lower_task(Lowerer *lowerer, Stage *stage, const Pace *pace, Register *const **outputs) {
    Emitter *emitter = &lowerer->emitter;
    Program *program = emitter->program;
    stage_resolve_shapes(lowerer->scope, stage);
    const Frame *frame = program_frame(program, &stage->shape, stage, pace);
    Key key = KEY(KEY_TASK, (uintptr_t)stage, (uintptr_t)frame);
    *outputs = emit_recall(emitter, key);
    if (*outputs)
        return STATUS_OK;
    if (program->tasks.count == MOST_TASKS)
        return FAIL_IN(STATUS_RESOURCE, stage->site,
                       "shifts and centred windows need this at too many different places; save a stage "
                       "between them, and read it in a second job");
    int outer_task = emitter->task;
    const Frame *outer_frame = emitter->frame;
    emitter->task = program->tasks.count;
    PlannedTask *planned = add_task((Compiler *)lowerer, stage, frame);
    int64_t ahead = stage_lookahead(stage);
    emitter->frame = ahead ? program_part_frame(program, frame, stage->axis_first, -ahead,
                                                stage->shape.extent[stage->axis_first])
                           : frame;

    Lowered **operands = NEW_ARRAY(program->arena, Lowered *, stage->n_operands), *where = NULL,
            *each_id = NULL;
    Register *ids = NULL;
    TRY(lower_ids(lowerer, stage, &ids, &each_id));
    for (int k = 0; k < stage->n_operands; k++)
        TRY(lower_whole(lowerer, stage->operands[k], &operands[k]));
    if (stage->where)
        TRY(lower_whole(lowerer, stage->where, &where));
    TRY(lower_scalars(lowerer, &planned->task));
    TRY(task_plan(&planned->task));
    Lowered used = find_used(emitter, planned, operands, where, each_id);
    if (ahead)
        run_ahead(emitter, planned, &used);
    Step *step = add_task_step(emitter, &planned->task, operands, &used, ids);
    Register **own = add_outputs(emitter, stage, step, &used, pace);
    if (ahead)
        fall_back(emitter, stage, frame, own);
    *outputs = emit_remember(emitter, key, own);
    EACH_RESULT (result, stage)
        if (result->storage == RESULT_STREAMED && !result->is_unwritten && !planned->task.is_replay)
            TRY(add_save(lowerer, result, &planned->saved[result - stage->results]));
    emitter->task = outer_task;
    emitter->frame = outer_frame;
    return STATUS_OK;
}

Status program_compile(Arena *arena, Graph *graph, Stage *const *stages, int n_stages, int cut_rank,
                       bool is_final, bool on_host, Program *program) {
    stage_resolve_shapes(&graph->scope, stages[0]);
    *program = (Program){
        .arena = arena, .cut_rank = cut_rank, .domain = stage_cut_shape(stages[0]), .is_final = is_final};
    program->domain.rank = cut_rank;
    Compiler compiler = {
        {{.program = program, .cell_axis = cut_rank}, &graph->scope, lower_task}, graph, stages, n_stages};
    for (int s = 0; s < n_stages; s++) {
        Register *const *ignored;
        TRY(lower_task(&compiler.lowerer, stages[s], NULL, &ignored));
    }
    // An array-typed element is read whole, so it must not be cut.
    if (compiler.lowerer.emitter.cell_axis < cut_rank)
        return program_compile(arena, graph, stages, n_stages, compiler.lowerer.emitter.cell_axis, is_final,
                               on_host, program);
    for (int a = 0; a < cut_rank; a++)
        program->domain.extent[a] = program->domain.extent[a] < 0 ? 1 : program->domain.extent[a];
    program_extend_domain(program);
    program_optimize(program, on_host);
    return STATUS_OK;
}

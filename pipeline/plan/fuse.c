#include "pipeline/plan/fuse.h"

typedef struct {
    Program *program;
    Steps done;
    Steps members, waiting; // of the open formula; and counts that must follow it
    Formula *formula;
    Register *held[MAX_TEMPORARIES]; // what each temporary has that a later step may use
    bool is_loaded[MAX_TEMPORARIES]; // and so can be loaded again
    Register *results[MAX_INSTRUCTIONS];
} Fuser;

// A formula loads through a gather, but not a column that is written out for another step anyway.
static const Step *gather_of(const Register *reg) {
    const Step *step = reg->producer;
    return step && step->kind == STEP_GATHER && !(reg->is_written && takes_column(step)) ? step : NULL;
}

static bool is_member(const Step *step) {
    return step->kind >= STEP_TAKE && step->kind <= STEP_MAP;
}

static int temporary_of(const Fuser *fuser, const Register *reg) {
    for (int t = 0; t < MAX_TEMPORARIES; t++)
        if (fuser->held[t] == reg)
            return t;
    return NO_TEMPORARY;
}

static bool uses(const Step *step, const Register *reg) {
    for (int k = 0; k < step->n_in; k++)
        if (step->in[k] == reg)
            return true;
    return false;
}

static bool can_be_given_up(const Fuser *fuser, int t, const Step *step) {
    return !fuser->held[t] || (fuser->is_loaded[t] && !uses(step, fuser->held[t]));
}

static bool has_room(const Fuser *fuser, const Step *step) {
    int loads = 0, spare = 0;
    for (int k = 0; k < step->n_in; k++)
        loads += step->in[k] && !step->in[k]->is_constant && temporary_of(fuser, step->in[k]) == NO_TEMPORARY;
    for (int t = 0; t < MAX_TEMPORARIES; t++)
        spare += can_be_given_up(fuser, t, step);
    return step->frame == fuser->members.items[0]->frame && loads < spare &&
           fuser->formula->args.n_instructions + loads < MAX_INSTRUCTIONS;
}

// Adds an instruction that computes `reg` for `step`, into an empty temporary if there is one.
static Instruction *add_instruction(Fuser *fuser, const Step *step, InstructionKind kind, Register *reg) {
    FormulaArgs *args = &fuser->formula->args;
    int t = temporary_of(fuser, NULL);
    for (int other = 0; t == NO_TEMPORARY; other++)
        t = can_be_given_up(fuser, other, step) ? other : t;
    fuser->held[t] = reg;
    fuser->is_loaded[t] = kind == INSTRUCTION_LOAD;
    fuser->results[args->n_instructions] = kind == INSTRUCTION_LOAD ? NULL : reg;
    args->n_temporaries = (int)max64(args->n_temporaries, t + 1);
    Instruction *instruction = &args->instructions[args->n_instructions++];
    *instruction = (Instruction){.kind = kind, .type = reg->type, .temporary = t};
    return instruction;
}

static Argument argument_for(Fuser *fuser, const Step *step, Register *reg) {
    if (!reg || reg->is_constant)
        return (Argument){reg ? reg->type : TYPE_U8, NO_TEMPORARY, reg ? reg->constant : scalar_int(1)};
    if (temporary_of(fuser, reg) == NO_TEMPORARY) {
        fuser->formula->of[fuser->formula->args.n_instructions].gather = gather_of(reg);
        fuser->formula->of[fuser->formula->args.n_instructions].dense = gather_of(reg) ? NULL : reg;
        add_instruction(fuser, step, INSTRUCTION_LOAD, reg);
    }
    return (Argument){reg->type, temporary_of(fuser, reg)};
}

static void add_member(Fuser *fuser, Step *step) {
    Argument in[CHECKED + 1];
    for (int k = 0; k <= CHECKED; k++)
        in[k] = argument_for(fuser, step, step->in[k]);
    for (int k = 0; k <= CHECKED; k++)
        if (in[k].temporary != NO_TEMPORARY && --step->in[k]->n_users == 0)
            fuser->held[in[k].temporary] = NULL;
    fuser->formula->of[fuser->formula->args.n_instructions].gather = step->kind == STEP_MAP ? NULL : step;
    Instruction *instruction = add_instruction(fuser, step,
                                               step->kind == STEP_TAKE    ? INSTRUCTION_TAKE
                                               : step->kind == STEP_INDEX ? INSTRUCTION_INDEX
                                                                          : INSTRUCTION_MAP,
                                               step->out[0]);
    memcpy(instruction->in, in, sizeof in);
    instruction->op = step->op;
    instruction->check_code = step->number;
    if (step->kind == STEP_TAKE) {
        const Shape *table = &step->result->shape;
        int end = step->take->first + step->take->count;
        instruction->rows = shape_span(table, step->take->first, end);
        instruction->row_stride = shape_span(table, end, table->rank);
    }
    if (!step->out[0]->n_users)
        fuser->held[instruction->temporary] = NULL;
    PUSH(fuser->program->arena, fuser->members, step);
}

// A range test, mask logic and a move of dense arrays each have a kernel that works in the elements' own
// width.
static bool has_own_kernel(const Step *step) {
    MapArgs args = {.op = step->op, .type = step->out[0]->type};
    for (int k = 0; k < 3 && step->in[k]; k++) {
        if (gather_of(step->in[k]))
            return false;
        args.in[k] = (Operand){step->in[k]->type, step->in[k]->is_constant ? NULL : step};
    }
    return step->kind == STEP_MAP &&
           (step->op >= MAP_WITHIN || map_is_move(&args) || map_is_mask_logic(&args));
}

static Step *formula_step(const Fuser *fuser) {
    Arena *arena = fuser->program->arena;
    Formula *formula = fuser->formula;
    int count = formula->args.n_instructions;
    Step *step = NEW(arena, Step);
    *step = (Step){.kind = STEP_FORMULA,
                   .task = fuser->members.items[0]->task,
                   .frame = fuser->members.items[0]->frame,
                   .in = NEW_ARRAY(arena, Register *, count),
                   .out = NEW_ARRAY(arena, Register *, count),
                   .formula = formula};
    for (int k = 0; k < count; k++) {
        const Step *gather = formula->of[k].gather;
        if (formula->args.instructions[k].kind == INSTRUCTION_LOAD)
            step->in[step->n_in++] = gather ? gather->in[0] : (Register *)formula->of[k].dense;
        if (fuser->results[k] && fuser->results[k]->n_users)
            formula->of[k].stored = step->out[step->n_out++] = fuser->results[k];
        step->is_root |= formula->args.instructions[k].check_code != 0;
    }
    return step;
}

static void close_formula(Fuser *fuser) {
    Arena *arena = fuser->program->arena;
    if (!fuser->formula)
        return;
    bool stay_apart = true;
    EACH (member, fuser->members)
        stay_apart &= has_own_kernel(*member);
    // Masks are narrow, so a few such steps are faster on their own.
    if (stay_apart && fuser->members.count <= 3)
        EACH (member, fuser->members)
            PUSH(arena, fuser->done, *member);
    else
        PUSH(arena, fuser->done, formula_step(fuser));
    EACH (step, fuser->waiting)
        PUSH(arena, fuser->done, *step);
    *fuser = (Fuser){fuser->program, fuser->done};
}

// Register.n_users no longer counts the formulas.
static int count_readers(const Program *program, const Register *reg) {
    int count = 0;
    EACH (step, program->steps)
        for (int k = 0; k < (*step)->n_in; k++)
            count += (*step)->in[k] == reg;
    return count;
}

// `steps` start with the formula. A plain count of its result may stand between it and the task.
static bool feeds_aggregate(const Program *program, Step *const *steps, int count) {
    const Step *formula = steps[0], *next = steps[1];
    bool is_counted = count > 2 && formula->n_out == 1 && next->kind == STEP_COUNT &&
                      next->in[0] == formula->out[0] && !next->in[1] && !next->in[2];
    next = steps[1 + is_counted];
    const Task *task = &program->tasks.items[next->task]->task;
    const Stage *stage = task->stage;
    bool is_one_update = task->n_entries > 0 &&
                         (!stage->groups.ids || stage->axis_first + stage->axis_count == stage->shape.rank);
    return formula->n_out == 1 && next->kind == STEP_TASK && stage->aggregate &&
           stage->aggregate->takes_chains && !stage->cuts.whole_lanes && !stage->type->process &&
           is_one_update && stage_axes_are_adjacent(stage) && next->in[next->n_in - 1] == formula->out[0] &&
           count_readers(program, formula->out[0]) == 1 + is_counted;
}

void program_fuse(Program *program) {
    Fuser fuser = {program};
    EACH (step, program->steps)
        for (int k = 0; k < (*step)->n_in; k++)
            if ((*step)->in[k]) {
                (*step)->in[k]->n_users++;
                (*step)->in[k]->is_written |= !is_member(*step);
            }
    EACH (each, program->steps) {
        Step *step = *each;
        if (fuser.formula && (is_member(step) ? !has_room(&fuser, step) : step->kind >= STEP_TASK))
            close_formula(&fuser);
        if (is_member(step) && !fuser.formula)
            fuser.formula = NEW(program->arena, Formula);
        if (is_member(step))
            add_member(&fuser, step);
        else if (step->kind == STEP_COUNT && fuser.formula)
            PUSH(program->arena, fuser.waiting, step);
        else // a conversion or a gather needs nothing of the open formula
            PUSH(program->arena, fuser.done, step);
    }
    close_formula(&fuser);
    program->steps = fuser.done;
    for (int s = 0; s + 1 < program->steps.count; s++) {
        const Step *step = program->steps.items[s];
        if (step->kind == STEP_FORMULA)
            step->formula->feeds_aggregate =
                feeds_aggregate(program, program->steps.items + s, program->steps.count - s);
    }
}

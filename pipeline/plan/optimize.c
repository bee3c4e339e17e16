#include "pipeline/plan/optimize.h"

#include "kernels/convert.h"
#include "pipeline/plan/fuse.h"

static void prune(Program *program) {
    Step **steps = program->steps.items;
    EACH (step, program->steps)
        for (int k = 0; k < (*step)->n_out; k++)
            if ((*step)->out[k])
                (*step)->out[k]->is_live = false;
    for (int s = program->steps.count - 1; s >= 0; s--) {
        Step *step = steps[s];
        bool needed = step->is_root;
        for (int k = 0; k < step->n_out; k++)
            needed |= step->out[k] && step->out[k]->is_live;
        for (int k = 0; needed && k < step->n_in; k++)
            if (step->in[k])
                step->in[k]->is_live = true;
        // A reduction has nowhere else to put its value.
        bool reduces = program->tasks.items[step->task]->task.stage->cuts.whole_lanes;
        for (int k = reduces; step->kind == STEP_TASK && k < step->n_out; k++)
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

// Views never transpose, so a gather that takes each element of a load exactly once is a copy.
static bool changes_nothing(const Program *program, const Step *step) {
    if (step->kind != STEP_GATHER || !step->load || !shape_is_decided(&step->frame->shape))
        return false;
    for (int a = 0; a < step->load->source->shape.rank; a++)
        if (step->load->axis[a].halo)
            return false;
    int64_t taken = 1;
    for (int a = 0; a < step->view->rank; a++)
        taken *=
            step->view->axis[a].from == FIXED_AXIS ? 1 : step->frame->shape.extent[step->view->axis[a].from];
    return taken == shape_count(&step->frame->shape) &&
           taken == load_count(step->load, &program->domain) * shape_count(&step->input->cell);
}

static void skip_copies(const Program *program) {
    EACH (step, program->steps) {
        for (int k = 0; k < (*step)->n_in; k++)
            if ((*step)->in[k] && (*step)->in[k]->same_as)
                (*step)->in[k] = (*step)->in[k]->same_as;
        if (changes_nothing(program, *step))
            (*step)->out[0]->same_as = (*step)->in[0];
    }
}

// Strips pay where the steps make wide arrays of their own. Tickets are taken once for a whole tile.
static bool suits_strips(const Program *program) {
    bool computes = false;
    EACH (planned, program->tasks) {
        if (task_takes_tickets(&(*planned)->task))
            return false;
        computes |= (*planned)->task.stage->cuts.whole_lanes;
    }
    EACH (step, program->steps)
        computes |= (*step)->kind == STEP_TAKE || ((*step)->kind == STEP_MAP && (*step)->op != MAP_SELECT &&
                                                   type_size((*step)->out[0]->type) > 1);
    return computes;
}

static void put_conversions_first(Program *program) {
    Steps ordered = {0};
    for (int is_rest = 0; is_rest < 2; is_rest++)
        EACH (step, program->steps)
            if (((*step)->kind != STEP_CONVERT) == is_rest)
                PUSH(program->arena, ordered, *step);
    program->steps = ordered;
}

// Whether a conversion leaves each element where it is, and no other step needs the records.
static bool may_overwrite(const Program *program, const Step *conversion) {
    const InputInfo *input = conversion->input;
    bool may = conversion->out[0]->per_record == input->source->record_bytes;
    for (int k = 0; k < input->n_runs; k++)
        may &= stored_size(&input->runs[k].conversion) == type_size(input->type);
    EACH (step, program->steps)
        for (int k = 0; k < (*step)->n_in; k++)
            may &= *step == conversion || (*step)->in[k] != conversion->in[0];
    return may;
}

// Whether what a gather takes from stays in place until the strip is done.
static bool has_lasting_source(const Program *program, const Step *gather) {
    return gather->result || (gather->load && program->runs_in_strips);
}

void program_optimize(Program *program, bool on_host) {
    prune(program);
    program->runs_in_strips = on_host && suits_strips(program);
    if (program->runs_in_strips)
        put_conversions_first(program);
    else
        skip_copies(program);
    prune(program);
    EACH (step, program->steps)
        if ((*step)->result && (*step)->kind != STEP_SAVE)
            PUSH(program->arena, program->residents, *step);
    EACH (step, program->steps)
        (*step)->is_in_place = (*step)->kind == STEP_CONVERT && may_overwrite(program, *step);
    program_fuse(program);
    prune(program);
    EACH (step, program->steps)
        if (on_host && (*step)->kind == STEP_GATHER && has_lasting_source(program, *step))
            (*step)->out[0]->alias = ++program->n_aliases;
}

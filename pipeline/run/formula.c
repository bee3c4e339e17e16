#include "pipeline/run/formula.h"

#include "pipeline/plan/fuse.h"

// The strip's axes, with neighbours joined where every array runs through them evenly.
typedef struct {
    int rank;
    int64_t extent[MAX_RANK];
    int64_t stride[MAX_INSTRUCTIONS][MAX_RANK];
} Geometry;

static void join_axes(Geometry *geometry, const Shape *shape, int n_instructions) {
    geometry->rank = 0;
    for (int a = 0; a < shape->rank; a++) {
        if (shape->extent[a] == 1)
            continue;
        bool joins = geometry->rank > 0;
        for (int k = 0; joins && k < n_instructions; k++)
            joins = geometry->stride[k][geometry->rank - 1] == geometry->stride[k][a] * shape->extent[a];
        int own = joins ? geometry->rank - 1 : geometry->rank++;
        geometry->extent[own] = shape->extent[a] * (joins ? geometry->extent[own] : 1);
        for (int k = 0; k < n_instructions; k++)
            geometry->stride[k][own] = geometry->stride[k][a];
    }
    for (int k = 0; geometry->rank == 0 && k < n_instructions; k++)
        geometry->stride[k][0] = 0;
    if (geometry->rank == 0)
        geometry->extent[geometry->rank++] = 1;
}

// Returns where an instruction reads, or gives an index its first value; and sets its strides along the axes
// of `box`.
static const char *source_of(const Worker *worker, const Formula *formula, int k, Instruction *instruction,
                             const Box *box, int64_t *stride) {
    const Step *gather = formula->of[k].gather;
    if (!gather) {
        shape_strides(&box->shape, formula->of[k].dense != NULL, stride);
        return worker_address(worker, formula->of[k].dense);
    }
    int64_t base = gather_strides(gather, &worker->assignment.tile, worker->strip, stride);
    if (gather->kind == STEP_INDEX) {
        instruction->rows = base;
        return NULL;
    }
    return (const char *)(gather->result ? gather->resident : worker_address(worker, gather->in[0])) +
           base * type_size(instruction->type);
}

// Axes beyond a formula's rank get a launch for each position.
Status run_formula(Worker *worker, const Step *step) {
    const Formula *formula = step->formula;
    FormulaArgs args = formula->args;
    Geometry geometry;
    Box box;
    const char *from[MAX_INSTRUCTIONS] = {0};
    frame_box(step->frame, worker->strip, &box);
    int64_t rows[MAX_INSTRUCTIONS] = {0};
    for (int k = 0; k < args.n_instructions; k++) {
        from[k] = source_of(worker, formula, k, &args.instructions[k], &box, geometry.stride[k]);
        rows[k] = args.instructions[k].rows;
    }
    join_axes(&geometry, &box.shape, args.n_instructions);

    int outer = (int)max64(0, geometry.rank - FORMULA_RANK);
    int64_t index[MAX_RANK] = {0}, done = 0, count = 1;
    args.rank = geometry.rank - outer;
    args.error = worker->executor->error;
    for (int a = 0; a < args.rank; a++)
        count *= args.extent[a] = geometry.extent[outer + a];
    do {
        for (int k = 0; k < args.n_instructions; k++) {
            Instruction *instruction = &args.instructions[k];
            char *stored = worker_address(worker, formula->of[k].stored);
            int64_t offset = 0, size = type_size(instruction->type);
            for (int a = 0; a < outer; a++)
                offset += index[a] * geometry.stride[k][a];
            memcpy(instruction->stride, geometry.stride[k] + outer, (size_t)args.rank * sizeof(int64_t));
            instruction->from = from[k] ? from[k] + offset * size : NULL;
            instruction->rows = rows[k] + (instruction->kind == INSTRUCTION_INDEX ? offset : 0);
            instruction->store = stored ? stored + done * size : NULL;
        }
        Chain chain;
        if (formula->feeds_aggregate && chain_of_formula(&args, &chain) &&
            (worker->executor->device->is_host ? chain.suits_cpu : args.rank == 2)) {
            worker->work.chain = chain;
            return STATUS_OK;
        }
        TRY(LAUNCH(&worker->work, formula, &args));
        done += count;
    } while (index_advance(index, geometry.extent, outer));
    return STATUS_OK;
}

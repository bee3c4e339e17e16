// Runs a program's steps on one tile.
#include "pipeline/run/formula.h"
#include "pipeline/run/gather.h"
#include "pipeline/run/trace.h"
#include "pipeline/run/work_ops.h"

// Files that are stored or packed differently get a call each.
static Status run_convert(Worker *worker, const Step *step) {
    const InputInfo *input = step->input;
    Selection loaded;
    load_selection(step->load, &worker->assignment.tile, &loaded);
    if (shape_count(&loaded.shape) == 0)
        return STATUS_OK;
    if (loaded.shape.rank == 0)
        loaded = (Selection){.shape = {1, {1}}, .step = {1}};
    int64_t row_records = shape_span(&loaded.shape, 1, loaded.shape.rank),
            per_record = shape_count(&input->cell);
    int64_t record_bytes = input->source->record_bytes,
            last_row = loaded.start[0] + (loaded.shape.extent[0] - 1) * loaded.step[0];
    for (int k = last_at_or_before(&input->runs->first_row, sizeof(ConversionRun), input->n_runs,
                                   loaded.start[0]);
         k < input->n_runs && input->runs[k].first_row <= last_row; k++) {
        int64_t end = k + 1 < input->n_runs ? input->runs[k + 1].first_row : INT64_MAX, first;
        int64_t rows = positions_within(loaded.start[0], loaded.step[0], loaded.shape.extent[0],
                                        input->runs[k].first_row, end, &first);
        int64_t skipped = first * row_records * per_record;
        if (rows == 0)
            continue;
        ConvertArgs args = {input->runs[k].conversion,
                            rows * row_records * per_record,
                            record_bytes,
                            per_record,
                            (char *)worker_address(worker, step->in[0]) + first * row_records * record_bytes,
                            input->type,
                            (char *)worker_address(worker, step->out[0]) + skipped * type_size(input->type),
                            step->out[1] ? (uint8_t *)worker_address(worker, step->out[1]) + skipped : NULL};
        TRY(LAUNCH(&worker->work, convert, &args));
    }
    return STATUS_OK;
}

static Status run_pad(Worker *worker, const Step *step) {
    Box box, part;
    int axis = step->axis;
    frame_box(step->frame, worker->strip, &box);
    frame_box(step->part, worker->strip, &part);
    PadArgs args = {
        .type = step->out[0]->type,
        .outer = shape_span(&box.shape, 0, axis),
        .length = box.shape.extent[axis],
        .inner = shape_span(&box.shape, axis + 1, box.shape.rank),
        .from = worker_address(worker, step->in[0]),
        .constant = step->in[0]->constant,
        .fill = step->in[1]->constant,
        .first = clamp64(part.origin[axis] + step->first - box.origin[axis], 0, box.shape.extent[axis]),
        .from_length = part.shape.extent[axis],
        .out = worker_address(worker, step->out[0])};
    return LAUNCH(&worker->work, pad, &args);
}

static Check check_of(const Worker *worker, const Step *step) {
    return (Check){step->number ? worker->executor->error : NULL, step->number};
}

static Status run_map(Worker *worker, const Step *step, int64_t count) {
    MapArgs args = {.op = step->op,
                    .count = count,
                    .type = step->out[0]->type,
                    .out = worker_address(worker, step->out[0]),
                    .valid = worker_address(worker, step->in[CHECKED]),
                    .check = check_of(worker, step)};
    for (int k = 0; k < 3 && step->in[k]; k++)
        args.in[k] = (Operand){step->in[k]->type, worker_address(worker, step->in[k]), step->in[k]->constant};
    return LAUNCH(&worker->work, map, &args);
}

static Status run_date(Worker *worker, const Step *step, int64_t count) {
    DateArgs args = {count,
                     {step->in[0]->type, worker_address(worker, step->in[0])},
                     *step->date,
                     worker_address(worker, step->out[0]),
                     worker_address(worker, step->out[1])};
    return LAUNCH(&worker->work, date, &args);
}

static Status run_count(Worker *worker, const Step *step, int64_t count) {
    State *counters = &worker->executor->counters;
    const Register *data = step->in[0] ? step->in[0] : step->in[1];
    CountArgs args;
    args.in = (Column){data->type, worker_address(worker, data), worker_address(worker, step->in[1])};
    args.counts = (int64_t *)state_planes(counters, worker->work.worker)->plane[0] + step->number;
    args.all_present = step->also ? args.counts - step->number + step->also->number : NULL;
    args.shared = counters->shared;
    args.in_range = step->in[2] != NULL;
    if (args.in_range)
        args.low = step->in[2]->constant, args.high = step->in[3]->constant;
    lanes_flat(count, &args.grouping.lanes);
    args.grouping.ids = NULL;
    if (worker->work.chain.rows) {
        worker->work.chain.n_present = args.counts;
        args.in = (Column){TYPE_U8};
    }
    return LAUNCH(&worker->work, count, &args);
}

static Status run_task(Worker *worker, const Step *step, int64_t count) {
    Work *work = &worker->work;
    work->task = &worker->executor->program.tasks.items[step->task]->task;
    work->count = count;
    frame_box(step->frame, worker->strip, &work->box);
    for (int k = 0; k < step->n_in - IN_OPERANDS; k++)
        work->in[k] =
            (Column){work->task->stage->operands[k]->type, worker_address(worker, step->in[IN_OPERANDS + k])};
    work->in[0].valid = worker_address(worker, step->in[IN_VALID]);
    work->flags = worker_address(worker, step->in[IN_FLAGS]);
    if (step->in[IN_LOW])
        work->low = step->in[IN_LOW]->constant, work->high = step->in[IN_HIGH]->constant;
    work->ids = worker_address(worker, step->in[IN_IDS]);
    work->filled = worker_address(worker, step->in[IN_FILLED]);
    for (int k = 0; k < N_OUTPUTS; k++)
        work->out[k] = worker_address(worker, step->out[k]);
    work->check = check_of(worker, step);
    work->scratch = worker->memory + worker->executor->layout.scratch_offset;
    Status status = TRACED(work->task->stage->name, task_process(work));
    work->chain.rows = 0;
    return status;
}

// The strip is a slab of the result. Strips that differ only on axes which that lacks leave it to the first.
static Status run_save(Worker *worker, const Step *step, int64_t count) {
    Box box;
    for (int a = step->frame->shape.rank; a < worker->strip->shape.rank; a++)
        if (worker->strip->origin[a])
            return STATUS_OK;
    frame_box(step->frame, worker->strip, &box);
    return work_ops.save(&worker->work, step->result, worker_address(worker, step->in[0]),
                         worker_address(worker, step->in[1]), box_first_index(&box, &step->frame->shape),
                         count);
}

static Status run_range(Worker *worker, int first, int end) {
    for (int s = first; s < end; s++) {
        const Step *step = worker->executor->program.steps.items[s];
        Box box;
        frame_box(step->frame, worker->strip, &box);
        int64_t count = shape_count(&box.shape);
        worker->task = step->task;
        // A frame that leads or lags has nothing in some tiles, whose loads and tickets others still need.
        if (count == 0 && step->kind != STEP_CONVERT && step->kind != STEP_TASK)
            continue;
        switch (step->kind) {
        case STEP_CONVERT: TRY(run_convert(worker, step)); break;
        case STEP_GATHER: TRY(run_gathers(worker, &s, end)); break;
        case STEP_MAP: TRY(run_map(worker, step, count)); break;
        case STEP_DATE: TRY(run_date(worker, step, count)); break;
        case STEP_COUNT: TRY(run_count(worker, step, count)); break;
        case STEP_TASK: TRY(run_task(worker, step, count)); break;
        case STEP_PAD: TRY(run_pad(worker, step)); break;
        case STEP_SAVE: TRY(run_save(worker, step, count)); break;
        default: TRY(run_formula(worker, step));
        }
    }
    return STATUS_OK;
}

Status run_steps(Worker *worker) {
    const Program *program = &worker->executor->program;
    int whole = program->runs_in_strips ? 0 : program->steps.count;
    while (whole < program->steps.count && program->steps.items[whole]->kind == STEP_CONVERT)
        whole++;
    worker->work.ops = &work_ops;
    worker->strip = &worker->assignment.tile;
    TRY(run_range(worker, 0, whole));
    if (whole == program->steps.count)
        return STATUS_OK;
    TileCursor cursor = {0};
    Status status = STATUS_OK;
    worker->strip = &cursor.tile;
    while (status == STATUS_OK &&
           tiling_next(&worker->executor->layout.strips, &worker->assignment.tile, &cursor))
        status = run_range(worker, whole, program->steps.count);
    worker->strip = NULL;
    return status;
}

Status executor_check_errors(const Executor *executor) {
    ErrorFlag error = {0};
    if (executor->error && executor->device->is_host) {
        error.code = __atomic_load_n(&executor->error->code, __ATOMIC_ACQUIRE);
        error.value = error.code > 0 ? executor->error->value : 0;
    } else if (executor->error) {
        TRY(device_copy_now(executor->device, &error, executor->error, sizeof error));
    }
    return error.code > 0 ? complain(&executor->program.complaints.items[error.code - 1], error.value)
                          : STATUS_OK;
}

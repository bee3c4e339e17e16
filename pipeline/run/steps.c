// Runs a program's steps on one tile, and serves the stages while they do theirs.
#include "base/os.h"
#include "pipeline/run/ranks.h"
#include "pipeline/run/trace.h"
#include "pipeline/run/worker.h"
#include "pipeline/write/output.h"
#include "stages/handover.h"

static Worker *worker_of(Work *work) {
    return (Worker *)work;
}

static Status resume(Work *work) {
    Worker *worker = worker_of(work);
    return ring_enter(&worker->ring, &worker->task_seconds[worker->task]);
}

static Status pause_work(Work *work) {
    return ring_leave(&worker_of(work)->ring);
}

static Status launch(Work *work, KernelId kernel, const void *args) {
    Device *device = worker_of(work)->executor->device;
    TRY(resume(work));
    return device->launch(device, kernel, args);
}

static Status copy_out(void *to, const void *data, int64_t size_bytes, int64_t offset_bytes) {
    memcpy((char *)to + offset_bytes, data, (size_t)size_bytes);
    return STATUS_OK;
}

static Status fetch(Work *work, int slot, const void *data, int64_t size_bytes, const void **on_host) {
    Worker *worker = worker_of(work);
    *on_host = data;
    if (worker->executor->device->is_host)
        return pause_work(work);
    TRY(buffer_reserve(&worker->fetched[slot], size_bytes));
    *on_host = worker->fetched[slot].data;
    return ring_download(&worker->ring, data, size_bytes, copy_out, worker->fetched[slot].data);
}

typedef struct {
    Worker *worker;
    const Sink *sink;
    int64_t first_byte;
} Saving;

static Status write_out(void *context, const void *data, int64_t size_bytes, int64_t offset_bytes) {
    const Saving *saving = context;
    double start = now_seconds();
    Status status =
        TRACED("write", sink_write(saving->sink, data, size_bytes, saving->first_byte + offset_bytes));
    saving->worker->write_seconds += now_seconds() - start;
    return status;
}

static Status save(Work *work, const Result *result, const void *data, int64_t first, int64_t count) {
    int size = type_size(result->type);
    return ring_download(&worker_of(work)->ring, data, count * size, write_out,
                         &(Saving){worker_of(work), result->sink, first * size});
}

typedef struct {
    Task *task;
    Ticket ticket;
} Baton;

static Status move_carry(void *baton, Stream *stream) {
    return handover_carry(((Baton *)baton)->task, ((Baton *)baton)->ticket, stream);
}

static Status relay(Work *work, Ticket ticket, bool receives) {
    TRY(pause_work(work));
    return ranks_relay(worker_of(work)->task * N_TICKETS + (int)ticket, receives, move_carry,
                       &(Baton){work->task, ticket});
}

static Status wait_ticket(Work *work, Ticket ticket) {
    Worker *worker = worker_of(work);
    TRY(pause_work(work));
    // Only a failure breaks a sequencer, and that failure's message is the one that is kept.
    if (!sequencer_wait(&worker->executor->sequencers[worker->task][ticket], worker->assignment.number))
        return FAIL(STATUS_INTERRUPTED, "stopped");
    return worker->assignment.follows_other ? relay(work, ticket, true) : STATUS_OK;
}

static Status pass_ticket(Work *work, Ticket ticket) {
    Worker *worker = worker_of(work);
    if (worker->assignment.precedes_other)
        TRY(relay(work, ticket, false));
    sequencer_pass(&worker->executor->sequencers[worker->task][ticket]);
    return STATUS_OK;
}

static const WorkOps work_ops = {launch, fetch, save, wait_ticket, pass_ticket, pause_work, resume};

static void *address(const Worker *worker, const Register *reg) {
    return reg && !reg->is_constant ? worker->memory + reg->offset_bytes : NULL;
}

// Files that are stored or packed differently get a call each.
static Status run_convert(Worker *worker, const Step *step) {
    const InputInfo *input = step->input;
    Selection loaded;
    load_selection(step->load, &worker->assignment.tile, &loaded);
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
                            (char *)address(worker, step->in[0]) + first * row_records * record_bytes,
                            input->type,
                            (char *)address(worker, step->out[0]) + skipped * type_size(input->type),
                            step->out[1] ? (uint8_t *)address(worker, step->out[1]) + skipped : NULL};
        TRY(LAUNCH(&worker->work, convert, &args));
    }
    return STATUS_OK;
}

static Status run_gather(Worker *worker, const Step *step, int64_t count) {
    GatherArgs args = {
        .count = count, .element_bytes = type_size(step->out[0]->type), .out = address(worker, step->out[0])};
    args.from = step->load ? address(worker, step->in[0]) : step->resident;
    gather_map(step, &worker->assignment.tile, &args.map);
    return LAUNCH(&worker->work, gather, &args);
}

static Status run_map(Worker *worker, const Step *step, int64_t count) {
    MapArgs args = {.op = step->op,
                    .count = count,
                    .type = step->out[0]->type,
                    .out = address(worker, step->out[0]),
                    .valid = address(worker, step->in[IN_CHECKED]),
                    .fault = step->number ? worker->executor->fault : NULL,
                    .fault_code = step->number};
    for (int k = 0; k < 3 && step->in[k]; k++)
        args.in[k] = (Operand){step->in[k]->type, address(worker, step->in[k]), step->in[k]->constant};
    return LAUNCH(&worker->work, map, &args);
}

static Status run_count(Worker *worker, const Step *step, int64_t count) {
    State *counters = &worker->executor->counters;
    const Register *data = step->in[0] ? step->in[0] : step->in[1];
    CountArgs args;
    args.in = (Column){data->type, address(worker, data), address(worker, step->in[1])};
    args.counts =
        (int64_t *)counters->copies[worker->work.worker % counters->n_copies].plane[0] + step->number;
    args.all_present = step->also ? args.counts - step->number + step->also->number : NULL;
    args.shared = counters->shared;
    args.in_range = step->in[2] != NULL;
    if (args.in_range)
        args.low = step->in[2]->constant, args.high = step->in[3]->constant;
    lanes_flat(count, &args.lanes);
    return LAUNCH(&worker->work, count, &args);
}

static Status run_task(Worker *worker, const Step *step, int64_t count) {
    Work *work = &worker->work;
    work->task = &worker->executor->program.tasks.items[step->task]->task;
    work->count = count;
    frame_box(step->frame, &worker->assignment.tile, &work->box);
    for (int k = IN_OPERANDS; k < step->n_in; k++)
        work->in[k - IN_OPERANDS] = (Column){step->in[k]->type, address(worker, step->in[k]), NULL};
    work->in[0].valid = address(worker, step->in[IN_VALID]);
    work->flags = address(worker, step->in[IN_FLAGS]);
    work->blanked = address(worker, step->in[IN_BLANKED]);
    work->out = address(worker, step->out[0]);
    work->out_valid = address(worker, step->out[1]);
    work->scratch = worker->memory + worker->executor->layout.scratch_offset;
    return TRACED(work->task->stage->name, work->task->stage->type->process(work));
}

Status run_steps(Worker *worker) {
    worker->work.ops = &work_ops;
    EACH (each, worker->executor->program.steps) {
        const Step *step = *each;
        int64_t count = frame_count(step->frame, &worker->assignment.tile.shape);
        worker->task = step->task;
        if (count == 0)
            continue;
        switch (step->kind) {
        case STEP_CONVERT: TRY(run_convert(worker, step)); break;
        case STEP_GATHER: TRY(run_gather(worker, step, count)); break;
        case STEP_MAP: TRY(run_map(worker, step, count)); break;
        case STEP_COUNT: TRY(run_count(worker, step, count)); break;
        case STEP_TASK: TRY(run_task(worker, step, count)); break;
        }
    }
    return STATUS_OK;
}

Status executor_check_fault(const Executor *executor) {
    int32_t code = 0;
    if (executor->fault && executor->device->is_host)
        code = __atomic_load_n(executor->fault, __ATOMIC_RELAXED);
    else if (executor->fault)
        TRY(device_copy_now(executor->device, &code, executor->fault, sizeof code));
    return !code ? STATUS_OK
                 : FAIL_IN(STATUS_INPUT, executor->program.faults.items[code - 1],
                           "a result does not fit int64; for float64, multiply an operand by 1.0");
}

// A worker has the device to itself, and is timed, from a launch until it next has to wait for something.
#include "pipeline/run/work_ops.h"

#include "base/os.h"
#include "pipeline/run/ranks.h"
#include "pipeline/run/trace.h"
#include "pipeline/run/worker.h"
#include "pipeline/write/output.h"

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

static Status fetch(Work *work, const void *data, int64_t size_bytes, const void **on_host) {
    Worker *worker = worker_of(work);
    *on_host = data;
    if (worker->executor->device->is_host)
        return pause_work(work);
    TRY(buffer_reserve(&worker->fetched, size_bytes));
    *on_host = worker->fetched.data;
    return ring_download(&worker->ring, data, size_bytes, copy_out, worker->fetched.data);
}

typedef struct {
    Worker *worker;
    const Sink *sink;
    const uint8_t *valid; // on the host
    int64_t first;
} Saving;

static Status write_out(void *context, const void *data, int64_t size_bytes, int64_t offset_bytes) {
    const Saving *saving = context;
    int64_t size = type_size(saving->sink->result->type), done = offset_bytes / size;
    double start = now_seconds();
    Status status =
        TRACED("write", sink_write(saving->sink, data, saving->valid ? saving->valid + done : NULL,
                                   saving->first + done, size_bytes / size));
    saving->worker->write_seconds += now_seconds() - start;
    return status;
}

static Status save(Work *work, const Result *result, const void *data, const uint8_t *valid, int64_t first,
                   int64_t count) {
    const void *mask = NULL;
    if (valid)
        TRY(fetch(work, valid, count, &mask));
    return ring_download(&worker_of(work)->ring, data, count * type_size(result->type), write_out,
                         &(Saving){worker_of(work), result->sink, mask, first});
}

typedef struct {
    Task *task;
    Ticket ticket;
} Baton;

static Status move_carry(void *baton, Stream *stream) {
    return task_serialize_carry(((Baton *)baton)->task, ((Baton *)baton)->ticket, stream);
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

static Status acquire(Work *work, pthread_mutex_t *lock) {
    Status status = lock ? pause_work(work) : STATUS_OK;
    if (lock)
        pthread_mutex_lock(lock);
    return status == STATUS_OK ? resume(work) : status;
}

const WorkOps work_ops = {launch, fetch, save, wait_ticket, pass_ticket, acquire};

#include "stages/aggregate/flat.h"

#include "base/team.h"

static const int64_t HOST_STRETCH = 16 * KIB, DEVICE_STRETCH = 4 * MIB;

static const Result *result_with(const Stage *stage, OutputKind output) {
    EACH_RESULT (result, stage)
        if (result->output == output)
            return result;
    return NULL;
}

Status flat_serialize(Task *task, Stream *stream) {
    return state_serialize(&task->state, stream);
}

typedef struct {
    const Task *task;
    FinalizeArgs all;
    int64_t stretch;
} Finalizing;

static FinalizeArgs stretch_of(const Finalizing *job, int64_t number) {
    FinalizeArgs args = job->all;
    int64_t skipped = number * job->stretch;
    args.skipped = skipped;
    args.count = min64(job->stretch, args.count - skipped);
    args.value = (char *)args.value + skipped * type_size(args.type);
    args.valid = args.valid ? args.valid + skipped : NULL;
    args.companion = args.companion ? args.companion + skipped : NULL;
    args.second = args.second ? args.second + skipped : NULL;
    return args;
}

static void finalize_on_host(void *context, int64_t number) {
    const Finalizing *job = context;
    Device *device = job->task->pool->device;
    FinalizeArgs args = stretch_of(job, number);
    device->launch(device, job->task->stage->aggregate->finalize_kernel, &args); // the host's cannot fail
}

// The system clears a new page when it is first written, which a download would have one thread wait for.
static void touch_pages(void *context, int64_t number) {
    FinalizeArgs args = stretch_of(context, number);
    memset(args.value, 0, (size_t)(args.count * type_size(args.type)));
    if (args.companion)
        memset(args.companion, 0, (size_t)args.count * sizeof *args.companion);
}

static Status finalize_on_device(const Finalizing *job) {
    Pool *pool = job->task->pool;
    int64_t most = min64(job->stretch, job->all.count);
    char *room;
    Finalizing pages = {job->task, job->all, 256 * KIB};
    parallel_for(job->task->threads, ceil_div(job->all.count, pages.stretch), touch_pages, &pages);
    TRY(pool_alloc(pool, ON_DEVICE, 25 * most, job->task->state.purpose, &room));
    for (int64_t number = 0; number * job->stretch < job->all.count; number++) {
        FinalizeArgs host = stretch_of(job, number), args = host;
        args.value = room;
        args.companion = host.companion ? (int64_t *)(void *)(room + 8 * most) : NULL;
        args.valid = host.valid ? (uint8_t *)room + 24 * most : NULL;
        args.second = host.second ? (double *)(void *)(room + 16 * most) : NULL;
        TRY(pool->device->launch(pool->device, job->task->stage->aggregate->finalize_kernel, &args));
        TRY(device_copy_now(pool->device, host.value, args.value, args.count * type_size(args.type)));
        TRY(device_copy_now(pool->device, host.companion, args.companion,
                            host.companion ? args.count * 8 : 0));
        TRY(device_copy_now(pool->device, host.second, args.second, host.second ? args.count * 8 : 0));
        TRY(device_copy_now(pool->device, host.valid, args.valid, host.valid ? args.count : 0));
    }
    pool_free(pool, room);
    return STATUS_OK;
}

Status flat_finalize_entries(Task *task, FinalizeArgs args) {
    Device *device = task->pool->device;
    const Complaint *overflow = task->stage->overflow;
    ErrorFlag error = {0};
    if (!args.count)
        return STATUS_OK;
    state_collect(&task->state);
    args.state = task->state.copies[0];
    args.in_type = task->layout.type;
    args.variant = task->stage->variant;
    args.parameter = task->stage->parameter;
    args.check.code = 1;
    if (overflow)
        TRY(pool_upload(task->pool, &error, sizeof error, task->state.purpose, &args.check.flag));
    Finalizing job = {task, args, device->is_host ? HOST_STRETCH : DEVICE_STRETCH};
    if (device->is_host) {
        parallel_for(task->threads, ceil_div(args.count, job.stretch), finalize_on_host, &job);
    } else {
        TRY(finalize_on_device(&job));
        TRY(device_copy_now(device, &error, args.check.flag, overflow ? sizeof error : 0));
    }
    return overflow && error.code ? complain(overflow, error.value) : STATUS_OK;
}

FinalizeArgs flat_entries_of(const Task *task, const Result *result) {
    const Result *companion = result_with(task->stage, OUTPUT_COMPANION),
                 *second = result_with(task->stage, OUTPUT_SECOND);
    const Shape *shape = &result->shape;
    bool is_first = result == task->stage->results;
    return (FinalizeArgs){
        .first = result->first_entry,
        .count = shape_count(shape),
        .run = task->entry_width > 1 ? shape_span(shape, shape->rank - result->own_rank, shape->rank) : 0,
        .period = task->entry_width,
        .type = result->type,
        .value = result->data,
        .valid = result->valid,
        .companion = is_first && companion ? companion->data : NULL,
        .second = is_first && second ? second->data : NULL};
}

Status flat_finalize(Task *task) {
    EACH_RESULT (result, task->stage)
        if (result->output == OUTPUT_VALUE)
            TRY(flat_finalize_entries(task, flat_entries_of(task, result)));
    return STATUS_OK;
}

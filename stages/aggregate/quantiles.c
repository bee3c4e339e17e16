// Quantiles of lanes and groups of any size, in as many passes as they need (brackets.h). A pass's state is
// its counters, which are flat; the extremes inside its brackets; and a log of keys.
#include "stages/aggregate/flat.h"
#include "stages/aggregate/targets.h"
#include "stages/graph/graph.h"

enum { MOVED_AT_ONCE = 64 * 1024 };

typedef struct {
    Survey survey;
    State extremes;
    CountKeysArgs args; // what all tiles have in common
} Pass;

static int count_sharing(const Graph *graph) {
    int count = 0;
    EACH (stage, graph->stages)
        count += (*stage)->aggregate == &aggregate_quantiles;
    return count;
}

static int64_t count_tags(const Task *task, const Survey *survey) {
    return task->stage->outcome.passes ? survey->n_brackets : task->n_entries;
}

static void layout(Task *task) {
    Pass *pass = task->aggregate_own = NEW(task->arena, Pass);
    const Survey *survey = &pass->survey;
    survey_plan(task, count_sharing(task->graph), &pass->survey);
    task->layout = counts_layout(survey->n_bins);
    task->most_repeats = (int)max64(0, survey->most_passes - 1);
    int64_t own_bytes = survey->log_capacity * LOGGED_BYTES +
                        survey->n_brackets * (int64_t)(sizeof(Bracket) + 16) +
                        size_mul(count_tags(task, survey), 8);
    task->host_bytes += size_add(size_mul(task->n_entries, 4),
                                 max64(own_bytes, survey->later_bytes - state_bytes(&task->layout)));
}

static void combine_extremes(const StateLayout *layout, int64_t count, const Planes *into,
                             const Planes *from) {
    uint64_t *own = into->plane[0];
    const uint64_t *other = from->plane[0];
    (void)layout;
    for (int64_t i = 0; i < count; i++)
        own[i] = other[i] > own[i] ? other[i] : own[i];
}

static Status open_brackets(Task *task, Pass *pass) {
    Survey *survey = &pass->survey;
    const char *purpose = task->state.purpose;
    int64_t brackets_bytes = survey->n_brackets * (int64_t)sizeof(Bracket),
            firsts_bytes = 4 * (task->n_entries + 1);
    TRY(pool_alloc(task->pool, ON_HOST, brackets_bytes, purpose, &survey->brackets));
    TRY(pool_alloc(task->pool, ON_HOST, firsts_bytes, purpose, &survey->first_brackets));
    survey_plan(task, count_sharing(task->graph), survey);
    TRY(pool_upload(task->pool, survey->brackets, brackets_bytes, purpose, &pass->args.brackets));
    return pool_upload(task->pool, survey->first_brackets, firsts_bytes, purpose, &pass->args.first_brackets);
}

static Status open_pass(Task *task) {
    Pass *pass = task->aggregate_own;
    KeyLog *log = &pass->args.log;
    const char *purpose = task->state.purpose;
    if (task->n_entries >= INT32_MAX)
        return FAIL(STATUS_RESOURCE, "%sthere are more than 2^31 lanes and groups", task->stage->owner);
    if (task->stage->outcome.passes)
        TRY(open_brackets(task, pass));
    StateLayout extremes = {2 * pass->survey.n_brackets, TYPE_U64, {{TYPE_U64, 1}}, combine_extremes};
    TRY(state_open(&pass->extremes, &extremes, task->pool, 1, purpose));
    pass->args.extremes = extremes.n_entries ? pass->extremes.copies->plane[0] : NULL;
    pass->args.bits = pass->survey.bits;
    log->capacity = pass->survey.log_capacity;
    TRY(pool_alloc(task->pool, ON_DEVICE, 8 + log->capacity * LOGGED_BYTES, purpose, &log->count));
    log->keys = (uint64_t *)log->count + 1;
    log->tags = (int32_t *)(log->keys + log->capacity);
    return device_copy_now(task->pool->device, log->count, &(int64_t){0}, 8);
}

static Status update(Work *work, const Batch *batch) {
    const Pass *pass = work->task->aggregate_own;
    CountKeysArgs args = pass->args;
    args.in = batch->in;
    args.grouping = batch->grouping;
    args.counts = batch->state->plane[0];
    args.shared = batch->shared;
    TRY(LAUNCH(work, count_keys, &args));
    if (!pass->survey.stride)
        return STATUS_OK;
    const Lanes *lanes = &batch->grouping.lanes;
    uint64_t seed = scramble((uint64_t)lanes->kept.base) + (uint64_t)lanes->along.base;
    return LAUNCH(work, sample,
                  &((SampleArgs){batch->in, batch->grouping, pass->survey.stride, scramble(seed), args.log}));
}

static Status count_logged(Device *device, const KeyLog *log, int64_t *count) {
    TRY(device_copy_now(device, count, log->count, sizeof *count));
    *count = min64(*count, log->capacity);
    return STATUS_OK;
}

// Writes `count` items of a log's array; or reads them to the place `held`, and drops what does not fit.
static Status move_items(Task *task, char *items, int64_t size, int64_t held, int64_t count, Stream *stream) {
    Device *device = task->pool->device;
    int64_t capacity = ((const Pass *)task->aggregate_own)->args.log.capacity;
    Buffer piece = {0};
    Status status = buffer_reserve(&piece, min64(count, MOVED_AT_ONCE) * size);
    for (int64_t done = 0; done < count && status == STATUS_OK; done += MOVED_AT_ONCE) {
        int64_t n = min64(count - done, MOVED_AT_ONCE), fitting = min64(n, capacity - held - done);
        if (!stream->reads)
            TRY_GOTO(device_copy_now(device, piece.data, items + done * size, n * size));
        TRY_GOTO(stream_move(stream, piece.data, n * size));
        if (stream->reads && fitting > 0)
            TRY_GOTO(device_copy_now(device, items + (held + done) * size, piece.data, fitting * size));
    }
done:
    buffer_free(&piece);
    return status;
}

static Status serialize(Task *task, Stream *stream) {
    Pass *pass = task->aggregate_own;
    const KeyLog *log = &pass->args.log;
    int64_t held;
    TRY(flat_serialize(task, stream));
    TRY(state_serialize(&pass->extremes, stream));
    TRY(count_logged(task->pool->device, log, &held));
    int64_t count = held;
    TRY(MOVE(stream, count));
    TRY(move_items(task, (char *)log->keys, sizeof *log->keys, held, count, stream));
    TRY(move_items(task, (char *)log->tags, sizeof *log->tags, held, count, stream));
    held += stream->reads ? count : 0;
    return device_copy_now(task->pool->device, log->count, &held, sizeof held);
}

// Orders the keys by tag, in place. `starts` has room for twice n_tags + 1.
static void group_by_tag(uint64_t *keys, int32_t *tags, int64_t count, int64_t n_tags, int32_t *starts) {
    int32_t *next = starts + n_tags + 1;
    memset(starts, 0, (size_t)(n_tags + 1) * sizeof *starts);
    for (int64_t i = 0; i < count; i++)
        starts[tags[i] + 1]++;
    for (int64_t tag = 0; tag < n_tags; tag++)
        next[tag] = starts[tag], starts[tag + 1] += starts[tag];
    // Each swap puts one key where it belongs. Going on to the next without waiting lets the cache misses
    // overlap.
    for (int64_t left = n_tags > 1 ? count : 0; left;)
        for (int64_t tag = 0; tag < n_tags; tag++)
            for (int64_t i = next[tag]; i < starts[tag + 1]; i++, left--) {
                uint64_t key = keys[i];
                int32_t own = tags[i], to = next[own]++;
                keys[i] = keys[to], tags[i] = tags[to];
                keys[to] = key, tags[to] = own;
            }
}

static Status fetch_log(Task *task, const Pass *pass, Findings *findings) {
    const KeyLog *log = &pass->args.log;
    const char *purpose = task->state.purpose;
    int64_t count, n_tags = count_tags(task, &pass->survey);
    int32_t *tags, *starts;
    TRY(count_logged(task->pool->device, log, &count));
    if (!count)
        return STATUS_OK;
    TRY(pool_download(task->pool, log->keys, count * 8, purpose, &findings->keys));
    TRY(pool_download(task->pool, log->tags, count * 4, purpose, &tags));
    TRY(pool_alloc(task->pool, ON_HOST, 8 * n_tags + 4, purpose, &starts));
    group_by_tag(findings->keys, tags, count, n_tags, starts);
    findings->starts = starts;
    return STATUS_OK;
}

static Status finalize(Task *task) {
    const Pass *pass = task->aggregate_own;
    Findings findings = {&pass->survey};
    if (!task->n_entries)
        return STATUS_OK;
    state_collect(&task->state);
    TRY(pool_download(task->pool, task->state.copies->plane[0], state_bytes(&task->layout),
                      task->state.purpose, &findings.counts));
    TRY(pool_download(task->pool, pass->args.extremes, state_bytes(&pass->extremes.layout),
                      task->state.purpose, &findings.extremes));
    TRY(fetch_log(task, pass, &findings));
    task->repeats = !targets_narrow(task, &findings);
    return STATUS_OK;
}

const Aggregate aggregate_quantiles = {.layout = layout,
                                       .open = open_pass,
                                       .update = update,
                                       .serialize = serialize,
                                       .finalize = finalize,
                                       .of_whole_lanes = &aggregate_lane_quantiles};

// Each entry's best `parameter` elements and their positions; with the variant 1, its smallest.
//
// The state is a shortlist for each entry, on the host (kernels/selection.h). A kernel picks the elements of
// a tile that rank before their entry's bar, which soon are few. A GPU has a copy of the bars that may lag.
#include <stdatomic.h>

#include "base/team.h"
#include "kernels/selection.h"
#include "stages/aggregate/aggregate.h"
#include "stages/graph/results.h"

enum { N_LOCKS = 64, ENTRIES_PER_LOCK = 256, FETCHED_AT_ONCE = 16 * 1024, MOVED_AT_ONCE = 1024 };

typedef struct {
    int64_t capacity; // of each
    int64_t *counts;
    Ranked *items, *bars;
    pthread_mutex_t locks[N_LOCKS];
    Ranked *device_bars;         // the same as `bars` on the CPU
    _Atomic int64_t n_contended; // since they were copied
    pthread_mutex_t copying;
} Shortlists;

static int64_t capacity_of(const Stage *stage) {
    return shortlist_capacity(stage->parameter, stage_lane_length(stage));
}

static Shortlist shortlist_of(const Task *task, int64_t entry) {
    const Shortlists *all = task->aggregate_own;
    return (Shortlist){task->stage->parameter, all->capacity, all->counts + entry,
                       all->items + entry * all->capacity, all->bars + entry};
}

static int64_t shortlists_bytes(const Task *task) {
    return size_mul(task->n_entries,
                    size_add(size_mul(size_add(capacity_of(task->stage), 1), sizeof(Ranked)), 8));
}

static void layout(Task *task) {
    if (task->stage->cuts.whole_lanes) {
        task->scratch_fixed += size_mul(capacity_of(task->stage), sizeof(Ranked));
        return;
    }
    task->host_bytes = size_add(task->host_bytes, shortlists_bytes(task));
    task->scratch_per_element += sizeof(Contender);
}

static Status open_shortlists(Task *task) {
    Shortlists *all = task->aggregate_own = NEW(task->arena, Shortlists);
    all->capacity = capacity_of(task->stage);
    all->copying = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    for (int k = 0; k < N_LOCKS; k++)
        all->locks[k] = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
    TRY(pool_alloc(task->pool, ON_HOST, shortlists_bytes(task), task->state.purpose, &all->bars));
    all->items = all->bars + task->n_entries;
    all->counts = (int64_t *)(all->items + task->n_entries * all->capacity);
    for (int64_t entry = 0; entry < task->n_entries; entry++)
        all->bars[entry] = lowest_bar(), all->counts[entry] = 0;
    return pool_upload(task->pool, task->n_entries ? all->bars : NULL,
                       task->n_entries * (int64_t)sizeof(Ranked), task->state.purpose, &all->device_bars);
}

// Last first: of ascending data, the end of a tile then raises the bar over all the rest.
static void offer(const Task *task, const Contender *contenders, int64_t count) {
    Shortlists *all = task->aggregate_own;
    pthread_mutex_t *held = NULL;
    for (int64_t k = count - 1; k >= 0; k--) {
        int64_t entry = contenders[k].entry;
        if (!ranks_before(contenders[k].element, bar_load(&all->bars[entry])))
            continue;
        pthread_mutex_t *lock = &all->locks[entry / ENTRIES_PER_LOCK % N_LOCKS];
        if (held && lock != held)
            pthread_mutex_unlock(held);
        if (lock != held)
            pthread_mutex_lock(held = lock);
        Shortlist list = shortlist_of(task, entry);
        shortlist_offer(&list, contenders[k].element);
    }
    if (held)
        pthread_mutex_unlock(held);
}

static Status copy_bars(const Task *task) {
    const Shortlists *all = task->aggregate_own;
    int64_t most = min64(task->n_entries, 4 * (int64_t)FETCHED_AT_ONCE);
    Buffer buffer = {0};
    Status status = buffer_reserve(&buffer, most * (int64_t)sizeof(Ranked));
    for (int64_t first = 0; first < task->n_entries && status == STATUS_OK; first += most) {
        int64_t count = min64(most, task->n_entries - first);
        for (int64_t k = 0; k < count; k++)
            ((Ranked *)(void *)buffer.data)[k] = bar_load(&all->bars[first + k]);
        status = device_copy_now(task->pool->device, all->device_bars + first, buffer.data,
                                 count * (int64_t)sizeof(Ranked));
    }
    buffer_free(&buffer);
    return status;
}

// The bars are copied once that costs no more than the contenders since the last time did.
static Status refresh_bars(Work *work, int64_t n_contended) {
    const Task *task = work->task;
    Shortlists *all = task->aggregate_own;
    if (all->device_bars == all->bars ||
        atomic_fetch_add(&all->n_contended, n_contended) + n_contended < task->n_entries)
        return STATUS_OK;
    all->n_contended = 0;
    Status status = work->ops->acquire(work, &all->copying);
    if (status == STATUS_OK)
        status = copy_bars(task);
    pthread_mutex_unlock(&all->copying);
    return status;
}

static Status update(Work *work, const Batch *batch) {
    const Task *task = work->task;
    ContendersArgs args = {batch->in, batch->grouping, task->stage->variant,
                           ((const Shortlists *)task->aggregate_own)->device_bars};
    args.out = work_scratch(work, lanes_elements(&batch->grouping.lanes) * (int64_t)sizeof(Contender));
    args.n_out = work_scratch(work, sizeof *args.n_out);
    int64_t count;
    TRY(LAUNCH(work, contenders, &args));
    TRY(work_fetch_count(work, args.n_out, &count));
    // Before the bars have risen, and on ascending data, a GPU should not send all of its tile.
    const Grouping *grouping = &batch->grouping;
    int64_t entries =
        grouping->lanes.outer * grouping->lanes.inner * (grouping->ids ? grouping->n_groups : 1);
    if (!task->pool->device->is_host &&
        count / 4 > max64(FETCHED_AT_ONCE, size_mul(entries, task->stage->parameter))) {
        args.k = task->stage->parameter;
        TRY(LAUNCH(work, contenders, &args));
        TRY(work_fetch_count(work, args.n_out, &count));
    }
    for (int64_t end = count; end > 0; end -= FETCHED_AT_ONCE) {
        int64_t n = min64(end, FETCHED_AT_ONCE);
        const void *fetched;
        TRY(work->ops->fetch(work, args.out + end - n, n * (int64_t)sizeof(Contender), &fetched));
        offer(task, fetched, n);
    }
    return refresh_bars(work, count);
}

// The items of all entries, as contenders.
static Status serialize(Task *task, Stream *stream) {
    const Shortlists *all = task->aggregate_own;
    int64_t total = 0;
    for (int64_t entry = 0; !stream->reads && entry < task->n_entries; entry++) {
        Shortlist list = shortlist_of(task, entry);
        shortlist_cut(&list);
        total += *list.count;
    }
    TRY(MOVE(stream, total));
    for (int64_t entry = 0, item = 0; total > 0; total -= MOVED_AT_ONCE) {
        Contender piece[MOVED_AT_ONCE];
        int64_t count = min64(total, MOVED_AT_ONCE);
        for (int64_t k = 0; !stream->reads && k < count; k++) {
            while (item == all->counts[entry])
                entry++, item = 0;
            piece[k] = (Contender){all->items[entry * all->capacity + item++], entry};
        }
        TRY(stream_move(stream, piece, count * (int64_t)sizeof *piece));
        if (stream->reads)
            offer(task, piece, count);
    }
    return STATUS_OK;
}

static TopResults results_at(const Stage *stage, void *values, uint8_t *valid, int64_t *indices) {
    return (TopResults){stage->results[0].type,
                        stage->variant,
                        stage->parameter,
                        values,
                        result_fill_value(&stage->results[0]),
                        valid,
                        indices};
}

static void write_entries(void *context, int64_t number) {
    const Task *task = context;
    const Result *values = task->stage->results, *indices = values + 1;
    TopResults results = results_at(task->stage, values->data, values->valid, indices->data);
    int64_t stretch = ceil_div(task->n_entries, task->threads);
    for (int64_t entry = number * stretch; entry < min64(task->n_entries, (number + 1) * stretch); entry++) {
        Shortlist list = shortlist_of(task, entry);
        shortlist_write(&list, &results, entry);
    }
}

static Status finalize(Task *task) {
    parallel_for(task->threads, min64(task->threads, task->n_entries), write_entries, task);
    return STATUS_OK;
}

static Status reduce_lanes(Work *work, const Batch *batch, const FinalizeArgs *results) {
    LaneTopArgs args = {batch->in, batch->grouping.lanes, results->starts,
                        results_at(work->task->stage, results->value, results->valid, results->companion),
                        work_scratch(work, 0)};
    return LAUNCH(work, lane_top, &args);
}

const Aggregate aggregate_top = {.layout = layout,
                                 .open = open_shortlists,
                                 .update = update,
                                 .serialize = serialize,
                                 .finalize = finalize,
                                 .reduce_lanes = reduce_lanes};

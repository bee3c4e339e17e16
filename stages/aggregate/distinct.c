// The distinct values of the first operand, ascending. The state is a hash set of their order-preserving
// keys, on the host. Threads insert into it side by side, and one of them grows it while the others wait.
#include "kernels/cpu/sort.h"
#include "stages/aggregate/aggregate.h"
#include "stages/graph/graph.h"

enum { INSERTED_AT_ONCE = 256, LEAST_SUSPECT_KEYS = 100 };

typedef struct {
    pthread_rwlock_t lock;    // held for writing to grow
    _Atomic uint64_t *places; // 0 where there is no key
    int64_t capacity;         // a power of two
    _Atomic int64_t count, n_seen;
    atomic_bool has_zero;
} KeySet;

static Status too_many(const Task *task, Status status) {
    const Stage *stage = task->stage;
    return FAIL_IN(
        status, stage->site,
        "this key has %s distinct values or more, too many groups for `memory`; to group by ranges, give "
        "it `bins`",
        count_text(((KeySet *)task->aggregate_own)->count).text);
}

static Status allocate(const Task *task, int64_t size_bytes, void *data) {
    Status status = pool_alloc(task->pool, ON_HOST, size_bytes, "a key's values", data);
    return status == STATUS_OK ? status : too_many(task, status);
}

// Says whether the key is new.
static bool insert(KeySet *set, uint64_t key) {
    if (!key)
        return !atomic_load_explicit(&set->has_zero, memory_order_relaxed) &&
               !atomic_exchange(&set->has_zero, true);
    for (uint64_t mask = (uint64_t)set->capacity - 1, place = scramble(key) >> 20 & mask;;
         place = (place + 1) & mask) {
        uint64_t found = atomic_load_explicit(&set->places[place], memory_order_relaxed);
        if (!found && atomic_compare_exchange_strong(&set->places[place], &found, key))
            return true;
        if (found == key)
            return false;
    }
}

// There must be room for what every thread may be inserting.
static bool is_crowded(const Task *task, const KeySet *set) {
    return set->count + (int64_t)INSERTED_AT_ONCE * task->threads > set->capacity / 2;
}

static Status grow(const Task *task, KeySet *set) {
    while (is_crowded(task, set)) {
        _Atomic uint64_t *old = set->places, *places;
        int64_t old_capacity = set->capacity, capacity = max64(1024, 2 * old_capacity);
        if (set->count >= INT32_MAX / 2)
            return too_many(task, STATUS_RESOURCE);
        TRY(allocate(task, capacity * 8, &places));
        set->places = memset((void *)places, 0, (size_t)capacity * 8);
        set->capacity = capacity;
        for (int64_t place = 0; place < old_capacity; place++)
            if (old[place])
                insert(set, old[place]);
        pool_free(task->pool, (void *)old);
    }
    return STATUS_OK;
}

// Takes up to INSERTED_AT_ONCE keys.
static Status insert_all(const Task *task, const uint64_t *keys, int64_t count) {
    KeySet *set = task->aggregate_own;
    pthread_rwlock_rdlock(&set->lock);
    while (is_crowded(task, set)) {
        pthread_rwlock_unlock(&set->lock);
        pthread_rwlock_wrlock(&set->lock);
        Status status = grow(task, set);
        pthread_rwlock_unlock(&set->lock);
        TRY(status);
        pthread_rwlock_rdlock(&set->lock);
    }
    // Most keys are known, and in their first place or the next. Finding those takes no branch.
    const uint64_t mask = (uint64_t)set->capacity - 1;
    _Atomic uint64_t *places = set->places;
    uint64_t first[INSERTED_AT_ONCE], others[INSERTED_AT_ONCE];
    bool is_other[INSERTED_AT_ONCE]; // apart from the packing, whose stores would hold back the loads
    int64_t added = 0, n_others = 0;
    for (int64_t i = 0; i < count; i++) {
        first[i] = scramble(keys[i]) >> 20 & mask;
        __builtin_prefetch((const void *)&places[first[i]]);
    }
    for (int64_t i = 0; i < count; i++) {
        uint64_t found = atomic_load_explicit(&places[first[i]], memory_order_relaxed),
                 next = atomic_load_explicit(&places[(first[i] + 1) & mask], memory_order_relaxed);
        is_other[i] = ((found != keys[i]) & (next != keys[i])) | !keys[i];
    }
    for (int64_t i = 0; i < count; i++) {
        others[n_others] = keys[i];
        n_others += is_other[i];
    }
    for (int64_t i = 0; i < n_others; i++)
        added += insert(set, others[i]);
    if (added)
        set->count += added;
    pthread_rwlock_unlock(&set->lock);
    return STATUS_OK;
}

static void layout(Task *task) {
    task->scratch_per_element = type_size(task->stage->operands[0]->type);
    task->host_bytes = (int64_t)INSERTED_AT_ONCE * 64 * 8;
}

static Status open_set(Task *task) {
    KeySet *set = task->aggregate_own = NEW(task->arena, KeySet);
    set->lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    return grow(task, set);
}

// Writes the keys of the present values, less those that repeat the one before, and returns their number.
static inline int64_t keys_of_type(ElemType type, const void *values, int64_t count, uint64_t *keys,
                                   int64_t *seen) {
    int64_t n = 0, present = 0;
    uint64_t last = 0;
    for (int64_t i = 0; i < count; i++) {
        Scalar x = scalar_load(type, values, i);
        uint64_t key = keys[n] = key_of(type, x);
        present += !scalar_is_missing(x);
        n += !scalar_is_missing(x) && (i == 0 || key != last);
        last = key;
    }
    *seen += present;
    return n;
}

static int64_t keys_of(ElemType type, const void *values, int64_t count, uint64_t *keys, int64_t *seen) {
    switch (type) {
#define CASE(tag, T)                                                                                         \
    case tag: return keys_of_type(tag, values, count, keys, seen);
        EACH_TYPE(CASE)
#undef CASE
    default: return 0;
    }
}

static Status update(Work *work, const Batch *batch) {
    ElemType type = batch->in.type;
    SelectArgs select = {work->count, batch->in.valid, type, batch->in.data};
    const void *values = batch->in.data;
    int64_t count = work->count, seen = 0;
    if (batch->in.valid) {
        values = select.values = work_scratch(work, count * type_size(type));
        select.n_selected = work_scratch(work, 8);
        TRY(LAUNCH(work, select, &select));
        TRY(work_fetch_count(work, select.n_selected, &count));
    }
    TRY(work->ops->fetch(work, values, count * type_size(type), &values));
    for (int64_t i = 0; i < count; i += INSERTED_AT_ONCE) {
        uint64_t keys[INSERTED_AT_ONCE] = {0};
        int64_t n = keys_of(type, (const char *)values + i * type_size(type),
                            min64(INSERTED_AT_ONCE, count - i), keys, &seen);
        TRY(insert_all(work->task, keys, n));
    }
    ((KeySet *)work->task->aggregate_own)->n_seen += seen;
    return STATUS_OK;
}

// Gives the next keys, from the place *next on; -1 is that of the key 0.
static int64_t next_keys(const KeySet *set, int64_t *next, uint64_t *keys, int64_t most) {
    int64_t n = 0;
    for (; n < most && *next < set->capacity; ++*next) {
        keys[n] = *next < 0 ? 0 : set->places[*next];
        n += *next < 0 ? set->has_zero : keys[n] != 0;
    }
    return n;
}

static Status serialize(Task *task, Stream *stream) {
    KeySet *set = task->aggregate_own;
    int64_t counts[] = {set->count, set->n_seen}, next = -1;
    TRY(MOVE(stream, counts));
    set->n_seen += stream->reads ? counts[1] : 0;
    for (int64_t left = counts[0]; left > 0; left -= INSERTED_AT_ONCE) {
        uint64_t keys[INSERTED_AT_ONCE] = {0};
        int64_t n = min64(left, INSERTED_AT_ONCE);
        if (!stream->reads)
            next_keys(set, &next, keys, n);
        TRY(stream_move(stream, keys, n * 8));
        if (stream->reads)
            TRY(insert_all(task, keys, n));
    }
    return STATUS_OK;
}

static Status finalize(Task *task) {
    Stage *stage = task->stage;
    KeySet *set = task->aggregate_own;
    Result *result = &stage->results[0];
    int64_t count = set->count;
    uint64_t *keys[2];
    uint32_t *unused[2];
    TRY(allocate(task, count * 8, &keys[0]));
    next_keys(set, &(int64_t){-1}, keys[0], count);
    pool_free(task->pool, (void *)set->places);
    TRY(allocate(task, count * 16, &keys[1]));
    unused[0] = memset(keys[1] + count, 0, (size_t)count * 4), unused[1] = unused[0] + count;
    sort_pairs(task->threads, count, keys, unused);
    scope_decide_size(&task->graph->scope, result->shape.extent[0], count);
    stage_resolve_shapes(&task->graph->scope, stage);
    Status status = result_allocate(result, task->pool->budget);
    if (status != STATUS_OK)
        return too_many(task, status);
    for (int64_t i = 0; i < count; i++)
        scalar_store(result->type, result->data, i, value_of_key(result->type, keys[0][i]));
    if (type_is_float(result->type) && count >= LEAST_SUSPECT_KEYS && count >= set->n_seen - set->n_seen / 10)
        note(task->graph->notes,
             "%sthe key \"%.200s\" has %s distinct values, nearly a group for each; to group by ranges, give "
             "it `bins`",
             stage->owner, stage->site.value->text, count_text(count).text);
    return STATUS_OK;
}

const Aggregate aggregate_distinct = {
    .layout = layout, .open = open_set, .update = update, .serialize = serialize, .finalize = finalize};

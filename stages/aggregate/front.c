#include "stages/aggregate/front.h"

#include <stdlib.h>

#include "kernels/cpu/sort.h"

enum { MOST_CANDIDATES = 2048, GROWTH = 8 };

static int64_t row_bytes(const Front *front) {
    return (int64_t)front->rows.columns * (front->rows.wide ? 8 : 4);
}

static int64_t keys_bytes(int64_t capacity, int columns, bool wide) {
    return round_up(capacity * columns * (wide ? 8 : 4), 256);
}

static int64_t tags_bytes(int64_t capacity) {
    return round_up(capacity * (int64_t)sizeof(RowTag), 256);
}

int64_t front_bytes(int64_t capacity, int columns, bool wide) {
    SkylineIndex index;
    return keys_bytes(capacity, columns, wide) + tags_bytes(capacity) +
           skyline_index_layout(capacity, columns, wide, NULL, &index);
}

// A GPU solves millions of rows in the time that it takes to start. Threads do better with a
// little at first, since the pruners that they get from it save most of the rest.
static int64_t least_batch(const Front *front) {
    return front->pool->device->is_host ? 8192 : 2 * MIB;
}

Status front_open(Front *front) {
    pthread_mutex_init(&front->lock, NULL);
    pthread_mutex_init(&front->pruner_lock, NULL);
    front->solve_at = least_batch(front);
    if (front->total_rows <= front->solve_at)
        return STATUS_OK; // one solve at the end will do
    front->solve_at = 0;
    TRY(pool_alloc(front->pool, ON_HOST, (int64_t)front->rows.columns * N_PROBES * 8, front->purpose,
                   &front->probes));
    return pool_alloc(front->pool, ON_DEVICE, MAX_PRUNERS * row_bytes(front), front->purpose,
                      &front->pruners);
}

static Status copy_rows(const Front *front, const Rows *to, int64_t at, const Rows *from, int64_t count) {
    Device *device = front->pool->device;
    if (count == 0)
        return STATUS_OK;
    TRY(device->copy(device, QUEUE_COMPUTE, (char *)to->keys + at * row_bytes(front), from->keys,
                     count * row_bytes(front)));
    return device->copy(device, QUEUE_COMPUTE, to->tags + at, from->tags, count * (int64_t)sizeof(RowTag));
}

static Status resize(Front *front, int64_t capacity) {
    Rows old = front->rows;
    char *block;
    if (capacity > INT32_MAX)
        return FAIL(STATUS_RESOURCE, "%s has more than 2^31 rows", front->purpose);
    TRY(pool_alloc(front->pool, ON_DEVICE, front_bytes(capacity, old.columns, old.wide), front->purpose,
                   &block));
    front->rows.keys = block;
    front->rows.tags = (RowTag *)(void *)(block + keys_bytes(capacity, old.columns, old.wide));
    front->workspace = (char *)front->rows.tags + tags_bytes(capacity);
    front->capacity = capacity;
    if (!old.keys)
        return STATUS_OK;
    TRY(copy_rows(front, &front->rows, 0, &old, front->count));
    TRY(front->pool->device->drain(front->pool->device, QUEUE_COMPUTE));
    pool_free(front->pool, old.keys);
    return STATUS_OK;
}

// Asks for as much as the next solve would like, then for less and less.
static Status make_room(Front *front, int64_t needed) {
    // Memory that is used again is much faster than new, so the first block has room to grow in.
    int64_t roomy = min64(64 * MIB, front->pool->budget->limit_bytes / 64) /
                    (front_bytes(LEAF_ROWS, front->rows.columns, front->rows.wide) / LEAF_ROWS);
    int64_t wanted = min64(front->total_rows,
                           max64(max64(front->solve_at, roomy), least_batch(front)) + needed - front->count);
    for (int64_t spare = max64(0, wanted - needed);; spare /= 2) {
        int64_t capacity = front->capacity;
        Status status = resize(front, needed + spare);
        // A failure after the allocation is not for lack of room. And with too little to spare,
        // nearly every tile would need a solve of its own.
        if (status == STATUS_OK || front->capacity != capacity || spare <= front->count / 16)
            return status;
    }
}

Status front_append(Front *front, const Rows *rows, int64_t count, int64_t offered) {
    if (front->count + count > front->capacity && make_room(front, front->count + count) != STATUS_OK) {
        TRY(front_solve(front, false));
        if (front->count + count + front->count / 16 > front->capacity)
            TRY(make_room(front, front->count + count));
    }
    TRY(copy_rows(front, &front->rows, front->count, rows, count));
    front->count += count;
    front->offered += offered;
    return front->count > front->solve_at ? front_solve(front, false) : STATUS_OK;
}

Status front_serialize(Front *front, Stream *stream) {
    int64_t count = front->count, first = stream->reads ? front->count : 0;
    TRY(MOVE(stream, count));
    if (count == 0)
        return STATUS_OK;
    if (first + count > front->capacity)
        TRY(resize(front, first + count));
    front->count = first + count;
    TRY(pool_move(front->pool, (char *)front->rows.keys + first * row_bytes(front), count * row_bytes(front),
                  stream));
    return pool_move(front->pool, front->rows.tags + first, count * (int64_t)sizeof(RowTag), stream);
}

// Gives up to `most` evenly spread rows' keys on the host; the caller frees them from the pool.
static Status fetch_spread(const Front *front, int64_t most, void **keys, int64_t *count) {
    Device *device = front->pool->device;
    int columns = front->rows.columns;
    *count = min64(most, front->count);
    GatherArgs gather = {.count = *count * columns,
                         .element_bytes = front->rows.wide ? 8 : 4,
                         .from = front->rows.keys,
                         .out = front->workspace};
    index_map_append(&gather.map, *count, front->count / *count * columns);
    index_map_append(&gather.map, columns, 1);
    TRY(pool_alloc(front->pool, ON_HOST, *count * row_bytes(front), front->purpose, keys));
    TRY(device->launch(device, KERNEL_gather, &gather));
    return device_copy_now(device, *keys, front->workspace, *count * row_bytes(front));
}

static Status take_probes(Front *front) {
    int64_t count, columns = front->rows.columns;
    void *keys;
    TRY(fetch_spread(front, N_PROBES, &keys, &count));
    for (int64_t j = 0; j < columns; j++) {
        for (int64_t k = 0; k < N_PROBES; k++)
            front->probes[j * N_PROBES + k] = key_at(keys, front->rows.wide, k % count * columns + j);
        sort_keys(front->probes + j * N_PROBES, N_PROBES);
    }
    pool_free(front->pool, keys);
    return STATUS_OK;
}

// The share of the data that a row would dominate if the columns were independent.
static double strength(const Front *front, const void *keys, int64_t row) {
    double share = 1;
    for (int64_t j = 0; j < front->rows.columns; j++) {
        uint64_t key = key_at(keys, front->rows.wide, row * front->rows.columns + j);
        int better = 0;
        for (int step = N_PROBES / 2; step; step /= 2)
            better += front->probes[j * N_PROBES + better + step - 1] < key ? step : 0;
        share *= (double)(N_PROBES - better) / N_PROBES;
    }
    return share;
}

// How many pruners pay, after a solve and before `solved` and `offered` are reset. A front of one column is
// all copies of one row. Two columns are solved so fast that, while most rows join the front, pruning is the
// larger cost.
static int most_pruners(const Front *front) {
    bool most_join = 2 * (front->count - front->solved) > front->offered;
    if (front->rows.columns == 1)
        return 1;
    return front->rows.columns == 2 && most_join && front->pool->device->is_host ? 3 : MAX_PRUNERS;
}

static Status choose_pruners(Front *front, int most) {
    uint64_t ranked[MOST_CANDIDATES], chosen[MAX_PRUNERS * MAX_SKYLINE_COLUMNS];
    int64_t count, size = row_bytes(front);
    void *keys;
    TRY(fetch_spread(front, MOST_CANDIDATES, &keys, &count));
    for (int64_t row = 0; row < count; row++) // strongest first, with the row in the low bits
        ranked[row] =
            (~scalar_real(strength(front, keys, row)).u & ~(uint64_t)(MOST_CANDIDATES - 1)) | (uint64_t)row;
    sort_keys(ranked, count);
    count = min64(count, most);
    for (int64_t k = 0; k < count; k++)
        memcpy((char *)chosen + k * size, (char *)keys + (int64_t)(ranked[k] % MOST_CANDIDATES) * size,
               (size_t)size);
    pool_free(front->pool, keys);

    pthread_mutex_lock(&front->pruner_lock);
    Status status = device_copy_now(front->pool->device, front->pruners, chosen, count * size);
    front->n_pruners = (int)count;
    pthread_mutex_unlock(&front->pruner_lock);
    return status;
}

Status front_solve(Front *front, bool is_final) {
    Device *device = front->pool->device;
    int64_t before = front->count;
    bool prunes = front->pruners && !is_final;
    if (before == 0)
        return STATUS_OK;
    // What passes a prefilter that stops little is a fair sample of the data as it is now.
    if (prunes && (!front->solved || 2 * (before - front->solved) > front->offered))
        TRY(take_probes(front));
    SkylineArgs solve = {front->rows,    before,           front->keep_duplicates, is_final,
                         front->threads, front->workspace, &front->count,          front->portion};
    solve.cancel = is_final || before > front->solve_at ? device->cancel : NULL; // not if it must make room
    TRY(device->launch(device, KERNEL_skyline, &solve));
    int most = most_pruners(front);
    front->solved = front->count;
    front->offered = 0;
    front->solve_at =
        max64(GROWTH * front->count, max64(least_batch(front), min64(2 * before, 16 * least_batch(front))));
    return prunes ? choose_pruners(front, most) : STATUS_OK;
}

Status front_copy_pruners(Front *front, void *to, int *n_pruners) {
    Device *device = front->pool->device;
    pthread_mutex_lock(&front->pruner_lock);
    *n_pruners = front->n_pruners;
    Status status =
        *n_pruners ? device->copy(device, QUEUE_COMPUTE, to, front->pruners, *n_pruners * row_bytes(front))
                   : STATUS_OK;
    pthread_mutex_unlock(&front->pruner_lock);
    return status;
}

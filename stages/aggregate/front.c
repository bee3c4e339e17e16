#include "stages/aggregate/front.h"

#include "base/os.h"

enum { GROWTH = 8 };

// What a core takes to solve each key, until a solve has been timed that is large enough to keep all busy.
static const double KEY_SECONDS = 250e-9;
static const int64_t TIMED_ROWS_A_THREAD = 2 * LEAF_ROWS;

// Sets the arrays of *front for `capacity` rows in `block`, which may be NULL, and returns its size in bytes.
static int64_t lay_out(Front *front, int64_t capacity, char *block) {
    SkylineIndex index;
    Rows *rows = &front->rows;
    int64_t used = 0;
    rows->keys = carve(block, &used, round_up(capacity, FAN) * row_bytes(rows));
    rows->tags = carve(block, &used, capacity * (int64_t)sizeof(RowTag));
    front->ranks = rows->ranked ? carve(block, &used, capacity * 4) : NULL;
    front->workspace = carve(block, &used, skyline_index_layout(capacity, rows, NULL, &index));
    front->capacity = capacity;
    return used;
}

int64_t front_bytes(int64_t capacity, const Rows *form) {
    return lay_out(&(Front){.rows = *form}, capacity, NULL);
}

// A GPU solves millions of rows in the time that it takes to start. Threads do better with a
// little at first, since the pruners that they get from it save most of the rest.
static int64_t least_batch(const Front *front) {
    return front->pool->device->is_host ? 8192 : 2 * MIB;
}

// If so, a solve before the last can only drop copies.
static bool keeps_all_fronts(const Front *front) {
    return front->rows.ranked && front->fronts >= min64(front->total_rows, ALL_FRONTS);
}

Status front_open(Front *front) {
    pthread_mutex_init(&front->lock, NULL);
    // With few rows, one solve at the end will do.
    bool prunes = front->total_rows > least_batch(front) && !keeps_all_fronts(front);
    front->pruners = (Pruners){front->pool, front->purpose, front->rows, front->n_groups};
    TRY(pruners_open(&front->pruners, prunes ? front->total_rows : 0));
    front->solve_at = front->pruners.room ? 0 : least_batch(front);
    front->row_seconds = KEY_SECONDS * value_columns(&front->rows) / front->threads;
    return STATUS_OK;
}

static void set_count(Front *front, int64_t count) {
    front->count = count;
    *front->deferred_seconds = (double)count * front->row_seconds;
}

static Status copy_rows(const Front *front, const Rows *to, int64_t at, const Rows *from, int64_t count) {
    Device *device = front->pool->device;
    if (count == 0)
        return STATUS_OK;
    TRY(device->copy(device, QUEUE_COMPUTE, (char *)to->keys + at * row_bytes(&front->rows), from->keys,
                     count * row_bytes(&front->rows)));
    return device->copy(device, QUEUE_COMPUTE, to->tags + at, from->tags, count * (int64_t)sizeof(RowTag));
}

static Status resize(Front *front, int64_t capacity) {
    Rows old = front->rows;
    char *block;
    if (capacity > INT32_MAX)
        return FAIL(STATUS_RESOURCE, "%s has more than 2^31 rows", front->purpose);
    TRY(pool_alloc(front->pool, ON_DEVICE, front_bytes(capacity, &old), front->purpose, &block));
    lay_out(front, capacity, block);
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
                    (front_bytes(LEAF_ROWS, &front->rows) / LEAF_ROWS);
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
    set_count(front, front->count + count);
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
    set_count(front, first + count);
    TRY(pool_move(front->pool, (char *)front->rows.keys + first * row_bytes(&front->rows),
                  count * row_bytes(&front->rows), stream));
    return pool_move(front->pool, front->rows.tags + first, count * (int64_t)sizeof(RowTag), stream);
}

// How many pruners pay, after a solve and before `solved` and `offered` are reset. A front of one column is
// all copies of one row. Two columns are solved so fast that, while most rows join the front, pruning is the
// larger cost.
static int most_pruners(const Front *front) {
    bool most_join = 2 * (front->count - front->solved) > front->offered;
    if (value_columns(&front->rows) == 1)
        return 1;
    return front->rows.columns == 2 && most_join && front->pool->device->is_host ? 3 : MAX_PRUNERS;
}

// A GPU waits for each front in turn. The host's time does not grow with their number.
static Status solve_on_host(Front *front, SkylineArgs args) {
    Device *device = front->pool->device, *host;
    Front copy = {.rows = front->rows};
    char *block;
    TRY(pool_alloc(front->pool, ON_HOST, front_bytes(args.count, &copy.rows), front->purpose, &block));
    lay_out(&copy, args.count, block);
    TRY(copy_rows(front, &copy.rows, 0, &front->rows, args.count));
    TRY(device->drain(device, QUEUE_COMPUTE));
    args.rows = copy.rows, args.ranks = copy.ranks, args.workspace = copy.workspace;
    TRY(cpu_open(SIMD_AUTO, &host));
    Status status = host->launch(host, KERNEL_skyline, &args);
    host->close(host);
    TRY(status);
    TRY(copy_rows(front, &front->rows, 0, &copy.rows, *args.n_kept));
    TRY(device_copy_now(device, front->ranks, copy.ranks, *args.n_kept * 4));
    pool_free(front->pool, block);
    return STATUS_OK;
}

static Status launch_solver(Front *front, SkylineArgs args) {
    Device *device = front->pool->device;
    int64_t n_kept = TOO_MANY_FRONTS;
    bool is_chain = args.rows.ranked && value_columns(&args.rows) == 1 && !args.only_copies;
    double start = now_seconds();
    args.n_kept = &n_kept;
    if (device->is_host || !is_chain)
        TRY(device->launch(device, KERNEL_skyline, &args));
    if (n_kept == TOO_MANY_FRONTS)
        TRY(solve_on_host(front, args));
    if (device->is_host && args.count >= TIMED_ROWS_A_THREAD * front->threads && !skyline_is_cancelled(&args))
        front->row_seconds = (now_seconds() - start) / (double)args.count;
    set_count(front, n_kept);
    return STATUS_OK;
}

static Candidates candidates_of(const Front *front) {
    return (Candidates){front->rows, front->ranks, front->count, front->workspace};
}

// `before` is how many rows the last solve took.
static int64_t next_solve_at(const Front *front, int64_t before) {
    int64_t at =
        max64(GROWTH * front->count, max64(least_batch(front), min64(2 * before, 16 * least_batch(front))));
    // While ranking keeps most rows, a solve that is nearly as large as the last one would be wasted.
    return front->rows.ranked && 2 * front->count > before && 4 * at > front->total_rows ? front->total_rows
                                                                                         : at;
}

Status front_solve(Front *front, bool is_final) {
    int64_t before = front->count;
    bool prunes = front->pruners.room && !is_final, only_copies = keeps_all_fronts(front) && !is_final;
    if (before == 0)
        return STATUS_OK;
    // What passes a prefilter that stops little is a fair sample of the data as it is now.
    if (prunes && (!front->solved || 2 * (before - front->solved) > front->offered))
        TRY(pruners_sample_data(&front->pruners, candidates_of(front)));
    SkylineArgs solve = {front->rows,
                         before,
                         front->keep_duplicates,
                         is_final,
                         front->threads,
                         front->workspace,
                         .portion = front->portion,
                         .fronts = front->fronts,
                         .ranks = front->ranks,
                         .only_copies = only_copies};
    if (is_final || before > front->solve_at) // not if it must make room
        solve.cancel = front->pool->device->cancel;
    if (!only_copies || !front->keep_duplicates)
        TRY(launch_solver(front, solve));
    int most = most_pruners(front);
    front->solved = front->count;
    front->offered = 0;
    front->solve_at = next_solve_at(front, before);
    return prunes ? pruners_choose(&front->pruners, candidates_of(front), front->fronts, most) : STATUS_OK;
}

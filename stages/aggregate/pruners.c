#include "stages/aggregate/pruners.h"

#include "kernels/cpu/sort.h"

enum { N_PROBES = 256, LEAST_CANDIDATES = 2048, CANDIDATES_PER_PLACE = 4, CACHED_PRUNERS = 4096 };

static int64_t table_bytes(const Pruners *pruners, int count) {
    return pruners->n_groups * count * value_columns(&pruners->form) * (pruners->form.wide ? 8 : 4);
}

Status pruners_open(Pruners *pruners, int64_t rows) {
    pthread_rwlockattr_t fair; // there is nearly always a reader
    pthread_rwlockattr_init(&fair);
    pthread_rwlockattr_setkind_np(&fair, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
    pthread_rwlock_init(&pruners->lock, &fair);
    int64_t groups = max64(pruners->n_groups, 1);
    int room = (int)clamp64(CACHED_PRUNERS / groups / PRUNER_SET * PRUNER_SET, PRUNER_SET, MAX_PRUNERS);
    if (rows / groups < 4 * (int64_t)room ||
        (groups > 1 && table_bytes(pruners, room) > pruners->pool->budget->limit_bytes / 32))
        return STATUS_OK;
    pruners->room = room;
    int64_t probes_bytes = (int64_t)value_columns(&pruners->form) * N_PROBES * 8;
    TRY(pool_alloc(pruners->pool, ON_HOST, probes_bytes, pruners->purpose, &pruners->probes));
    memset(pruners->probes, 0, (size_t)probes_bytes);
    return pool_alloc(pruners->pool, ON_DEVICE, table_bytes(pruners, room), pruners->purpose, &pruners->keys);
}

// Copies `count` evenly spread rows of an array on the device to the host. A row has `width` items of `size`.
static Status fetch_spread(const Pruners *pruners, Candidates from, const void *array, int width, int size,
                           int64_t count, void *to) {
    Device *device = pruners->pool->device;
    GatherArgs gather = {.count = count * width, .element_bytes = size, .from = array, .out = from.scratch};
    index_map_append(&gather.map, count, from.count / count * width);
    index_map_append(&gather.map, width, 1);
    TRY(device->launch(device, KERNEL_gather, &gather));
    return device_copy_now(device, to, from.scratch, count * width * size);
}

static Status fetch_keys(const Pruners *pruners, Candidates from, int64_t count, void *to) {
    return fetch_spread(pruners, from, from.rows.keys, from.rows.columns, from.rows.wide ? 8 : 4, count, to);
}

Status pruners_sample_data(Pruners *pruners, Candidates data) {
    int64_t count = min64(N_PROBES, data.count), columns = data.rows.columns;
    uint64_t keys[N_PROBES * MAX_ROW_KEYS] = {0};
    TRY(fetch_keys(pruners, data, count, keys));
    for (int64_t j = 0; j < value_columns(&data.rows); j++) {
        for (int64_t k = 0; k < N_PROBES; k++)
            pruners->probes[j * N_PROBES + k] = key_at(keys, data.rows.wide, k % count * columns + j);
        sort_keys(pruners->probes + j * N_PROBES, N_PROBES);
    }
    return STATUS_OK;
}

// The share of the data that a row would dominate if the columns were independent.
static double strength(const Pruners *pruners, const Rows *rows, int64_t row) {
    double share = 1;
    for (int64_t j = 0; j < value_columns(rows); j++) {
        uint64_t key = key_at(rows->keys, rows->wide, row * rows->columns + j);
        int better = 0;
        for (int step = N_PROBES / 2; step; step /= 2)
            better += pruners->probes[j * N_PROBES + better + step - 1] < key ? step : 0;
        share *= (double)(N_PROBES - better) / N_PROBES;
    }
    return share;
}

// The host's memory for one choice.
typedef struct {
    Rows rows; // the candidates
    int32_t *ranks;
    uint64_t *weakness[2];
    uint32_t *order[2];
    void *table;
    uint8_t *n_taken; // of each group
} Choice;

static int64_t choice_layout(const Pruners *pruners, int64_t count, char *block, Choice *choice) {
    int64_t used = 0;
    choice->rows = pruners->form;
    choice->rows.keys = carve(block, &used, count * row_bytes(&pruners->form));
    choice->ranks = carve(block, &used, count * 4);
    for (int side = 0; side < 2; side++) {
        choice->weakness[side] = carve(block, &used, count * 8);
        choice->order[side] = carve(block, &used, count * 4);
    }
    choice->table = carve(block, &used, table_bytes(pruners, pruners->room));
    choice->n_taken = carve(block, &used, pruners->n_groups);
    return used;
}

// Fills the table from the first `count` rows of the order. Gives the most that any group has.
static int fill_table(const Pruners *pruners, const Choice *choice, int64_t count, int most) {
    const Rows *rows = &choice->rows;
    int fullest = 0;
    memset(choice->table, 0xFF, (size_t)table_bytes(pruners, pruners->room));
    memset(choice->n_taken, 0, (size_t)pruners->n_groups);
    for (int64_t i = 0; i < count; i++) {
        int64_t row = choice->order[0][i], group = group_of(rows, row);
        if (choice->n_taken[group] == most)
            continue;
        for (int j = 0; j < value_columns(rows); j++)
            set_key(choice->table, rows->wide,
                    pruner_key(rows, pruners->room, group, choice->n_taken[group], j),
                    key_at(rows->keys, rows->wide, row * rows->columns + j));
        fullest = (int)max64(fullest, ++choice->n_taken[group]);
    }
    return fullest;
}

Status pruners_choose(Pruners *pruners, Candidates solved, int32_t fronts, int most) {
    int64_t wanted = max64(LEAST_CANDIDATES, CANDIDATES_PER_PLACE * pruners->n_groups * pruners->room);
    int64_t count = min64(solved.count, size_mul(wanted, fronts)), n_last = 0;
    Choice choice;
    char *block;
    while (pool_alloc(pruners->pool, ON_HOST, choice_layout(pruners, count, NULL, &choice), pruners->purpose,
                      &block) != STATUS_OK)
        if ((count /= 4) == 0)
            return STATUS_OK;
    choice_layout(pruners, count, block, &choice);
    TRY(fetch_keys(pruners, solved, count, choice.rows.keys));
    if (solved.ranks)
        TRY(fetch_spread(pruners, solved, solved.ranks, 1, 4, count, choice.ranks));
    for (int64_t row = 0; row < count; row++)
        if (!solved.ranks || choice.ranks[row] == fronts - 1) {
            choice.weakness[0][n_last] = ~scalar_real(strength(pruners, &choice.rows, row)).u >> 32;
            choice.order[0][n_last++] = (uint32_t)row;
        }
    sort_pairs(1, n_last, choice.weakness, choice.order);
    int fullest = fill_table(pruners, &choice, n_last, (int)min64(most, pruners->room));

    pthread_rwlock_wrlock(&pruners->lock);
    pruners->count = fullest;
    Status status = device_copy_now(pruners->pool->device, pruners->keys, choice.table,
                                    table_bytes(pruners, pruners->room));
    pthread_rwlock_unlock(&pruners->lock);
    pool_free(pruners->pool, block);
    return status;
}

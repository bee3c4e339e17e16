// The skyline of one column is its minimum. That of two is a staircase: in the order of the first column,
// the rows that lower the running minimum of the second.
#include "kernels/cpu/staircase.h"

#include "base/team.h"
#include "kernels/cpu/sort.h"

enum { ROWS_PER_THREAD = 16384, PREFETCH_ROWS = 32 };

// The rows, with `columns` and `wide` known to the compiler, and the arrays of the index for scratch.
typedef struct {
    const SkylineArgs *args;
    const SkylineIndex *index;
    Rows rows;
} Table;

static int threads_for(const SkylineArgs *args, int64_t count) {
    return (int)clamp64(count / ROWS_PER_THREAD, 1, args->threads);
}

ALWAYS_INLINE uint64_t key_in(Table table, int64_t row, int j) {
    return key_at(table.rows.keys, table.rows.wide, row * table.rows.columns + j);
}

// Marks which of `count` rows, all equal in any column but the last, have `lowest` in the last column and
// are wanted by `duplicates`. `order` lists the rows, or is NULL for the first `count`.
ALWAYS_INLINE void mark_ties(Table table, const uint32_t *order, int64_t count, uint64_t lowest) {
    uint8_t *alive = table.index->alive;
    int last = table.rows.columns - 1;
    if (table.args->keep_duplicates || count == 1) {
        for (int64_t i = 0; i < count; i++)
            alive[order ? order[i] : i] = key_in(table, order ? order[i] : i, last) == lowest;
        return;
    }
    int64_t first = 0, first_row = INT64_MAX;
    for (int64_t i = 0; i < count; i++) {
        int64_t at = order ? order[i] : i;
        if (table.rows.tags[at].row < first_row && key_in(table, at, last) == lowest) {
            first = at;
            first_row = table.rows.tags[at].row;
        }
    }
    alive[first] = 1;
}

ALWAYS_INLINE void mark_minimum(Table table) {
    int64_t count = table.args->count;
    uint64_t lowest = UINT64_MAX;
    for (int64_t i = 0; i < count; i++)
        lowest = key_in(table, i, 0) < lowest ? key_in(table, i, 0) : lowest;
    mark_ties(table, NULL, count, lowest);
}

// Leaves the first column in the index's codes, ascending, and the rows' positions in its order.
ALWAYS_INLINE void sort_by_first_column(Table table) {
    int64_t count = table.args->count;
    bool rises = false, falls = false;
    for (int64_t i = 1; i < count && !(rises && falls); i++) {
        rises |= key_in(table, i, 0) > key_in(table, i - 1, 0);
        falls |= key_in(table, i, 0) < key_in(table, i - 1, 0);
    }
    uint64_t *codes = table.index->codes[0];
    uint32_t *order = table.index->order[0];
    for (int64_t i = 0; i < count; i++) {
        order[i] = (uint32_t)(rises ? i : count - 1 - i);
        codes[i] = key_in(table, order[i], 0);
    }
    if (rises && falls)
        sort_pairs(threads_for(table.args, count), count, table.index->codes, table.index->order);
}

// Only a row that ties with a neighbour in the sorted order needs its tag.
ALWAYS_INLINE void prefetch_row(Table table, int64_t place) {
    const uint64_t *codes = table.index->codes[0];
    const uint32_t *order = table.index->order[0];
    int64_t before = max64(place - 1, 0);
    uint32_t tied = -(uint32_t)(codes[place] == codes[before]);
    __builtin_prefetch((char *)table.rows.keys + (int64_t)order[place] * (table.rows.wide ? 16 : 8));
    __builtin_prefetch(table.rows.tags + (order[place] & tied));
    __builtin_prefetch(table.rows.tags + (order[before] & tied));
}

ALWAYS_INLINE void mark_staircase(Table table) {
    sort_by_first_column(table);
    const uint64_t *codes = table.index->codes[0];
    const uint32_t *order = table.index->order[0];
    uint64_t running = UINT64_MAX;
    for (int64_t first = 0, end = 0, count = table.args->count; first < count; first = end) {
        uint64_t lowest = UINT64_MAX;
        for (; end < count && codes[end] == codes[first]; end++) {
            prefetch_row(table, min64(end + PREFETCH_ROWS, count - 1));
            lowest = key_in(table, order[end], 1) < lowest ? key_in(table, order[end], 1) : lowest;
        }
        if (lowest < running || first == 0) {
            mark_ties(table, order + first, end - first, lowest);
            running = lowest;
        }
    }
}

// Moves the marked rows of this share to the start, and returns their number.
ALWAYS_INLINE int64_t compact(Table table) {
    uint8_t *alive = table.index->alive;
    int64_t count = table.args->count;
    Portion portion = table.args->portion;
    for (int64_t i = 0; portion.n_shares > 1 && i < count; i++)
        alive[i] &= portion_has(portion, table.rows.tags[i].row);
    const uint8_t *first_dead = memchr(alive, 0, (size_t)count);
    int64_t kept = first_dead ? first_dead - alive : count;
    for (int64_t i = kept + 1; i < count; i++) {
        copy_row(&table.rows, kept, &table.rows, i);
        kept += alive[i];
    }
    return kept;
}

ALWAYS_INLINE int64_t solve(const SkylineArgs *args, const SkylineIndex *index, int columns, bool wide) {
    Table table = {args, index, {columns, wide, args->rows.keys, args->rows.tags}};
    memset(index->alive, 0, (size_t)args->count);
    if (columns == 1)
        mark_minimum(table);
    else
        mark_staircase(table);
    return compact(table);
}

static void set_aside(void *context, int64_t block) {
    const Table *table = context;
    for (int64_t i = block * LEAF_ROWS; i < min64(*table->args->n_kept, (block + 1) * LEAF_ROWS); i++) {
        copy_row(&table->index->sorted, i, &table->rows, i);
        table->index->codes[0][i] = (uint64_t)table->rows.tags[i].row;
        table->index->order[0][i] = (uint32_t)i;
    }
}

static void put_back(void *context, int64_t block) {
    const Table *table = context;
    for (int64_t i = block * LEAF_ROWS; i < min64(*table->args->n_kept, (block + 1) * LEAF_ROWS); i++)
        copy_row(&table->rows, i, &table->index->sorted, table->index->order[0][i]);
}

// The rows of one thread are in order already.
static void sort_by_row(Table *table) {
    int64_t count = *table->args->n_kept, in_order = 1;
    while (in_order < count && table->rows.tags[in_order - 1].row < table->rows.tags[in_order].row)
        in_order++;
    if (in_order >= count)
        return;
    int threads = threads_for(table->args, count);
    parallel_for(threads, ceil_div(count, LEAF_ROWS), set_aside, table);
    sort_pairs(threads, count, table->index->codes, table->index->order);
    parallel_for(threads, ceil_div(count, LEAF_ROWS), put_back, table);
}

void CPU(staircase)(const SkylineArgs *args) {
    SkylineIndex index;
    bool wide = args->rows.wide;
    skyline_index_layout(args->count, &args->rows, args->workspace, &index);
    if (args->portion.none || args->count == 0)
        *args->n_kept = args->count;
    else if (args->rows.columns == 1)
        *args->n_kept = wide ? solve(args, &index, 1, true) : solve(args, &index, 1, false);
    else
        *args->n_kept = wide ? solve(args, &index, 2, true) : solve(args, &index, 2, false);
    if (args->sort_by_row)
        sort_by_row(&(Table){args, &index, args->rows});
}

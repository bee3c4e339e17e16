// Exact skylines. Rows are held as order-preserving unsigned keys, where lower is better: 32 bits
// each, or 64 (`wide`) if any column needs them.
//
// The prefilter drops most dominated rows of a tile against a few strong ones. The solver then:
//   1. sorts rows along a Z-order curve over each column's quantiles, so that neighbours are alike;
//   2. cuts them into leaves of 1,024, under a 32-way tree of lower corners;
//   3. gives each leaf, for each column and each of 64 quantile buckets, a bitmap of its rows that
//      lie in that bucket or a better one.
// A row then skips every node whose corner it beats somewhere, and one AND per column tests it
// against a whole leaf. Only rows that survive the AND are compared exactly.
// The CPU solves one or two columns without this index (kernels/cpu/staircase.h).
//
// A row's group is two more keys, its id and the complement of that, so that no row dominates one of another
// group. A row's rank is one more than the highest among those that dominate it, or 0: see
// kernels/cpu/ranking.c and kernels/cuda/ranking.cu.
#pragma once

#include <string.h>

#include "kernels/column.h"
#include "kernels/convert.h"

BEGIN_C

enum {
    MAX_SKYLINE_COLUMNS = 64,
    GROUP_KEYS = 2,
    MAX_ROW_KEYS = MAX_SKYLINE_COLUMNS + GROUP_KEYS,
    MAX_PRUNERS = 64,
    PRUNER_SET = 8, // of a group's pruners, that are tested at once
    ALL_FRONTS = INT32_MAX,
    FAN = 32, // rows in a word of a bitmap, words in a leaf, and children of a tree node
    LEAF_ROWS = FAN * FAN,
    N_BUCKETS = 64,
    N_SAMPLES = 1024,
    CURVE_BITS = 48, // the rest of a 64-bit sort code can hold a hash of the row
};

typedef struct {
    int64_t row;
    uint64_t negative_zeros; // by column: keys cannot tell -0 from +0, but `points` must
} RowTag;

typedef struct {
    int columns; // with the keys of the group, which come last
    bool wide;
    void *keys; // row by row; aligned only to a key
    RowTag *tags;
    bool grouped, ranked;
} Rows;

RULE int value_columns(const Rows *rows) {
    return rows->columns - (rows->grouped ? GROUP_KEYS : 0);
}

RULE int64_t row_bytes(const Rows *rows) {
    return (int64_t)rows->columns * (rows->wide ? 8 : 4);
}

// Writes the present rows that no pruner dominates, in any order, and their number.
typedef struct {
    int64_t count, first_row;
    ElemType types[MAX_SKYLINE_COLUMNS];
    const void *data[MAX_SKYLINE_COLUMNS];
    const uint8_t *valid;       // or NULL; where it is set, no column is NaN
    uint64_t maximised;         // by column
    const int32_t *ids;         // of the rows' groups, if they are grouped
    const void *pruners;        // keys, laid out by pruner_key
    int n_pruners, pruner_room; // the most that a group has, and has places for: a multiple of PRUNER_SET
    Rows out;
    int64_t *n_out;
} PrefilterArgs;

// Which rows a solve tests. Zero-initialised, it is all of them.
typedef struct {
    int share, n_shares; // the rows of other shares serve as witnesses, and are dropped
    bool none;           // all are kept: they are a skyline already
} Portion;

// Replaces `rows` by their first `fronts` fronts. Unlike other kernels it has finished when its launch
// returns.
typedef struct {
    Rows rows;     // if they are ranked, `keys` has room for a multiple of FAN rows
    int64_t count; // under 2^31
    bool keep_duplicates, sort_by_row;
    int threads;
    char *workspace; // of skyline_index_layout bytes
    int64_t *n_kept; // host memory
    Portion portion;
    // Host memory, or NULL. Once it is not 0, the rows that have not been tested yet are kept, so that what
    // is left has the same fronts, and needs another solve. Their ranks are then lower bounds.
    const int *cancel;

    // The rest is for ranked rows, which have no portion. Others have one front.
    int32_t fronts;
    int32_t *ranks;   // of the rows that are kept
    bool only_copies; // it drops later copies, perhaps not all, and is otherwise as if cancelled
} SkylineArgs;

// In *n_kept: a GPU has met too few rows for each front to keep it busy, and has left the rows as they were.
enum { TOO_MANY_FRONTS = -1 };

static inline bool skyline_is_cancelled(const SkylineArgs *args) {
    return args->only_copies || (args->cancel && __atomic_load_n(args->cancel, __ATOMIC_RELAXED));
}

// The solver's arrays. Corners are laid out [parent][column][child], for 32-wide comparisons.
typedef struct {
    int64_t count, n_leaves, n_groups, n_tops;
    Rows sorted;
    uint64_t *samples; // [column][N_SAMPLES], ascending
    uint64_t *codes[2];
    uint32_t *order[2];
    uint8_t *buckets; // [row][column]
    uint8_t *alive;
    uint32_t *bitmaps; // [leaf][column][bucket][word]
    void *word_corners, *leaf_corners, *group_corners;
    // For ranked rows only: their ranks, and an item for each node of the tree.
    int32_t *ranks, *of_word, *of_leaf, *of_group;
} SkylineIndex;

// Takes the next piece of a block, and adds its size to *used. With no block it only counts.
static inline void *carve(char *block, int64_t *used, int64_t size_bytes) {
    int64_t at = *used;
    *used += round_up(size_bytes, 256);
    return block ? block + at : NULL;
}

// Lays the index out in `workspace`, and returns its size in bytes. `workspace` may be NULL.
int64_t skyline_index_layout(int64_t count, const Rows *form, char *workspace, SkylineIndex *index);

RULE uint64_t key_at(const void *keys, bool wide, int64_t i) {
    return wide ? ((const uint64_t *)keys)[i] : ((const uint32_t *)keys)[i];
}

RULE void set_key(void *keys, bool wide, int64_t i, uint64_t key) {
    if (wide)
        ((uint64_t *)keys)[i] = key;
    else
        ((uint32_t *)keys)[i] = (uint32_t)key;
}

RULE int32_t group_of(const Rows *rows, int64_t row) {
    return rows->grouped ? (int32_t)key_at(rows->keys, rows->wide, (row + 1) * rows->columns - GROUP_KEYS)
                         : 0;
}

RULE void set_group(const Rows *rows, bool wide, int64_t row, int32_t id) {
    set_key(rows->keys, wide, (row + 1) * rows->columns - GROUP_KEYS, (uint64_t)id);
    set_key(rows->keys, wide, (row + 1) * rows->columns - 1, ~(uint64_t)id);
}

// Where column j of a group's pruner k is, among `room` for each group. Without groups they lie row by row.
// An unused place holds the highest keys, which dominate nothing.
RULE int64_t pruner_key(const Rows *form, int room, int64_t group, int k, int j) {
    int columns = value_columns(form);
    return form->grouped ? (group * room + k - k % PRUNER_SET) * columns + (j * PRUNER_SET + k % PRUNER_SET)
                         : (int64_t)k * columns + j;
}

// The two rows must not be the same one.
static inline void copy_row(const Rows *to, int64_t to_row, const Rows *from, int64_t from_row) {
    int64_t size = row_bytes(from);
    memcpy((char *)to->keys + to_row * size, (char *)from->keys + from_row * size, (size_t)size);
    to->tags[to_row] = from->tags[from_row];
}

RULE uint64_t key_of(ElemType type, Scalar x) {
    if (type == TYPE_F32) {
        float value = (float)x.f + 0.0F;
        uint32_t bits;
        memcpy(&bits, &value, sizeof bits);
        return bits >> 31 ? ~bits : bits | (uint32_t)1 << 31;
    }
    if (type == TYPE_F64) {
        uint64_t bits = scalar_real(x.f + 0.0).u;
        return bits >> 63 ? ~bits : bits | (uint64_t)1 << 63;
    }
    return type_is_signed_integer(type) ? x.u + ((uint64_t)1 << (8 * type_size(type) - 1)) : x.u;
}

// One column of a table of points, and the values that its keys were made from.
typedef struct {
    int j;
    ElemType type;
    bool is_maximised;
    ElemType points_type; // `type`, or float64 if the columns are of several types
    void *points;         // row by row
} PointColumn;

// The inverse of key_of: writes the column's values, with their signs of zero, for the rows [first, end).
void restore_column(const Rows *rows, int64_t first, int64_t end, PointColumn column);

// The inverse of key_of, but for the sign of zero. Bits above the type's width are ignored.
RULE Scalar value_of_key(ElemType type, uint64_t key) {
    uint64_t top = (uint64_t)1 << (8 * type_size(type) - 1);
    key &= top | (top - 1);
    if (!type_is_float(type))
        return type_is_signed_integer(type) ? scalar_int((int64_t)(key - top)) : scalar_uint(key);
    Scalar bits = scalar_uint(key & top ? key ^ top : ~key);
    return scalar_real(type == TYPE_F32 ? float_from_bits((uint32_t)bits.u) : bits.f);
}

RULE bool is_negative_zero(ElemType type, Scalar x) {
    return type_is_float(type) && x.u == (uint64_t)1 << 63;
}

RULE uint64_t scramble(uint64_t x) {
    x = (x ^ x >> 31) * 0x9E3779B97F4A7C15U;
    return (x ^ x >> 29) * 0xBF58476D1CE4E5B9U;
}

RULE bool portion_has(Portion portion, int64_t row) {
    return portion.n_shares <= 1 ||
           (int)((uint32_t)(scramble((uint64_t)row) >> 32) % (uint32_t)portion.n_shares) == portion.share;
}

// One row from each of `samples` stretches, at a scattered place so that periodic data is no trap.
RULE int64_t sampled_row(int64_t count, int64_t samples, int64_t k) {
    return (k * count + (int64_t)((scramble((uint64_t)k + 1) >> 32) % (uint64_t)count)) / samples;
}

// A 20-bit quantile that never falls as the key rises: ten bits from the samples that lie `below` it, ten
// interpolated.
RULE uint32_t quantile_of(const uint64_t *samples, uint32_t below, uint64_t key) {
    if (below == 0 || key > samples[below])
        return below << 10 | (below ? 1023 : 0);
    return below << 10 | (uint32_t)(1023.0F * ((float)(key - samples[below - 1]) /
                                               (float)(samples[below] - samples[below - 1])));
}

RULE uint8_t bucket_of(uint32_t quantile) {
    return (uint8_t)(quantile >> 14);
}

// Column j's part of a row's place on the curve. Below CURVE_BITS goes a hash, where equal rows must end up
// adjacent.
RULE uint64_t curve_bits(uint32_t quantile, int j, int columns) {
    uint64_t code = 0;
    for (int bit = 19, at = j; bit >= 0 && at < CURVE_BITS; bit--, at += columns)
        code |= (uint64_t)(quantile >> bit & 1) << (63 - at);
    return code;
}

RULE uint64_t curve_hash(const Rows *rows, int64_t row) {
    uint64_t hash = 0;
    for (int j = 0; j < rows->columns; j++)
        hash = scramble(hash + key_at(rows->keys, rows->wide, row * rows->columns + j));
    return hash >> CURVE_BITS;
}

// Dominance. A row's standing against a rival is the OR of STANDING_OF over the columns; 0 is a copy.
enum { WORSE_SOMEWHERE = 1, BETTER_SOMEWHERE = 2 };

// A macro, so that 32-bit keys are compared as such: twice as many fit in a vector.
#define STANDING_OF(key, rival) ((uint32_t)(((key) > (rival)) | ((key) < (rival)) << 1))

RULE bool is_dominated(uint32_t standing) {
    return standing == WORSE_SOMEWHERE;
}

// Whether row q removes row p: it dominates it, or is an earlier copy that `duplicates: first` prefers.
RULE bool row_removes(const Rows *rows, bool wide, int64_t q, int64_t p, bool keep_duplicates) {
    uint32_t standing = 0;
    for (int j = 0; j < rows->columns; j++) {
        uint64_t key = key_at(rows->keys, wide, p * rows->columns + j),
                 rival = key_at(rows->keys, wide, q * rows->columns + j);
        if (key < rival)
            return false;
        standing |= STANDING_OF(key, rival);
    }
    return is_dominated(standing) || (!keep_duplicates && rows->tags[q].row < rows->tags[p].row);
}

// For sorting, a row's index counts as a column after its keys.
RULE uint64_t sort_key(const Rows *rows, int64_t row, int column) {
    return column < rows->columns ? key_at(rows->keys, rows->wide, row * rows->columns + column)
                                  : (uint64_t)rows->tags[row].row;
}

// Lexicographic order, from `column` on.
RULE bool row_precedes(const Rows *rows, int64_t p, int64_t q, int column) {
    while (column < rows->columns && sort_key(rows, p, column) == sort_key(rows, q, column))
        column++;
    return sort_key(rows, p, column) < sort_key(rows, q, column);
}

// Kept copies of a row remove nothing that the row itself does not. Leaving them out of the index
// saves comparing them all with each other.
RULE bool rows_equal(const Rows *rows, bool wide, int64_t p, int64_t q) {
    for (int j = 0; j < rows->columns; j++)
        if (key_at(rows->keys, wide, p * rows->columns + j) !=
            key_at(rows->keys, wide, q * rows->columns + j))
            return false;
    return true;
}

END_C

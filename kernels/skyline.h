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
#pragma once

#include <string.h>

#include "kernels/column.h"
#include "kernels/convert.h"

BEGIN_C

enum {
    MAX_SKYLINE_COLUMNS = 64,
    MAX_PRUNERS = 64,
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
    int columns;
    bool wide;
    void *keys; // row by row; aligned only to a key
    RowTag *tags;
} Rows;

// Writes the present rows that no pruner dominates, in any order, and their number.
typedef struct {
    int64_t count, first_row;
    ElemType types[MAX_SKYLINE_COLUMNS];
    const void *data[MAX_SKYLINE_COLUMNS];
    const uint8_t *valid; // or NULL; where it is set, no column is NaN
    uint64_t maximised;   // by column
    const void *pruners;  // keys
    int n_pruners;
    Rows out;
    int64_t *n_out;
} PrefilterArgs;

// Which rows a solve tests. Zero-initialised, it is all of them.
typedef struct {
    int share, n_shares; // the rows of other shares serve as witnesses, and are dropped
    bool none;           // all are kept: they are a skyline already
} Portion;

// Replaces `rows` by their skyline. Unlike other kernels it has finished when its launch returns.
typedef struct {
    Rows rows;
    int64_t count; // under 2^31
    bool keep_duplicates, sort_by_row;
    int threads;
    char *workspace; // of skyline_index_layout bytes
    int64_t *n_kept; // host memory
    Portion portion;
    // Host memory, or NULL. Once it is not 0, the rows that have not been tested yet are kept, so that what
    // is left has the same skyline, and needs another solve.
    const int *cancel;
} SkylineArgs;

static inline bool skyline_is_cancelled(const SkylineArgs *args) {
    return args->cancel && __atomic_load_n(args->cancel, __ATOMIC_RELAXED);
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
} SkylineIndex;

// Lays the index out in `workspace`, and returns its size in bytes. `workspace` may be NULL.
int64_t skyline_index_layout(int64_t count, int columns, bool wide, char *workspace, SkylineIndex *index);

RULE uint64_t key_at(const void *keys, bool wide, int64_t i) {
    return wide ? ((const uint64_t *)keys)[i] : ((const uint32_t *)keys)[i];
}

RULE void set_key(void *keys, bool wide, int64_t i, uint64_t key) {
    if (wide)
        ((uint64_t *)keys)[i] = key;
    else
        ((uint32_t *)keys)[i] = (uint32_t)key;
}

// The two rows must not be the same one.
static inline void copy_row(const Rows *to, int64_t to_row, const Rows *from, int64_t from_row) {
    size_t row_bytes = (size_t)from->columns * (from->wide ? 8 : 4);
    memcpy((char *)to->keys + (size_t)to_row * row_bytes, (char *)from->keys + (size_t)from_row * row_bytes,
           row_bytes);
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

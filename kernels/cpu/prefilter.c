#ifdef T

// Of the rows from `first`, or of those that `rows` lists.
ALWAYS_INLINE void TYPED(make_keys_of)(const void *column, int64_t first, const int32_t *rows, int64_t count,
                                       bool maximised, bool wide, void *keys) {
    uint64_t flip = maximised ? UINT64_MAX : 0;
    for (int64_t i = 0; i < count; i++) {
        uint64_t key = key_of(TAG, scalar_load(TAG, column, rows ? rows[i] : first + i)) ^ flip;
        if (wide)
            ((uint64_t *)keys)[i] = key;
        else
            ((uint32_t *)keys)[i] = (uint32_t)key;
    }
}

// The rows ascend.
static void TYPED(make_keys)(const void *column, const int32_t *rows, int64_t count, bool maximised,
                             bool wide, void *keys) {
    if (rows[count - 1] - rows[0] == count - 1)
        TYPED(make_keys_of)(column, rows[0], NULL, count, maximised, wide, keys);
    else
        TYPED(make_keys_of)(column, 0, rows, count, maximised, wide, keys);
}

// Sets the flags of the rows whose key is no worse than `bar`.
static void TYPED(flag_no_worse)(const void *column, int64_t first, int64_t count, bool maximised,
                                 uint64_t bar, uint8_t *restrict flags) {
    const T *data = (const T *)column + first;
    T value = TYPED(from_scalar)(value_of_key(TAG, maximised ? ~bar : bar));
    if (maximised)
        for (int64_t i = 0; i < count; i++)
            flags[i] |= data[i] >= value;
    else
        for (int64_t i = 0; i < count; i++)
            flags[i] |= data[i] <= value;
}

#else

#include "kernels/cpu/cpu.h"

#define TEMPLATE "kernels/cpu/prefilter.c"
#include "kernels/cpu/each_type.h"

enum { BLOCK_KEYS = 4096, MOST_ROWS = 1024 };

// Some rows of the tile, column by column.
typedef struct {
    int64_t count, stride;
    union {
        uint32_t narrow[BLOCK_KEYS];
        uint64_t wide[BLOCK_KEYS];
    } keys;
    int32_t position[MOST_ROWS];
    uint8_t alive[MOST_ROWS];
} Block;

ALWAYS_INLINE uint32_t standing_at(const Block *block, bool wide, int64_t at, uint64_t bar) {
    return wide ? STANDING_OF(block->keys.wide[at], bar) : STANDING_OF(block->keys.narrow[at], (uint32_t)bar);
}

ALWAYS_INLINE void prune(Block *block, int columns, bool wide, const void *pruners, int pruner) {
    enum { WIDTH = 64 }; // rows whose standings stay in registers
    int64_t bars = (int64_t)pruner * columns;
    for (int64_t first = 0; first < block->count; first += WIDTH) {
        uint32_t seen[WIDTH];
        for (int i = 0; i < WIDTH; i++)
            seen[i] = standing_at(block, wide, first + i, key_at(pruners, wide, bars));
        for (int j = 1; j < columns; j++)
            for (int i = 0; i < WIDTH; i++)
                seen[i] |=
                    standing_at(block, wide, j * block->stride + first + i, key_at(pruners, wide, bars + j));
        for (int i = 0; i < WIDTH; i++)
            block->alive[first + i] &= !is_dominated(seen[i]);
    }
}

// Each row has other pruners, so here it is those that lie side by side.
ALWAYS_INLINE void prune_by_group(const PrefilterArgs *args, Block *block, bool wide, int k) {
    int columns = value_columns(&args->out);
    Rows form = {.columns = columns + GROUP_KEYS, .grouped = true};
    for (int64_t i = 0; i < block->count; i++) {
        int64_t bars = pruner_key(&form, args->pruner_room, args->ids[block->position[i]], k, 0);
        uint32_t seen[PRUNER_SET] = {0}, dominators = 0;
        for (int64_t j = 0; j < columns; j++, bars += PRUNER_SET)
#pragma GCC unroll 1
            for (int p = 0; p < PRUNER_SET; p++)
                seen[p] |=
                    standing_at(block, wide, j * block->stride + i, key_at(args->pruners, wide, bars + p));
#pragma GCC unroll 1
        for (int p = 0; p < PRUNER_SET; p++)
            dominators |= is_dominated(seen[p]);
        block->alive[i] = !dominators;
    }
}

// A bit for each of 64 bytes of 0 or 1.
ALWAYS_INLINE uint64_t bits_of_flags(const uint8_t *flags) {
    uint64_t bits = 0;
    for (int i = 0; i < 64; i += 8) {
        uint64_t eight;
        memcpy(&eight, flags + i, sizeof eight);
        bits |= eight * 0x0102040810204080U >> 56 << i; // gathers them into the top byte
    }
    return bits;
}

// A bit for each of the 64 rows from `first` that exists and is alive.
ALWAYS_INLINE uint64_t alive_bits(const Block *block, int64_t first) {
    return bits_of_flags(block->alive + first) & UINT64_MAX >> max64(0, first + 64 - block->count);
}

ALWAYS_INLINE void drop_dead(Block *block, int columns, bool wide) {
    if (!memchr(block->alive, 0, (size_t)block->count))
        return;
    uint16_t from[MOST_ROWS];
    int64_t kept = 0;
    for (int64_t first = 0; first < block->count; first += 64)
        for (uint64_t bits = alive_bits(block, first); bits; bits &= bits - 1)
            from[kept++] = (uint16_t)(first + __builtin_ctzll(bits));
    for (int64_t at = 0; at < columns * block->stride; at += block->stride)
        for (int64_t i = 0; i < kept; i++)
            if (wide)
                block->keys.wide[at + i] = block->keys.wide[at + from[i]];
            else
                block->keys.narrow[at + i] = block->keys.narrow[at + from[i]];
    for (int64_t i = 0; i < kept; i++)
        block->position[i] = block->position[from[i]];
    memset(block->alive, 1, (uint16_t)kept);
    block->count = kept;
}

ALWAYS_INLINE void mark_negative_zeros(const Block *block, ElemType type, const void *column, int j,
                                       RowTag *tags) {
    for (int64_t i = 0, count = block->count; i < count; i++)
        if (is_negative_zero(type, scalar_load(type, column, block->position[i])))
            tags[i].negative_zeros |= (uint64_t)1 << j;
}

ALWAYS_INLINE void write_rows(const PrefilterArgs *args, const Block *block, bool wide) {
    int64_t columns = args->out.columns, count = block->count, to = *args->n_out;
    RowTag *tags = args->out.tags + to;
    void *keys = args->out.keys;
    for (int64_t i = 0, first_row = args->first_row; i < count; i++)
        tags[i] = (RowTag){first_row + block->position[i], 0};
    for (int64_t i = 0; args->out.grouped && i < count; i++)
        set_group(&args->out, wide, to + i, args->ids[block->position[i]]);
    for (int j = 0; j < value_columns(&args->out); j++) {
        for (int64_t i = 0, at = j * block->stride; i < count; i++)
            set_key(keys, wide, (to + i) * columns + j, key_at(&block->keys, wide, at + i));
        if (args->types[j] == TYPE_F32)
            mark_negative_zeros(block, TYPE_F32, args->data[j], j, tags);
        if (args->types[j] == TYPE_F64)
            mark_negative_zeros(block, TYPE_F64, args->data[j], j, tags);
    }
    *args->n_out += count;
}

// Writes what the pruners leave of a block that has its positions and `alive`, and empties it.
ALWAYS_INLINE void filter_block_as(const PrefilterArgs *args, Block *block, bool wide) {
    static void (*const make_keys[])(const void *, const int32_t *, int64_t, bool, bool, void *) =
        BY_TYPE(make_keys);
    int columns = value_columns(&args->out);
    for (int j = 0; j < columns; j++)
        make_keys[args->types[j]](
            args->data[j], block->position, block->count, args->maximised >> j & 1, wide,
            wide ? (void *)&block->keys.wide[j * block->stride] : &block->keys.narrow[j * block->stride]);
    for (int k = 0; args->out.grouped && k < args->n_pruners; k += PRUNER_SET) {
        drop_dead(block, columns, wide);
        prune_by_group(args, block, wide, k);
    }
    // The strongest pruners come first and leave little. Packing costs about as much as three of them, so
    // it comes after 3, 7, 15, ...
    for (int k = 0; !args->out.grouped && k < args->n_pruners && block->count; k++) {
        prune(block, columns, wide, args->pruners, k);
        if (k >= 2 && ((k + 1) & (k + 2)) == 0)
            drop_dead(block, columns, wide);
    }
    drop_dead(block, columns, wide);
    write_rows(args, block, wide);
    block->count = 0;
}

static void filter_block(const PrefilterArgs *args, Block *block) {
    if (block->count && args->out.wide)
        filter_block_as(args, block, true);
    else if (block->count)
        filter_block_as(args, block, false);
}

// While the strongest pruner is better than most rows in every column, only the others get keys, and fill
// blocks together. Gives the first row that is left to do.
static int64_t screen(const PrefilterArgs *args, Block *block) {
    static void (*const flag_no_worse[])(const void *, int64_t, int64_t, bool, uint64_t, uint8_t *) =
        BY_TYPE(flag_no_worse);
    int64_t first = 0, most = block->stride / 4;
    memset(block->alive, 1, sizeof block->alive);
    for (int64_t found = 0; first < args->count && found <= most; first += block->stride) {
        int64_t count = min64(block->stride, args->count - first);
        uint8_t flags[MOST_ROWS] = {0};
        int32_t rows[MOST_ROWS];
        for (int j = 0; j < args->out.columns; j++)
            flag_no_worse[args->types[j]](args->data[j], first, count, args->maximised >> j & 1,
                                          key_at(args->pruners, args->out.wide, j), flags);
        for (int64_t i = 0; args->valid && i < count; i++)
            flags[i] &= args->valid[first + i];
        found = 0;
        for (int64_t at = 0; at < count; at += 64)
            for (uint64_t bits = bits_of_flags(flags + at); bits; bits &= bits - 1)
                rows[found++] = (int32_t)(first + at + __builtin_ctzll(bits));
        if (block->count + found > block->stride) {
            filter_block(args, block);
            memset(block->alive, 1, sizeof block->alive);
        }
        memcpy(block->position + block->count, rows, (size_t)found * sizeof *rows);
        block->count += found;
    }
    filter_block(args, block);
    return first;
}

void CPU(prefilter)(const PrefilterArgs *args) {
    // Pruning reads past the last row.
    Block block = {.stride = min64(MOST_ROWS, BLOCK_KEYS / value_columns(&args->out) / 64 * 64)};
    *args->n_out = 0;
    for (int64_t first = args->n_pruners && !args->out.grouped ? screen(args, &block) : 0;
         first < args->count; first += block.stride) {
        int64_t count = block.count = min64(block.stride, args->count - first);
        for (int64_t i = 0; i < count; i++)
            block.position[i] = (int32_t)(first + i);
        if (args->valid)
            memcpy(block.alive, args->valid + first, (size_t)count);
        else
            memset(block.alive, 1, (size_t)count);
        filter_block(args, &block);
    }
}

#endif

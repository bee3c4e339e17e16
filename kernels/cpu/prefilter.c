#ifdef T

static void TYPED(make_keys)(const void *column, int64_t first, int64_t count, bool maximised, bool wide,
                             void *keys) {
    uint64_t flip = maximised ? UINT64_MAX : 0;
    for (int64_t i = 0; i < count; i++) {
        uint64_t key = key_of(TAG, scalar_load(TAG, column, first + i)) ^ flip;
        if (wide)
            ((uint64_t *)keys)[i] = key;
        else
            ((uint32_t *)keys)[i] = (uint32_t)key;
    }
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
    uint16_t position[MOST_ROWS];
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
ALWAYS_INLINE void prune_by_group(const PrefilterArgs *args, Block *block, int64_t first, bool wide, int k) {
    int columns = value_columns(&args->out);
    Rows form = {.columns = columns + GROUP_KEYS, .grouped = true};
    for (int64_t i = 0; i < block->count; i++) {
        int64_t bars = pruner_key(&form, args->pruner_room, args->ids[first + block->position[i]], k, 0);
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

// A bit for each of the 64 rows from `first` that exists and is alive.
ALWAYS_INLINE uint64_t alive_bits(const Block *block, int64_t first) {
    uint64_t bits = 0;
    for (int i = 0; i < 64; i += 8) {
        uint64_t eight;
        memcpy(&eight, block->alive + first + i, sizeof eight);
        bits |= eight * 0x0102040810204080U >> 56 << i; // gathers bytes of 0 or 1 into the top byte
    }
    return bits & UINT64_MAX >> max64(0, first + 64 - block->count);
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

ALWAYS_INLINE void mark_negative_zeros(const Block *block, ElemType type, const void *column, int64_t first,
                                       int j, RowTag *tags) {
    for (int64_t i = 0, count = block->count; i < count; i++)
        if (is_negative_zero(type, scalar_load(type, column, first + block->position[i])))
            tags[i].negative_zeros |= (uint64_t)1 << j;
}

ALWAYS_INLINE void write_rows(const PrefilterArgs *args, const Block *block, int64_t first, bool wide) {
    int64_t columns = args->out.columns, count = block->count, to = *args->n_out;
    RowTag *tags = args->out.tags + to;
    void *keys = args->out.keys;
    for (int64_t i = 0, first_row = args->first_row + first; i < count; i++)
        tags[i] = (RowTag){first_row + block->position[i], 0};
    for (int64_t i = 0; args->out.grouped && i < count; i++)
        set_group(&args->out, wide, to + i, args->ids[first + block->position[i]]);
    for (int j = 0; j < value_columns(&args->out); j++) {
        for (int64_t i = 0, at = j * block->stride; i < count; i++)
            set_key(keys, wide, (to + i) * columns + j, key_at(&block->keys, wide, at + i));
        if (args->types[j] == TYPE_F32)
            mark_negative_zeros(block, TYPE_F32, args->data[j], first, j, tags);
        if (args->types[j] == TYPE_F64)
            mark_negative_zeros(block, TYPE_F64, args->data[j], first, j, tags);
    }
    *args->n_out += count;
}

ALWAYS_INLINE void prefilter(const PrefilterArgs *args, bool wide) {
    static void (*const make_keys[])(const void *, int64_t, int64_t, bool, bool, void *) = BY_TYPE(make_keys);
    int columns = value_columns(&args->out);
    Block block = {.stride =
                       min64(MOST_ROWS, BLOCK_KEYS / columns / 64 * 64)}; // pruning reads past the last row
    *args->n_out = 0;
    for (int64_t first = 0; first < args->count; first += block.stride) {
        block.count = min64(block.stride, args->count - first);
        for (int j = 0; j < columns; j++)
            make_keys[args->types[j]](args->data[j], first, block.count, args->maximised >> j & 1, wide,
                                      wide ? (void *)&block.keys.wide[j * block.stride]
                                           : &block.keys.narrow[j * block.stride]);
        for (int64_t i = 0, count = block.count; i < count; i++)
            block.position[i] = (uint16_t)i;
        if (args->valid)
            memcpy(block.alive, args->valid + first, (size_t)block.count);
        else
            memset(block.alive, 1, (size_t)block.count);
        for (int k = 0; args->out.grouped && k < args->n_pruners; k += PRUNER_SET) {
            drop_dead(&block, columns, wide);
            prune_by_group(args, &block, first, wide, k);
        }
        // The strongest pruners come first and leave little. Packing costs about as much as three of them, so
        // it comes after 3, 7, 15, ...
        for (int k = 0; !args->out.grouped && k < args->n_pruners && block.count; k++) {
            prune(&block, columns, wide, args->pruners, k);
            if (k >= 2 && ((k + 1) & (k + 2)) == 0)
                drop_dead(&block, columns, wide);
        }
        drop_dead(&block, columns, wide);
        write_rows(args, &block, first, wide);
    }
}

void CPU(prefilter)(const PrefilterArgs *args) {
    if (args->out.wide)
        prefilter(args, true);
    else
        prefilter(args, false);
}

#endif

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

#define TEMPLATE "kernels/cpu/sieve.c"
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

enum { WORSE_SOMEWHERE = 1, BETTER_SOMEWHERE = 2 };

ALWAYS_INLINE uint32_t verdict(const Block *block, bool wide, int64_t at, uint64_t bar) {
    return wide ? (block->keys.wide[at] > bar) | (block->keys.wide[at] < bar) << 1
                : (block->keys.narrow[at] > (uint32_t)bar) | (block->keys.narrow[at] < (uint32_t)bar) << 1;
}

ALWAYS_INLINE void prune(Block *block, int columns, bool wide, const void *pruners, int pruner) {
    enum { WIDTH = 64 }; // rows whose verdicts stay in registers
    int64_t bars = (int64_t)pruner * columns;
    for (int64_t first = 0; first < block->count; first += WIDTH) {
        uint32_t seen[WIDTH];
        for (int i = 0; i < WIDTH; i++)
            seen[i] = verdict(block, wide, first + i, key_at(pruners, wide, bars));
        for (int j = 1; j < columns; j++)
            for (int i = 0; i < WIDTH; i++)
                seen[i] |=
                    verdict(block, wide, j * block->stride + first + i, key_at(pruners, wide, bars + j));
        for (int i = 0; i < WIDTH; i++)
            block->alive[first + i] &= seen[i] != WORSE_SOMEWHERE;
    }
}

ALWAYS_INLINE void drop_dead(Block *block, int columns, bool wide) {
    uint16_t from[MOST_ROWS];
    int64_t kept = 0;
    for (int64_t first = 0, count = block->count; first < count; first += 8) {
        uint64_t eight;
        memcpy(&eight, block->alive + first, sizeof eight);
        for (int64_t i = first; eight && i < min64(count, first + 8); i++) {
            from[kept] = (uint16_t)i;
            kept += block->alive[i];
        }
    }
    if (kept == block->count)
        return;
    // NOLINTBEGIN(clang-analyzer-core.*): `alive` is 0 or 1, so `from` is set up to `kept`
    for (int64_t at = 0; at < columns * block->stride; at += block->stride)
        for (int64_t i = 0; i < kept; i++)
            if (wide)
                block->keys.wide[at + i] = block->keys.wide[at + from[i]];
            else
                block->keys.narrow[at + i] = block->keys.narrow[at + from[i]];
    for (int64_t i = 0; i < kept; i++)
        block->position[i] = block->position[from[i]];
    // NOLINTEND(clang-analyzer-core.*)
    memset(block->alive, 1, (uint16_t)kept);
    block->count = kept;
}

ALWAYS_INLINE void write_rows(const SieveArgs *args, const Block *block, int64_t first, bool wide) {
    int columns = args->out.columns;
    for (int64_t i = 0; i < block->count; i++) {
        int64_t to = (*args->n_out)++, from = first + block->position[i];
        RowTag tag = {args->first_row + from, 0};
        for (int j = 0; j < columns; j++) {
            if (wide)
                ((uint64_t *)args->out.keys)[to * columns + j] = block->keys.wide[j * block->stride + i];
            else
                ((uint32_t *)args->out.keys)[to * columns + j] = block->keys.narrow[j * block->stride + i];
            tag.negative_zeros |=
                (uint64_t)is_negative_zero(args->types[j], scalar_load(args->types[j], args->data[j], from))
                << j;
        }
        args->out.tags[to] = tag;
    }
}

ALWAYS_INLINE void sieve(const SieveArgs *args, bool wide) {
    static void (*const make_keys[])(const void *, int64_t, int64_t, bool, bool, void *) = BY_TYPE(make_keys);
    int columns = args->out.columns;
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
        // The strongest pruners come first and leave little. Packing costs about as much as three of them, so
        // it comes after 3, 7, 15, ...
        for (int k = 0; k < args->n_pruners && block.count; k++) {
            prune(&block, columns, wide, args->pruners, k);
            if (k >= 2 && ((k + 1) & (k + 2)) == 0)
                drop_dead(&block, columns, wide);
        }
        drop_dead(&block, columns, wide);
        write_rows(args, &block, first, wide);
    }
}

void CPU(sieve)(const SieveArgs *args) {
    if (args->out.wide)
        sieve(args, true);
    else
        sieve(args, false);
}

#endif

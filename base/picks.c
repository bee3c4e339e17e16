#include "base/picks.h"

#include <string.h>

static int64_t word_of_row(int64_t row) {
    return row / 64 + row / PICK_BLOCK_ROWS + 1;
}

// The product gathers the low bit of each byte in the top byte.
static uint64_t pack_word(const uint8_t *bytes) {
    uint64_t word = 0;
    for (size_t k = 0; k < 8; k++) {
        uint64_t eight;
        memcpy(&eight, bytes + 8 * k, sizeof eight);
        word |= (eight * 0x0102040810204080 >> 56) << 8 * k;
    }
    return word;
}

// NOLINTNEXTLINE(readability-non-const-parameter): the atomic operation writes
void picks_set_flags(uint64_t *blocks, int64_t first, int64_t count, const uint8_t *bytes) {
    for (int64_t row = first, length; row < first + count; row += length) {
        length = min64(64 - row % 64, first + count - row);
        if (length == 64) {
            blocks[word_of_row(row)] = pack_word(bytes + (row - first));
            continue;
        }
        uint8_t padded[64] = {0};
        memcpy(padded + row % 64, bytes + (row - first), (size_t)length);
        __atomic_fetch_or(&blocks[word_of_row(row)], pack_word(padded), __ATOMIC_RELAXED);
    }
}

int64_t picks_count_flags(uint64_t *blocks, int64_t n_blocks) {
    uint64_t total = 0;
    for (uint64_t *block = blocks; block < blocks + n_blocks * PICK_BLOCK_WORDS; block += PICK_BLOCK_WORDS) {
        block[0] = total;
        for (int w = 1; w < PICK_BLOCK_WORDS; w++)
            total += (uint64_t)__builtin_popcountll(block[w]);
    }
    return (int64_t)total;
}

// The lowest set bit of `left` is pick number `number`, if it has one.
typedef struct {
    const uint64_t *blocks;
    int64_t n_blocks, number, block_end; // the first pick of a later block
    int64_t row;                         // of bit 0
    uint64_t left;
} FlagCursor;

static void seek_block(FlagCursor *cursor, int64_t pick) {
    int64_t low = 0, high = cursor->n_blocks;
    while (high - low > 1) {
        int64_t middle = (low + high) / 2;
        *((int64_t)cursor->blocks[middle * PICK_BLOCK_WORDS] <= pick ? &low : &high) = middle;
    }
    cursor->number = (int64_t)cursor->blocks[low * PICK_BLOCK_WORDS];
    cursor->block_end =
        high < cursor->n_blocks ? (int64_t)cursor->blocks[high * PICK_BLOCK_WORDS] : INT64_MAX;
    cursor->row = low * PICK_BLOCK_ROWS;
    cursor->left = cursor->blocks[word_of_row(cursor->row)];
}

static int64_t row_of_flag(FlagCursor *cursor, int64_t pick) {
    if (pick < cursor->number || pick >= cursor->block_end)
        seek_block(cursor, pick);
    for (; cursor->number < pick || !cursor->left;) {
        if (!cursor->left) {
            cursor->left = cursor->blocks[word_of_row(cursor->row += 64)];
        } else if (pick - cursor->number >= 64) {
            cursor->number += __builtin_popcountll(cursor->left);
            cursor->left = 0;
        } else {
            cursor->number++;
            cursor->left &= cursor->left - 1;
        }
    }
    return cursor->row + __builtin_ctzll(cursor->left);
}

void picking_scale(Picking *picking, int64_t start, int64_t step) {
    picking->links[picking->count - 1].start = start + step * picking->links[picking->count - 1].start;
    picking->links[picking->count - 1].step *= step;
}

bool picking_append(Picking *picking, const Picking *next) {
    if (picking->count + next->count > MAX_PICK_LINKS)
        return false;
    for (int k = 0; k < next->count; k++)
        picking->links[picking->count++] = next->links[k];
    return true;
}

bool picking_ascends(const Picking *picking) {
    bool ascends = true;
    for (int k = 0; k < picking->count; k++)
        ascends &= !picking->links[k].picks->is_list;
    return ascends;
}

void picking_rows(const Picking *picking, int64_t start, int64_t step, int64_t count, int64_t *rows) {
    for (int64_t i = 0; i < count; i++)
        rows[i] = start + step * i;
    for (int k = 0; k < picking->count; k++) {
        const Picks *picks = picking->links[k].picks;
        const int64_t *list = *picks->data;
        FlagCursor cursor = {*picks->data, picks->shape->extent[0]};
        int64_t first = picking->links[k].start, apart = picking->links[k].step;
        for (int64_t i = 0; i < count; i++)
            rows[i] = first + apart * (picks->is_list ? list[rows[i]] : row_of_flag(&cursor, rows[i]));
    }
}

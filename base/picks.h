// The rows that a `take` keeps, and how an axis runs through them to the rows of an input.
#pragma once

#include "base/shape.h"

// Flags come in blocks: a word that counts the set flags of all earlier blocks, then a bit for each row.
enum { PICK_BLOCK_ROWS = 4096, PICK_BLOCK_WORDS = 1 + PICK_BLOCK_ROWS / 64, MAX_PICK_LINKS = 4 };

// It refers to the held result of a stage, and can be used once that is done.
typedef struct {
    const struct Stage *stage;
    void *const *data;
    const Shape *shape; // (blocks, PICK_BLOCK_WORDS), or the length of a list
    bool is_list;       // int64 rows in any order; otherwise flags
} Picks;

// Each link in turn leads from position i to start + step * (the row of pick i). Without links, i stays.
typedef struct {
    int64_t count;
    struct {
        const Picks *picks;
        int64_t start, step;
    } links[MAX_PICK_LINKS];
} Picking;

// Sets the flags of `count` rows from `first` on, where their bytes are 1. Thread-safe.
void picks_set_flags(uint64_t *blocks, int64_t first, int64_t count, const uint8_t *bytes);
// Fills in the counts of the blocks, and gives the total.
int64_t picks_count_flags(uint64_t *blocks, int64_t n_blocks);

// Makes a picking that has links lead on from each row r to start + step * r.
void picking_scale(Picking *picking, int64_t start, int64_t step);
// Makes it lead on through `next`. False if that would take too many links.
bool picking_append(Picking *picking, const Picking *next);
// Whether later positions are sure to lead to later rows.
bool picking_ascends(const Picking *picking);
// Where the positions start, start + step, ... lead.
void picking_rows(const Picking *picking, int64_t start, int64_t step, int64_t count, int64_t *rows);

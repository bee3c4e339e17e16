// Saves the flagged elements of each tile, and their flat indices, one tile after another.
#pragma once

#include "stages/graph.h"

typedef struct {
    Result *values, *indices; // either may be NULL
    bool plus_zero;           // writes -0 as +0

} Packer;

static inline bool packer_is_used(const Packer *packer) {
    return packer->values || packer->indices;
}

void packer_plan(const Packer *packer, Task *task);
MUST_USE Status packer_append(const Packer *packer, Work *work, const uint8_t *flags);
// Gives the results their length.
void packer_finish(const Packer *packer, Task *task);

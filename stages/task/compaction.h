// Saves the flagged elements of each tile, and their flat indices, one tile after another.
#pragma once

#include "stages/task/work.h"

typedef struct {
    Result *values, *indices; // either may be NULL
    bool plus_zero;           // writes -0 as +0
} Compaction;

// Whether the task has anything to compact.
static inline bool compaction_is_used(const Compaction *compaction, const Task *task) {
    return (compaction->values || compaction->indices) && !task->is_replay;
}

// These do nothing unless it is used.
void compaction_plan(const Compaction *compaction, Task *task);
// Without flags it takes the range of the Work.
MUST_USE Status compaction_append(const Compaction *compaction, Work *work, const uint8_t *flags);
// Gives the results their length.
void compaction_finish(const Compaction *compaction, Task *task);

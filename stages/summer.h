// The state of exact sums (kernels/exact_sum.h), for sum, mean and weighted histograms.
//
// A small state gets every plane that its type can reach. A large one gets a plane when a tile
// first needs it, since real data spans a few of the 66.
#pragma once

#include "stages/stage.h"

typedef struct {
    ElemType type;
    bool carries; // so many addends can meet that a limb might overflow
    _Atomic int64_t addends;
} Summer;

// `most_addends` bounds what one of the `length` sums takes in.
void summer_plan(Summer *summer, Task *task, ElemType type, int64_t length, int64_t most_addends);
// Makes ready for a tile's addends, and gives the planes to add them to.
MUST_USE Status summer_prepare(Summer *summer, Work *work, Column addends, SumPlanes *sums);
MUST_USE Status summer_settle(const Summer *summer, Task *task);

// After the merge: rounds the sums [first, first + count) to float64.
void summer_round(const Task *task, int64_t first, int64_t count, double *reals);
SumPlanes summer_merged(const Task *task);

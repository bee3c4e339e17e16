// The two ways to sum by ids: straight to each element's entry, or through a table.
#pragma once

#include "kernels/cpu/cpu.h"
#include "kernels/cpu/runs.h"

// Does nothing and gives false, unless each lane has many elements for few groups.
bool CPU(sum_through_table)(const SumArgs *args);

// `x` is element `i`.
ALWAYS_INLINE void add_element(const SumArgs *args, Scalar x, int64_t i, int64_t entry) {
    entry = args->renamed ? args->renamed[entry] : entry;
    if (entry == NO_GROUP || scalar_is_missing(x) || (args->in.valid && !args->in.valid[i]))
        return;
    if (args->shared)
        page_lock(entry);
    sum_add_element(&args->state, entry, x, false);
    if (args->shared)
        page_unlock(entry);
}

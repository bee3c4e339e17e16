// Adding to state that other threads may share.
#pragma once

#include "kernels/cpu/cpu.h"

ALWAYS_INLINE void add_to(int64_t *total, int64_t x, bool atomically) {
    if (atomically)
        __atomic_fetch_add(total, x, __ATOMIC_RELAXED);
    else
        *total += x;
}

ALWAYS_INLINE void add_to_planes(const SumPlanes *sums, int64_t entry, Scalar x, bool atomically) {
    Addend addend = addend_of(x);
    for (int k = 0; k < 3; k++)
        if (addend.piece[k])
            add_to(&sums->plane[addend.first + k][entry], addend.piece[k], atomically);
}

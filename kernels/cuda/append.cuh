// Places at the end of a list that all threads add to.
#pragma once

#include <cooperative_groups.h>

#include "kernels/cuda/launch.cuh"

// The threads of a warp that call it together share one atomic, and get their places in order.
__device__ inline int64_t append_place(int64_t *count) {
    cooperative_groups::coalesced_group together = cooperative_groups::coalesced_threads();
    unsigned long long first = 0;
    if (together.thread_rank() == 0)
        first = atomicAdd((unsigned long long *)count, (unsigned long long)together.size());
    return (int64_t)(together.shfl(first, 0) + together.thread_rank());
}

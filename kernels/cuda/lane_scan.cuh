// Scans the lanes of an (outer, length, inner) array. A thread folds a group of items, those results are
// scanned in the same way, and the thread goes through its group again.
#pragma once

#include "kernels/cuda/elements.cuh"

// What a scan need not say itself. It derives from this, and adds:
//   none(), join(a, b)                        the operation
//   load(outer, l, inner)                     an item
//   store(outer, l, inner, before, after)     the running value without that item, and with it
template <class T>
struct ScanDefaults {
    using Item = T;
    // A lane starts afresh at item first_restart(), and every `period` from there.
    int64_t period = 1;

    __device__ int64_t first_restart(int64_t) const {
        return INT64_MAX;
    }
    __device__ bool is_wanted(int64_t) const {
        return true;
    }
    // What a lane starts from, and what it comes to.
    __device__ T seed(int64_t, T none) const {
        return none;
    }
    __device__ void finish(int64_t, int64_t, T) const {}
};

enum { SCAN_BATCH = 16, SCAN_GROUP = 4 * SCAN_BATCH };

template <class T>
struct ScanLevel {
    int64_t outer, length, inner;
    int64_t span; // of an item, in those of the first level
    T *items;     // or NULL, on the first level
    int64_t group, n_groups;
    T *groups; // or NULL, if there is one for each lane
};

template <class Scan, class T>
static __global__ void scan_groups(const IN_PLACE Scan scan, const IN_PLACE ScanLevel<T> level, bool stores) {
    int64_t entry = thread_index(), row = entry / level.inner, inner = entry - row * level.inner,
            outer = row / level.n_groups, first = (row - outer * level.n_groups) * level.group,
            end = min64(first + level.group, level.length);
    if (outer >= level.outer || !scan.is_wanted(outer))
        return;
    T running = !stores ? scan.none() : level.groups ? level.groups[entry] : scan.seed(inner, scan.none());
    int64_t restart = scan.first_restart(outer), lane = outer * level.length * level.inner + inner;
    if (restart < first * level.span)
        restart += round_up(first * level.span - restart, scan.period);
    for (; first < end; first += SCAN_BATCH) {
        T items[SCAN_BATCH];
#pragma unroll
        for (int k = 0; k < SCAN_BATCH; k++)
            if (first + k < end)
                items[k] = level.items ? level.items[lane + (first + k) * level.inner]
                                       : scan.load(outer, first + k, inner);
#pragma unroll
        for (int k = 0; k < SCAN_BATCH; k++) {
            int64_t l = first + k, beyond = (l + 1) * level.span - restart;
            if (l >= end)
                break;
            T before = running;
            running = beyond > 0 ? items[k] : scan.join(running, items[k]);
            if (beyond > 0)
                restart += beyond <= scan.period ? scan.period : round_up(beyond, scan.period);
            if (stores && level.items)
                level.items[lane + l * level.inner] = before;
            else if (stores)
                scan.store(outer, l, inner, before, running);
        }
    }
    if (!stores)
        level.groups[entry] = running;
    else if (!level.groups)
        scan.finish(outer, inner, running);
}

template <class Scan, class T>
void scan_level(Launch &launch, const Scan &scan, ScanLevel<T> level, T *spare) {
    level.group = level.items || level.length <= SCAN_GROUP ? SCAN_GROUP : SCAN_BATCH;
    level.n_groups = ceil_div(level.length, level.group);
    level.groups = level.n_groups > 1 ? spare : nullptr;
    int64_t count = level.outer * level.n_groups * level.inner;
    unsigned blocks = (unsigned)ceil_div(count, THREADS);
    if (level.groups) {
        scan_groups<<<blocks, THREADS, 0, launch.stream>>>(scan, level, false);
        scan_level(launch, scan,
                   ScanLevel<T>{level.outer, level.n_groups, level.inner, level.span * level.group, spare},
                   spare + count);
    }
    scan_groups<<<blocks, THREADS, 0, launch.stream>>>(scan, level, true);
}

template <class Scan>
cudaError_t lane_scan(Launch &launch, const Scan &scan, int64_t outer, int64_t length, int64_t inner) {
    using T = typename Scan::Item;
    if (length > SCAN_GROUP)
        CUDA_TRY(launch.reserve((size_t)(2 * outer * ceil_div(length, SCAN_BATCH) * inner) * sizeof(T)));
    scan_level(launch, scan, ScanLevel<T>{outer, length, inner, 1}, (T *)launch.scratch);
    return cudaGetLastError();
}

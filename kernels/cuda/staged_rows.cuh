// Threads that each walk along a segment of their own would each touch another cache line. So a warp moves
// the next few rows of all its segments through shared memory, with neighbouring threads at neighbouring
// addresses.
#pragma once

#include "kernels/cuda/segments.cuh"

constexpr int STAGING_THREADS = 128, STAGED_ROWS = 8;

struct StagedItem {
    uint64_t bits;
    bool is_present;
};

// All threads of a warp call `load` and `store` together. One that has no segment gives a length of 0.
struct StagedRows {
    uint64_t bits[STAGED_ROWS][STAGING_THREADS + 2]; // the padding keeps rows in different banks
    bool is_present[STAGED_ROWS][STAGING_THREADS + 4];

    __device__ StagedItem get(int row) const {
        return {bits[row][threadIdx.x], is_present[row][threadIdx.x]};
    }
    __device__ void put(int row, StagedItem item) {
        bits[row][threadIdx.x] = item.bits;
        is_present[row][threadIdx.x] = item.is_present;
    }

    // read(i) gives the item of the tile's element i.
    template <class Read>
    __device__ void load(const Lanes &lanes, const Segment &segment, int first_row, Read read) {
        each_item(lanes, segment, first_row, [&](int64_t i, int row, int thread) {
            StagedItem item = read(i);
            bits[row][thread] = item.bits;
            is_present[row][thread] = item.is_present;
        });
    }
    template <class Write>
    __device__ void store(const Lanes &lanes, const Segment &segment, int first_row, Write write) const {
        each_item(lanes, segment, first_row, [&](int64_t i, int row, int thread) {
            write(i, StagedItem{bits[row][thread], is_present[row][thread]});
        });
    }

    template <class Move>
    static __device__ void each_item(const Lanes &lanes, const Segment &segment, int first_row, Move move) {
        int own = (int)threadIdx.x % WARP;
        __syncwarp();
#pragma unroll 4
        for (int k = 0; k < STAGED_ROWS; k++) {
            int item = k * WARP + own, owner = lanes.inner == 1 ? item / STAGED_ROWS : own,
                row = lanes.inner == 1 ? item % STAGED_ROWS : k;
            int64_t offset = __shfl_sync(WHOLE_WARP, segment.offset, owner);
            if (first_row + row < __shfl_sync(WHOLE_WARP, (int)segment.length, owner))
                move(offset + (first_row + row) * lanes.inner, row, (int)threadIdx.x - own + owner);
        }
        __syncwarp();
    }
};

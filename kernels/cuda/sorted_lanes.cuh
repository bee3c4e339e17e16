// A tile's whole lanes, sorted by group and then by key, a batch of lanes at a time. One radix sort takes all
// the lanes of a batch, so its rate depends neither on their length nor on the data.
#pragma once

#include "kernels/cuda/launch.cuh"

// A cell is one group of one lane. Ties stay in the order of their positions.
struct SortedLanes {
    Column in;
    Grouping grouping; // n_groups is 1 without ids
    uint64_t flip;     // XORed with the keys
    int64_t first_lane, n_lanes;
    // In the launch's scratch. Elements that are in no cell come last.
    const uint64_t *codes; // a cell above `cell_shift`
    const uint32_t *items; // which element
    int cell_shift;

    __host__ __device__ int64_t count() const {
        return n_lanes * grouping.lanes.length;
    }
    __host__ __device__ int64_t n_cells() const {
        return n_lanes * grouping.n_groups;
    }

    // Items are numbered so that neighbours are neighbours in the tile. The lane counts within the batch.
    __device__ int64_t lane_of(uint32_t item) const {
        return grouping.lanes.inner > 1 ? item % (uint32_t)n_lanes : item / (uint32_t)grouping.lanes.length;
    }
    __device__ int64_t position_of(uint32_t item) const {
        return grouping.lanes.inner > 1 ? item / (uint32_t)n_lanes : item % (uint32_t)grouping.lanes.length;
    }
    __device__ int64_t element_of(uint32_t item) const {
        return element_of_lane(&grouping.lanes, first_lane + lane_of(item), position_of(item));
    }

    __device__ int64_t cell_at(int64_t place) const {
        return (int64_t)(codes[place] >> cell_shift);
    }
    // Where a cell of the batch starts, which is where the one before it ends.
    __device__ int64_t start_of(int64_t cell) const {
        int64_t low = 0;
        for (int64_t high = count(); low < high;) {
            int64_t middle = (low + high) / 2;
            if (cell_at(middle) < cell)
                low = middle + 1;
            else
                high = middle;
        }
        return low;
    }
    // As key_of gives it, without the flip.
    __device__ uint64_t key_at(int64_t place) const {
        return key_of(in.type, scalar_load(in.type, in.data, element_of(items[place])));
    }
};

// Before the first batch.
inline SortedLanes unsorted_lanes(const Column &in, Grouping grouping, uint64_t flip) {
    grouping.n_groups = grouping.ids ? grouping.n_groups : 1;
    return {in, grouping, flip};
}

cudaError_t sort_next_lanes(Launch &launch, SortedLanes &sorted);

inline bool has_more_lanes(const SortedLanes &sorted) {
    return sorted.first_lane + sorted.n_lanes < sorted.grouping.lanes.outer * sorted.grouping.lanes.inner;
}

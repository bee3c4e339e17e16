#include "kernels/cuda/sorted_lanes.cuh"

#include <cub/device/device_radix_sort.cuh>

constexpr int64_t BATCH_ELEMENTS = 8 * MIB;

// Codes hold a cell and a key if both fit. Otherwise a sort by key is followed by one by cell.
enum Code { CELL_AND_KEY, KEY, CELL };

static __global__ void write_codes(const IN_PLACE SortedLanes sorted, Code code, uint64_t *codes,
                                   uint32_t *items) {
    const Grouping &grouping = sorted.grouping;
    for (int64_t k = thread_index(); k < sorted.count(); k += thread_count()) {
        uint32_t item = code == CELL ? items[k] : (uint32_t)k;
        int64_t i = sorted.element_of(item);
        Scalar x = scalar_load(sorted.in.type, sorted.in.data, i);
        int32_t id = grouping.ids ? grouping.ids[grouping.by_position ? sorted.position_of(item) : i] : 0;
        bool is_used = (!sorted.in.valid || sorted.in.valid[i]) && !scalar_is_missing(x) && id != NO_GROUP;
        uint64_t cell = is_used ? sorted.lane_of(item) * grouping.n_groups + id : sorted.n_cells(),
                 key = is_used ? key_of(sorted.in.type, x) ^ sorted.flip : 0;
        codes[k] = code == KEY ? key : code == CELL ? cell : cell << sorted.cell_shift | key;
        items[k] = item;
    }
}

cudaError_t sort_next_lanes(Launch &launch, SortedLanes &sorted) {
    const Lanes &lanes = sorted.grouping.lanes;
    sorted.first_lane += sorted.n_lanes;
    sorted.n_lanes = clamp64(BATCH_ELEMENTS / max64(max64(lanes.length, sorted.grouping.n_groups), 1), 1,
                             lanes.outer * lanes.inner - sorted.first_lane);
    if (sorted.count() > INT32_MAX)
        return cudaErrorInvalidValue;
    int count = (int)sorted.count(), key_bits = 8 * type_size(sorted.in.type),
        cell_bits = 64 - __builtin_clzll((uint64_t)sorted.n_cells() | 1);
    sorted.cell_shift = key_bits % 64;

    cub::DoubleBuffer<uint64_t> codes;
    cub::DoubleBuffer<uint32_t> items;
    size_t room = (size_t)round_up(count, 64), cub_bytes = 0;
    CUDA_TRY(cub::DeviceRadixSort::SortPairs(nullptr, cub_bytes, codes, items, count, 0, 64, launch.stream));
    CUDA_TRY(launch.reserve(24 * room + cub_bytes));
    codes = {(uint64_t *)launch.scratch, (uint64_t *)launch.scratch + room};
    items = {(uint32_t *)launch.scratch + 4 * room, (uint32_t *)launch.scratch + 5 * room};
    auto sort = [&](Code code, int bits) {
        write_codes<<<blocks_for(launch, count), THREADS, 0, launch.stream>>>(sorted, code, codes.Current(),
                                                                              items.Current());
        CUDA_TRY(cudaGetLastError());
        return cub::DeviceRadixSort::SortPairs(launch.scratch + 24 * room, cub_bytes, codes, items, count, 0,
                                               bits, launch.stream);
    };
    if (!sorted.cell_shift)
        CUDA_TRY(sort(KEY, key_bits));
    CUDA_TRY(sort(sorted.cell_shift ? CELL_AND_KEY : CELL, sorted.cell_shift + cell_bits));
    sorted.codes = codes.Current();
    sorted.items = items.Current();
    return cudaSuccess;
}

#include "kernels/cuda/append.cuh"
#include "kernels/cuda/elements.cuh"
#include "kernels/cuda/sorted_lanes.cuh"

// A block takes a stretch of elements, and blocks start in order.
constexpr int STRETCH = 8 * THREADS;
constexpr int64_t LONGEST_SORTED = 32 * MIB;

static __device__ void contend(const ContendersArgs &args, int64_t i, uint64_t key) {
    const Lanes &lanes = args.grouping.lanes;
    int64_t entry = entry_of_element(&args.grouping, i);
    key ^= key_flip(args.in.type, args.is_min);
    if (entry == NO_GROUP || key < args.bars[entry].key)
        return;
    Ranked element = {key, index_at(&lanes.along, i / lanes.inner % lanes.length)};
    if (ranks_before(element, args.bars[entry]))
        args.out[append_place(args.n_out)] = {element, entry};
}

template <class T>
static __global__ void contenders(const IN_PLACE ContendersArgs args, int64_t count) {
    int64_t first = (int64_t)blockIdx.x * STRETCH;
    for (int64_t i = first + threadIdx.x; i < min64(first + STRETCH, count); i += THREADS) {
        T x = ((const T *)args.in.data)[i];
        if (is_present(args.in, i, x))
            contend(args, i, key_of(tag_of<T>, to_scalar(x)));
    }
}

static __global__ void best_contenders(const IN_PLACE ContendersArgs args,
                                       const IN_PLACE SortedLanes sorted) {
    for (int64_t place = thread_index(); place < sorted.count(); place += thread_count()) {
        int64_t cell = sorted.cell_at(place);
        if (cell < sorted.n_cells() && (place < args.k || sorted.cell_at(place - args.k) < cell))
            contend(args, sorted.element_of(sorted.items[place]), sorted.key_at(place));
    }
}

static cudaError_t launch_best_contenders(Launch &launch, const ContendersArgs &args) {
    SortedLanes sorted = unsorted_lanes(args.in, args.grouping, key_flip(args.in.type, !args.is_min));
    while (has_more_lanes(sorted)) {
        CUDA_TRY(sort_next_lanes(launch, sorted));
        best_contenders<<<blocks_for(launch, sorted.count()), THREADS, 0, launch.stream>>>(args, sorted);
    }
    return cudaGetLastError();
}

cudaError_t launch_contenders(Launch &launch, const ContendersArgs &args) {
    int64_t count = lanes_elements(&args.grouping.lanes);
    unsigned blocks = (unsigned)max64(ceil_div(count, STRETCH), 1);
    CUDA_TRY(cudaMemsetAsync(args.n_out, 0, sizeof *args.n_out, launch.stream));
    if (args.k && args.grouping.lanes.length <= LONGEST_SORTED)
        return launch_best_contenders(launch, args);
    return with_type(args.in.type, [&](auto zero) {
        contenders<decltype(zero)><<<blocks, THREADS, 0, launch.stream>>>(args, count);
    });
}

static __global__ void pick_best(const IN_PLACE LaneTopArgs args, const IN_PLACE SortedLanes sorted) {
    const TopResults &results = args.results;
    for (int64_t k = thread_index(); k < sorted.n_lanes * results.k; k += thread_count()) {
        int64_t lane = k / results.k, place = sorted.start_of(lane) + k % results.k;
        Ranked element = {0, -1};
        if (place < sorted.count() && sorted.cell_at(place) == lane)
            element = {sorted.key_at(place) ^ key_flip(results.type, results.is_min),
                       index_at(&args.starts, sorted.first_lane + lane) +
                           index_at(&args.lanes.along, sorted.position_of(sorted.items[place]))};
        top_store(&results, sorted.first_lane * results.k + k, element);
    }
}

cudaError_t launch_lane_top(Launch &launch, const LaneTopArgs &args) {
    SortedLanes sorted = unsorted_lanes(args.in, {args.lanes}, key_flip(args.in.type, !args.results.is_min));
    while (has_more_lanes(sorted)) {
        CUDA_TRY(sort_next_lanes(launch, sorted));
        pick_best<<<blocks_for(launch, sorted.n_lanes * args.results.k), THREADS, 0, launch.stream>>>(args,
                                                                                                      sorted);
    }
    return cudaGetLastError();
}

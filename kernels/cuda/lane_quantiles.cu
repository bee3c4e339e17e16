#include "kernels/cuda/sorted_lanes.cuh"

static __global__ void pick_quantiles(const IN_PLACE LaneQuantilesArgs args,
                                      const IN_PLACE SortedLanes sorted) {
    const Quantiles &quantiles = args.quantiles;
    for (int64_t k = thread_index(); k < sorted.n_cells() * quantiles.count; k += thread_count()) {
        int64_t cell = k / quantiles.count, start = sorted.start_of(cell),
                count = sorted.start_of(cell + 1) - start,
                to = sorted.first_lane * args.grouping.n_groups + cell;
        Level level = quantiles.levels[k % quantiles.count];
        double value = NAN;
        if (count) {
            Neighbours pair = neighbours_of(quantiles.method, level.q, count);
            value = quantile_between(args.in.type, sorted.key_at(start + pair.lower),
                                     sorted.key_at(start + pair.upper), pair.t);
        }
        args.values[to * quantiles.count + level.place] = value;
        if (args.counts && level.place == 0)
            args.counts[to] = count;
    }
}

cudaError_t launch_lane_quantiles(Launch &launch, const LaneQuantilesArgs &args) {
    for (SortedLanes sorted = unsorted_lanes(args.in, args.grouping, 0); has_more_lanes(sorted);) {
        CUDA_TRY(sort_next_lanes(launch, sorted));
        unsigned blocks = blocks_for(launch, sorted.n_cells() * args.quantiles.count);
        pick_quantiles<<<blocks, THREADS, 0, launch.stream>>>(args, sorted);
    }
    return cudaGetLastError();
}

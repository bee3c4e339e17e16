// The pass over the data tracks no positions. Only the first segment that holds a lane's best is read
// again, and only if that best can change the state.
#include "kernels/cuda/segments.cuh"

template <class T>
static __global__ void __launch_bounds__(1024)
    merge_bests(const IN_PLACE ExtremeArgs args, Segments segments, bool by_block, const T *segment_best,
                const uint8_t *segment_seen) {
    const Lanes &lanes = args.grouping.lanes;
    int64_t lane = by_block ? blockIdx.x : thread_index();
    int64_t member = by_block ? threadIdx.x : 0, members = by_block ? blockDim.x : 1;
    if (lane >= lanes.outer * lanes.inner)
        return;
    int64_t outer = lane / lanes.inner, inner = lane % lanes.inner, state = index_at(&lanes.kept, lane);
    T held = ((T *)args.best)[state], own = lowest<T>();
    int64_t number = INT64_MAX;
#pragma unroll 8
    for (int64_t k = member; k < segments.per_lane; k += members) {
        int64_t entry = segment_at(lanes, segments, outer, k, inner).entry;
        T x = segment_best[entry];
        if (segment_seen[entry] && (x > own || number == INT64_MAX))
            own = x, number = k;
    }
    T top = by_block ? block_reduce(own, greater_of<T>) : own;
    if (by_block)
        number = block_reduce(own == top ? number : INT64_MAX, min64);
    if (number == INT64_MAX || top < held)
        return;

    Segment segment = segment_at(lanes, segments, outer, number, inner);
    int64_t found = INT64_MAX;
#pragma unroll 8
    for (int64_t l = member; l < segment.length; l += members) {
        int64_t i = segment.offset + l * lanes.inner;
        T x = ((const T *)args.in.data)[i];
        if (flipped(x, args.flip) == top && is_present(args.in, i, x))
            found = min64(found, l);
    }
    if (by_block)
        found = block_reduce(found, min64);
    int64_t at = index_at(&lanes.along, segment.first + found);
    if (member == 0 && REPLACES(top, at, held, args.index[state])) {
        ((T *)args.best)[state] = top;
        args.index[state] = at;
    }
}

cudaError_t launch_extreme(Launch &launch, const ExtremeArgs &args) {
    int size = type_size(args.in.type);
    Segments segments = cut_lanes(launch, args.grouping.lanes, size);
    CUDA_TRY(launch.reserve((size_t)segments.count * (size + 1)));
    uint8_t *seen = (uint8_t *)launch.scratch + segments.count * size;
    CUDA_TRY(
        find_segment_bests(launch, args.in, args.flip, args.grouping.lanes, segments, launch.scratch, seen));
    LaneTeams teams = teams_for(args.grouping.lanes, segments.by_warp || segments.per_lane > WARP,
                                max64(segments.per_lane, min64(segments.length, args.grouping.lanes.length)));
    return with_type(args.in.type, [&](auto zero) {
        using T = decltype(zero);
        merge_bests<T><<<teams.blocks, teams.threads, 0, launch.stream>>>(args, segments, teams.by_block,
                                                                          (T *)launch.scratch, seen);
    });
}

// Adding zero turns -0 into +0.
template <class T>
static __global__ void finalize(const IN_PLACE FinalizeArgs args, T fill) {
    for (int64_t k = thread_index(); k < args.count; k += thread_count()) {
        T best = ((const T *)args.state.plane[EXTREME_BEST])[args.first + k];
        int64_t index = ((const int64_t *)args.state.plane[EXTREME_INDEX])[args.first + k];
        ((T *)args.value)[k] = index < 0 ? fill : (T)(flipped(best, args.variant) + (T)0);
        if (args.valid)
            args.valid[k] = index >= 0;
        if (args.companion)
            args.companion[k] = index;
    }
}

cudaError_t launch_extreme_finalize(Launch &launch, const FinalizeArgs &args) {
    return with_type(args.type, [&](auto zero) {
        using T = decltype(zero);
        finalize<T><<<blocks_for(launch, args.count), THREADS, 0, launch.stream>>>(
            args, from_scalar<T>(type_fill_value(args.type, args.variant)));
    });
}

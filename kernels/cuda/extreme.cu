// The pass over the data tracks no positions. Only the first part that holds a lane's best is read
// again, and only if that best can change the state.
#include "kernels/cuda/parts.cuh"

template <class T>
static __global__ void __launch_bounds__(1024)
    merge_bests(const IN_PLACE ExtremeArgs args, Parts parts, bool by_block, const T *part_best,
                const uint8_t *part_seen) {
    const Lanes &lanes = args.lanes;
    int64_t lane = by_block ? blockIdx.x : thread_index();
    int64_t member = by_block ? threadIdx.x : 0, members = by_block ? blockDim.x : 1;
    if (lane >= lanes.outer * lanes.inner)
        return;
    int64_t outer = lane / lanes.inner, inner = lane % lanes.inner, state = index_at(&lanes.kept, lane);
    T held = ((T *)args.best)[state], own = lowest<T>();
    int64_t number = INT64_MAX;
#pragma unroll 8
    for (int64_t k = member; k < parts.per_lane; k += members) {
        int64_t entry = part_at(lanes, parts, outer, k, inner).entry;
        T x = part_best[entry];
        if (part_seen[entry] && (x > own || number == INT64_MAX))
            own = x, number = k;
    }
    T top = by_block ? block_reduce(own, greater_of<T>) : own;
    if (by_block)
        number = block_reduce(own == top ? number : INT64_MAX, min64);
    if (number == INT64_MAX || top < held)
        return;

    Part part = part_at(lanes, parts, outer, number, inner);
    int64_t found = INT64_MAX;
#pragma unroll 8
    for (int64_t l = member; l < part.length; l += members) {
        int64_t i = part.offset + l * lanes.inner;
        T x = ((const T *)args.in.data)[i];
        if (flipped(x, args.flip) == top && is_present(args.in, i, x))
            found = min64(found, l);
    }
    if (by_block)
        found = block_reduce(found, min64);
    int64_t at = index_at(&lanes.along, part.first + found);
    // As unsigned, the index -1 of an empty lane loses every tie.
    if (member == 0 && (top > held || (uint64_t)at < (uint64_t)args.index[state])) {
        ((T *)args.best)[state] = top;
        args.index[state] = at;
    }
}

cudaError_t launch_extreme(Launch &launch, const ExtremeArgs &args) {
    int size = type_size(args.in.type);
    Parts parts = cut_lanes(launch, args.lanes, size);
    CUDA_TRY(launch.reserve((size_t)parts.count * (size + 1)));
    uint8_t *seen = (uint8_t *)launch.scratch + parts.count * size;
    CUDA_TRY(find_part_bests(launch, args.in, args.flip, args.lanes, parts, launch.scratch, seen));
    LaneTeams teams = teams_for(args.lanes, parts.by_warp || parts.per_lane > WARP,
                                max64(parts.per_lane, min64(parts.length, args.lanes.length)));
    return with_type(args.in.type, [&](auto zero) {
        using T = decltype(zero);
        merge_bests<T><<<teams.blocks, teams.threads, 0, launch.stream>>>(args, parts, teams.by_block,
                                                                          (T *)launch.scratch, seen);
    });
}

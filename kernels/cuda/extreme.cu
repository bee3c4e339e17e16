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

// Raises `*best` to `x`, and says whether it did. A narrow value is swapped within its whole word.
template <class T>
static __device__ bool raise_to(T *best, T x) {
    using Word = std::conditional_t<sizeof(T) == 8, unsigned long long, unsigned>;
    uintptr_t offset = (uintptr_t)best % sizeof(Word);
    Word *word = (Word *)((char *)best - offset);
    for (Word seen = *(volatile Word *)word;;) {
        Word wanted = seen;
        T held;
        memcpy(&held, (const char *)&seen + offset, sizeof held);
        if (!(x > held))
            return false;
        memcpy((char *)&wanted + offset, &x, sizeof x);
        Word found = atomicCAS(word, seen, wanted);
        if (found == seen)
            return true;
        seen = found;
    }
}

// First the best values rise, and lose their index. Then each takes the lowest position that has it.
template <class T>
static __global__ void scatter(const IN_PLACE ExtremeArgs args, bool finds_positions) {
    const Lanes &lanes = args.grouping.lanes;
    for (int64_t i = thread_index(); i < lanes_elements(&lanes); i += thread_count()) {
        T x = ((const T *)args.in.data)[i];
        int64_t entry = is_present(args.in, i, x) ? entry_of_element(&args.grouping, i) : NO_GROUP;
        if (entry == NO_GROUP)
            continue;
        x = flipped(x, args.flip);
        if (!finds_positions && raise_to((T *)args.best + entry, x))
            args.index[entry] = -1;
        if (finds_positions && x == ((const T *)args.best)[entry])
            atomicMin((unsigned long long *)args.index + entry,
                      (unsigned long long)index_at(&lanes.along, i / lanes.inner % lanes.length));
    }
}

cudaError_t launch_extreme(Launch &launch, const ExtremeArgs &args) {
    if (args.grouping.ids)
        return with_type(args.in.type, [&](auto zero) {
            unsigned blocks = blocks_for(launch, lanes_elements(&args.grouping.lanes));
            for (bool finds_positions : {false, true})
                scatter<decltype(zero)><<<blocks, THREADS, 0, launch.stream>>>(args, finds_positions);
        });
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
        T best = ((const T *)args.state.plane[EXTREME_BEST])[finalized_entry(&args, k)];
        int64_t index = ((const int64_t *)args.state.plane[EXTREME_INDEX])[finalized_entry(&args, k)];
        ((T *)args.value)[k] = index < 0 ? fill : (T)(flipped(best, args.variant) + (T)0);
        if (args.valid)
            args.valid[k] = index >= 0;
        if (args.companion)
            args.companion[k] = index < 0 ? index : index + index_at(&args.starts, k);
    }
}

cudaError_t launch_extreme_finalize(Launch &launch, const FinalizeArgs &args) {
    return with_type(args.type, [&](auto zero) {
        using T = decltype(zero);
        finalize<T><<<blocks_for(launch, args.count), THREADS, 0, launch.stream>>>(
            args, from_scalar<T>(type_fill_value(args.type, args.variant)));
    });
}

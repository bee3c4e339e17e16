#include "kernels/cuda/segments.cuh"

template <class T, bool Flip>
static __global__ void segment_bests(Column in, const IN_PLACE Lanes lanes, Segments segments, T *best,
                                     uint8_t *seen) {
    Segment segment;
    if (!own_segment(lanes, segments, segment))
        return;
    T top = lowest<T>();
    bool any = false;
    visit_segment<T>(in, lanes, segments, segment, [&](int64_t, T x, bool present) {
        top = present ? greater_of(top, flipped(x, Flip)) : top;
        any |= present;
    });
    if (segments.by_warp) {
        top = warp_reduce(top, greater_of<T>);
        any = __any_sync(WHOLE_WARP, any);
    }
    if (leads_segment(segments)) {
        best[segment.entry] = top;
        seen[segment.entry] = any;
    }
}

cudaError_t find_segment_bests(Launch &launch, const Column &in, bool flip, const Lanes &lanes,
                               const Segments &segments, void *best, uint8_t *seen) {
    return with_type(in.type, [&](auto zero) {
        using T = decltype(zero);
        auto kernel = flip ? segment_bests<T, true> : segment_bests<T, false>;
        kernel<<<segments.blocks(), THREADS, 0, launch.stream>>>(in, lanes, segments, (T *)best, seen);
    });
}

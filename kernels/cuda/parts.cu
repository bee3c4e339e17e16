#include "kernels/cuda/parts.cuh"

template <class T, bool Flip>
static __global__ void part_bests(Column in, const IN_PLACE Lanes lanes, Parts parts, T *best,
                                  uint8_t *seen) {
    Part part;
    if (!own_part(lanes, parts, part))
        return;
    T top = lowest<T>();
    bool any = false;
    visit_part<T>(in, lanes, parts, part, [&](int64_t, T x, bool present) {
        top = present ? greater_of(top, flipped(x, Flip)) : top;
        any |= present;
    });
    if (parts.by_warp) {
        top = warp_reduce(top, greater_of<T>);
        any = __any_sync(ALL_LANES, any);
    }
    if (leads_part(parts)) {
        best[part.entry] = top;
        seen[part.entry] = any;
    }
}

cudaError_t find_part_bests(Launch &launch, const Column &in, bool flip, const Lanes &lanes,
                            const Parts &parts, void *best, uint8_t *seen) {
    return with_type(in.type, [&](auto zero) {
        using T = decltype(zero);
        auto kernel = flip ? part_bests<T, true> : part_bests<T, false>;
        kernel<<<parts.blocks(), THREADS, 0, launch.stream>>>(in, lanes, parts, (T *)best, seen);
    });
}

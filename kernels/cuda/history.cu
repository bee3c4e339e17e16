#include "kernels/cuda/launch.cuh"

// Copies the tile's rows from `first` to `end`.
template <class Bits>
static __global__ void move_rows(const IN_PLACE HistoryArgs args, int64_t first, int64_t end, bool to_ring) {
    const Lanes &lanes = args.part.lanes;
    for (int64_t i = first * lanes.inner + thread_index(); i < end * lanes.inner; i += thread_count()) {
        int64_t row = i / lanes.inner,
                slot = (lanes.along.base + row - (to_ring ? 0 : args.delay)) % args.rows;
        Bits *kept =
            (Bits *)args.ring + slot * args.part.width + index_at(&lanes.kept, i - row * lanes.inner);
        if (to_ring)
            *kept = ((const Bits *)args.in)[i];
        else
            ((Bits *)args.delayed)[i] = *kept;
    }
}

cudaError_t launch_history(Launch &launch, const HistoryArgs &args) {
    const Lanes &lanes = args.part.lanes;
    return with_size(args.element_bytes, [&](auto zero) {
        auto move = [&](int64_t first, int64_t end, bool to_ring) {
            if (first < end)
                move_rows<decltype(zero)>
                    <<<blocks_for(launch, (end - first) * lanes.inner), THREADS, 0, launch.stream>>>(
                        args, first, end, to_ring);
        };
        move(max64(args.delay - lanes.along.base, 0), min64(args.delay, lanes.length), false);
        if (!args.part.ends_lanes)
            move(max64(lanes.length - args.rows, 0), lanes.length, true);
    });
}

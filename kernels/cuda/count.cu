#include "kernels/cuda/parts.cuh"

// For T = uint8_t the data is a mask, and its ones are counted.
template <class T>
static __global__ void count_parts(const IN_PLACE CountArgs args, Column in, Parts parts) {
    Part part;
    if (!own_part(args.lanes, parts, part))
        return;
    unsigned count = 0;
    if (in.data)
        visit_part<T>(in, args.lanes, parts, part,
                      [&](int64_t, T x, bool present) { count += is_float<T> ? present : (unsigned)x; });
    int64_t total = !in.data ? part.length : parts.by_warp ? warp_sum(count) : count;
    if (leads_part(parts) && total)
        atomic_add(args.counts + index_at(&args.lanes.kept, part.lane), total);
}

cudaError_t launch_count(Launch &launch, const CountArgs &args) {
    Column in = type_is_float(args.in.type) ? args.in : Column{TYPE_U8, args.in.valid, nullptr};
    Parts parts = cut_lanes(launch, args.lanes, type_size(in.type));
    auto kernel = in.type == TYPE_F32   ? count_parts<float>
                  : in.type == TYPE_F64 ? count_parts<double>
                                        : count_parts<uint8_t>;
    kernel<<<parts.blocks(), THREADS, 0, launch.stream>>>(args, in, parts);
    return cudaGetLastError();
}

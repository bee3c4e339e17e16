#include "kernels/cuda/lane_scan.cuh"

template <class T>
struct Maximum : ScanDefaults<T> {
    BlockMaxArgs args;

    __device__ T none() const {
        return lowest<T>();
    }
    __device__ T join(T a, T b) const {
        return greater_of(a, b);
    }
};

// Each lane comes twice: forward at an even outer position, and backward at the next.
template <class T>
struct WithinBlocks : Maximum<T> {
    using Maximum<T>::args;

    __device__ int64_t element(int64_t outer, int64_t l, int64_t inner) const {
        const Lanes &lanes = args.part.lanes;
        return ((outer >> 1) * lanes.length + (outer & 1 ? lanes.length - 1 - l : l)) * lanes.inner + inner;
    }
    int64_t restarts[2];
    __device__ int64_t first_restart(int64_t outer) const {
        return restarts[outer & 1];
    }
    __device__ T load(int64_t outer, int64_t l, int64_t inner) const {
        int64_t i = element(outer, l, inner);
        T x = ((const T *)args.in.data)[i];
        return is_present(args.in, i, x) ? flipped(x, args.flip) : lowest<T>();
    }
    __device__ void store(int64_t outer, int64_t l, int64_t inner, T, T after) const {
        ((T *)(outer & 1 ? args.backward : args.forward))[element(outer, l, inner)] = after;
    }
};

// Backward through the ring's rows of the block that the tile ends.
template <class T>
struct WithinRing : Maximum<T> {
    using Maximum<T>::args;
    int64_t phase;

    __device__ T &item(int64_t l, int64_t inner) const {
        return ((T *)args.ring)[(phase - 1 - l) * args.part.width + index_at(&args.part.lanes.kept, inner)];
    }
    __device__ T seed(int64_t inner, T) const {
        return ((const T *)args.backward)[inner];
    }
    __device__ T load(int64_t, int64_t l, int64_t inner) const {
        return item(l, inner);
    }
    __device__ void store(int64_t, int64_t l, int64_t inner, T, T after) const {
        item(l, inner) = after;
    }
};

template <class T>
static __global__ void exchange_carry(const IN_PLACE BlockMaxArgs args, bool is_one_block) {
    const Lanes &lanes = args.part.lanes;
    for (int64_t inner = thread_index(); inner < lanes.inner; inner += thread_count()) {
        T *carry = (T *)args.carry + index_at(&lanes.kept, inner), before = *carry,
          last = ((const T *)args.forward)[(lanes.length - 1) * lanes.inner + inner];
        ((T *)args.before)[inner] = before;
        *carry = is_one_block ? greater_of(before, last) : last;
    }
}

// Adding zero turns -0 into +0.
template <class T>
static __global__ void window_extreme(const IN_PLACE BlockMaxArgs args, int64_t old_rows, T fill) {
    const Lanes &lanes = args.part.lanes;
    for (int64_t i = thread_index(); i < lanes_elements(&lanes); i += thread_count()) {
        T best = greater_of(((const T *)args.forward)[i], ((const T *)args.delayed)[i]);
        if (i < old_rows * lanes.inner)
            best = greater_of(best, ((const T *)args.before)[i % lanes.inner]);
        ((T *)args.values)[i] = args.valid[i] ? (T)(flipped(best, args.flip) + (T)0) : fill;
    }
}

cudaError_t launch_block_maxima(Launch &launch, const BlockMaxArgs &args) {
    const Lanes &lanes = args.part.lanes;
    cudaError_t error = cudaSuccess;
    CUDA_TRY(with_type(args.in.type, [&](auto zero) {
        WithinBlocks<decltype(zero)> scan;
        scan.args = args;
        scan.period = args.window;
        scan.restarts[0] = round_up(lanes.along.base, args.window) - lanes.along.base;
        scan.restarts[1] = (lanes.along.base + lanes.length) % args.window;
        error = lane_scan(launch, scan, 2 * lanes.outer, lanes.length, lanes.inner);
    }));
    return error;
}

cudaError_t launch_block_advance(Launch &launch, const BlockMaxArgs &args) {
    const Lanes &lanes = args.part.lanes;
    int64_t old = rows_of_old_block(&args);
    cudaError_t error = cudaSuccess;
    CUDA_TRY(with_type(args.in.type, [&](auto zero) {
        using T = decltype(zero);
        exchange_carry<T>
            <<<blocks_for(launch, lanes.inner), THREADS, 0, launch.stream>>>(args, old == lanes.length);
        WithinRing<T> scan;
        scan.args = args;
        scan.phase = lanes.along.base % args.window;
        if (scan.phase + old == args.window)
            error = lane_scan(launch, scan, 1, scan.phase, lanes.inner);
    }));
    return error;
}

cudaError_t launch_window_extreme(Launch &launch, const BlockMaxArgs &args) {
    return with_type(args.in.type, [&](auto zero) {
        using T = decltype(zero);
        window_extreme<T>
            <<<blocks_for(launch, lanes_elements(&args.part.lanes)), THREADS, 0, launch.stream>>>(
                args, rows_of_old_block(&args), from_scalar<T>(type_fill_value(args.in.type, args.flip)));
    });
}

#include "kernels/cuda/elements.cuh"

// Kept out of line: the loop that calls it is unrolled, and seldom needs it.
template <class T>
static __device__ __noinline__ int exact_place(const BinRule &rule, T x) {
    return bin_place(&rule, tag_of<T>, to_scalar(x));
}

// With `Checks` it tests each guess. Without, the rule must say that none is wrong.
template <class T, bool Checks>
struct Binner {
    using Real = std::conditional_t<sizeof(T) <= 2 || std::is_same<T, float>::value, float, double>;
    Real origin, scale, highest;
    Real reach; // a guess is right if it is nearer than this to the middle of its bin
    T overflow;
    int overflow_step;

    __device__ explicit Binner(const BinRule &rule)
        : origin((Real)rule.origin), scale((Real)rule.scale), highest((Real)(rule.n_thresholds + 0.5)),
          reach(rule.method == BINS_LINEAR ? (Real)(0.5 - rule.margin) : 0),
          overflow(from_scalar<T>(rule.overflow)), overflow_step(rule.can_overflow) {}

    // The same arithmetic as guess_float and guess_double. Conversions run at a quarter of the rate
    // of additions, so the floor is taken by adding a power of two, rounding down.
    __device__ int place(const BinRule &rule, T x, bool present) const {
        Real position = fmin(fmax((to_real(x) - origin) * scale, (Real)0.5), highest), middle;
        int guess;
        if constexpr (sizeof(Real) == 4) {
            float shifted = __fadd_rd(position, 0x1p23F);
            guess = __float_as_int(shifted) - __float_as_int(0x1p23F);
            middle = shifted - (0x1p23F - 0.5F);
        } else {
            double shifted = __dadd_rd(position, 0x1p52);
            guess = __double2loint(shifted);
            middle = shifted - (0x1p52 - 0.5);
        }
        if (x >= overflow)
            guess += overflow_step;
        if (Checks && fabs(position - middle) >= reach && present)
            guess = exact_place(rule, x);
        return guess;
    }

    __device__ static Real to_real(T x) {
        if constexpr (sizeof(T) <= 2)
            return __int_as_float(__float_as_int(0x1.8p23F) + x) - 0x1.8p23F;
        else
            return (Real)x;
    }
};

constexpr int BLOCK_THREADS = 1024;

// Each block counts in shared memory, and adds its counts to the state at the end.
template <class T, bool Checks>
static __global__ void __launch_bounds__(BLOCK_THREADS) count_in_shared(const IN_PLACE CountBinsArgs args) {
    extern __shared__ unsigned counts[];
    const BinRule &rule = args.rule;
    for (int place = threadIdx.x; place < rule.bins + 2; place += BLOCK_THREADS)
        counts[place] = 0;
    __syncthreads();
    Binner<T, Checks> binner(rule);
    int spare_place = rule.bins + 2; // counting missing elements there is cheaper than a branch
    visit_range<T>(args.in, 0, args.count, thread_index(), thread_count(), [&](int64_t, T x, bool present) {
        int place = binner.place(rule, x, present);
        atomicAdd(&counts[present ? place : spare_place], 1U);
    });
    __syncthreads();
    for (int place = threadIdx.x; place < rule.bins + 2; place += BLOCK_THREADS)
        if (counts[place])
            atomic_add(args.counts + place, counts[place]);
}

// A byte has few values: count those, and bin each value once.
static __global__ void __launch_bounds__(BLOCK_THREADS) count_bytes(const IN_PLACE CountBinsArgs args) {
    __shared__ unsigned counts[256][WARP]; // a column per lane, so that no two lanes share a bank
    for (int k = threadIdx.x; k < 256 * WARP; k += BLOCK_THREADS)
        counts[k / WARP][k % WARP] = 0;
    __syncthreads();
    visit_range<uint8_t>(args.in, 0, args.count, thread_index(), thread_count(),
                         [&](int64_t, uint8_t x, bool present) {
                             if (present)
                                 atomicAdd(&counts[x][threadIdx.x % WARP], 1U);
                         });
    __syncthreads();
    for (int byte = threadIdx.x / WARP; byte < 256; byte += BLOCK_THREADS / WARP) {
        int64_t total = warp_sum(counts[byte][threadIdx.x % WARP]);
        Scalar x = scalar_int(args.in.type == TYPE_I8 ? (int8_t)byte : byte);
        if (total && threadIdx.x % WARP == 0)
            atomic_add(args.counts + bin_place(&args.rule, args.in.type, x), total);
    }
}

template <class T>
static __global__ void find_ids(const IN_PLACE BinArgs args) {
    Binner<T, true> binner(args.rule);
    for (int64_t i = thread_index(); i < args.count; i += thread_count()) {
        T x = ((const T *)args.in.data)[i];
        args.ids[i] = id_with_place(&args, args.is_first ? 0 : args.ids[i],
                                    is_present(args.in, i, x) ? binner.place(args.rule, x, true) : NO_GROUP);
    }
}

cudaError_t launch_bin(Launch &launch, const BinArgs &args) {
    return with_type(args.in.type, [&](auto zero) {
        find_ids<decltype(zero)><<<blocks_for(launch, args.count), THREADS, 0, launch.stream>>>(args);
    });
}

// For more bins than shared memory holds.
static cudaError_t count_by_ids(Launch &launch, const CountBinsArgs &args) {
    CUDA_TRY(launch.reserve((size_t)args.count * sizeof(int32_t)));
    CUDA_TRY(launch_bin(launch, {args.count, args.in, args.rule, true, true, 0, (int32_t *)launch.scratch}));
    CountArgs count = {};
    lanes_flat(args.count, &count.grouping.lanes);
    count.grouping.ids = (const int32_t *)launch.scratch;
    count.grouping.id_stride = 1;
    count.grouping.n_groups = args.rule.bins + 2;
    count.counts = args.counts;
    return launch_count(launch, count);
}

cudaError_t launch_count_bins(Launch &launch, const CountBinsArgs &args) {
    int64_t shared_bytes = (args.rule.bins + 3) * (int64_t)sizeof(unsigned);
    int size = type_size(args.in.type);
    if (size > 1 && shared_bytes > launch.shared_bytes)
        return count_by_ids(launch, args);
    unsigned blocks = (unsigned)clamp64(args.count * size / (64 * KIB), 1, 2 * launch.multiprocessors);
    if (size == 1) {
        count_bytes<<<blocks, BLOCK_THREADS, 0, launch.stream>>>(args);
        return cudaGetLastError();
    }
    return with_type(args.in.type, [&](auto zero) {
        if constexpr (sizeof zero > 1) {
            bool is_exact = args.rule.method == BINS_LINEAR && args.rule.margin < 0;
            auto kernel =
                is_exact ? count_in_shared<decltype(zero), false> : count_in_shared<decltype(zero), true>;
            // A failure here is picked up by with_type, as the last error.
            if (shared_bytes <= 48 * KIB ||
                cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                     launch.shared_bytes) == cudaSuccess)
                kernel<<<blocks, BLOCK_THREADS, (size_t)shared_bytes, launch.stream>>>(args);
        }
    });
}

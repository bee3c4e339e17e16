#include "kernels/cuda/elements.cuh"

// Kept out of line: the loop that calls it is unrolled, and seldom needs it.
template <class T>
static __device__ __noinline__ int exact_slot(const BinRule &rule, T x) {
    return bin_slot(&rule, tag_of<T>, to_scalar(x));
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
    __device__ int slot(const BinRule &rule, T x, bool present) const {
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
            guess = exact_slot(rule, x);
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
static __global__ void __launch_bounds__(BLOCK_THREADS) count_in_shared(const IN_PLACE HistogramArgs args) {
    extern __shared__ unsigned counts[];
    const BinRule &rule = args.rules[0];
    for (int slot = threadIdx.x; slot < rule.bins + 2; slot += BLOCK_THREADS)
        counts[slot] = 0;
    __syncthreads();
    Binner<T, Checks> binner(rule);
    int spare_slot = rule.bins + 2; // counting missing elements there is cheaper than a branch
    visit_range<T>(args.x, 0, args.count, thread_index(), thread_count(), [&](int64_t, T x, bool present) {
        int slot = binner.slot(rule, x, present);
        atomicAdd(&counts[present ? slot : spare_slot], 1U);
    });
    __syncthreads();
    for (int slot = threadIdx.x; slot < rule.bins + 2; slot += BLOCK_THREADS)
        if (counts[slot])
            atomic_add(args.counts + slot, counts[slot]);
}

// A byte has few values: count those, and bin each value once.
static __global__ void __launch_bounds__(BLOCK_THREADS) count_bytes(const IN_PLACE HistogramArgs args) {
    __shared__ unsigned counts[256][WARP]; // a column per lane, so that no two lanes share a bank
    for (int k = threadIdx.x; k < 256 * WARP; k += BLOCK_THREADS)
        counts[k / WARP][k % WARP] = 0;
    __syncthreads();
    visit_range<uint8_t>(args.x, 0, args.count, thread_index(), thread_count(),
                         [&](int64_t, uint8_t x, bool present) {
                             if (present)
                                 atomicAdd(&counts[x][threadIdx.x % WARP], 1U);
                         });
    __syncthreads();
    for (int byte = threadIdx.x / WARP; byte < 256; byte += BLOCK_THREADS / WARP) {
        int64_t total = warp_sum(counts[byte][threadIdx.x % WARP]);
        Scalar x = scalar_int(args.x.type == TYPE_I8 ? (int8_t)byte : byte);
        if (total && threadIdx.x % WARP == 0)
            atomic_add(args.counts + bin_slot(&args.rules[0], args.x.type, x), total);
    }
}

// Everything else: two dimensions, weights, or more bins than shared memory holds. Lanes of a warp
// that hit one bin add up first, so that data which repeats itself does not queue for one address.
static __global__ void count_in_global(const IN_PLACE HistogramArgs args) {
    for (int64_t first = thread_index() / WARP * WARP; first < args.count; first += thread_count()) {
        int64_t i = min64(first + threadIdx.x % WARP, args.count - 1);
        Scalar x = scalar_load(args.x.type, args.x.data, i);
        bool present =
            i == first + threadIdx.x % WARP && !scalar_is_missing(x) && (!args.x.valid || args.x.valid[i]);
        int slot = present ? bin_slot(&args.rules[0], args.x.type, x) : -1;
        if (present && args.y.data)
            slot = cell_of_slots(
                args.rules, slot,
                bin_slot(&args.rules[1], args.y.type, scalar_load(args.y.type, args.y.data, i)));
        if (!args.weights.data) {
            unsigned peers = __match_any_sync(ALL_LANES, slot);
            if (present && (int)(threadIdx.x % WARP) == __ffs((int)peers) - 1)
                atomic_add(args.counts + slot, __popc(peers));
        } else if (present) {
            Addend addend = addend_of(scalar_load(args.weights.type, args.weights.data, i));
            for (int k = 0; k < 3; k++)
                if (addend.piece[k])
                    atomic_add(args.sums.plane[addend.first + k] + slot, addend.piece[k]);
        }
    }
}

cudaError_t launch_histogram(Launch &launch, const HistogramArgs &args) {
    int64_t shared_bytes = (args.rules[0].bins + 3) * (int64_t)sizeof(unsigned);
    int size = type_size(args.x.type);
    if (args.y.data || args.weights.data || (size > 1 && shared_bytes > launch.shared_bytes)) {
        count_in_global<<<blocks_for(launch, args.count), THREADS, 0, launch.stream>>>(args);
        return cudaGetLastError();
    }
    unsigned blocks = (unsigned)clamp64(args.count * size / (64 * KIB), 1, 2 * launch.multiprocessors);
    if (size == 1) {
        count_bytes<<<blocks, BLOCK_THREADS, 0, launch.stream>>>(args);
        return cudaGetLastError();
    }
    return with_type(args.x.type, [&](auto zero) {
        if constexpr (sizeof zero > 1) {
            bool is_exact = args.rules[0].method == BINS_LINEAR && args.rules[0].margin < 0;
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

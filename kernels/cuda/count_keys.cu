#include "kernels/cuda/append.cuh"
#include "kernels/cuda/elements.cuh"

constexpr int BLOCK_THREADS = 512, SLOTS = 4096;
constexpr unsigned FREE_SLOT = UINT32_MAX; // there are fewer than 2^31 bins

static __device__ void log_key(const KeyLog &log, uint64_t key, int32_t tag) {
    int64_t place = append_place(log.count);
    if (place < log.capacity)
        log.keys[place] = key, log.tags[place] = tag;
}

// A block's counts of the bins that came first to each slot. Those are mostly the common ones, which would
// otherwise queue for one address in global memory.
struct CountCache {
    unsigned bins[SLOTS], counts[SLOTS];

    __device__ void clear() {
        for (int slot = threadIdx.x; slot < SLOTS; slot += BLOCK_THREADS)
            bins[slot] = FREE_SLOT, counts[slot] = 0;
        __syncthreads();
    }

    __device__ void count(unsigned bin, int64_t *all) {
        unsigned slot = bin % SLOTS, owner = ((volatile unsigned *)bins)[slot];
        if (owner == FREE_SLOT)
            owner = atomicCAS(&bins[slot], FREE_SLOT, bin);
        if (owner == FREE_SLOT || owner == bin)
            atomicAdd(&counts[slot], 1U);
        else
            atomic_add(all + bin, 1);
    }

    __device__ void flush(int64_t *all) {
        __syncthreads();
        for (int slot = threadIdx.x; slot < SLOTS; slot += BLOCK_THREADS)
            if (counts[slot])
                atomic_add(all + bins[slot], counts[slot]);
    }
};

// The extremes that a thread has seen inside one bracket, since it was last inside another.
struct Extremes {
    int32_t number = -1;
    uint64_t own[2] = {};

    __device__ void take(int32_t bracket, uint64_t key, uint64_t *all) {
        if (bracket != number) {
            flush(all);
            number = bracket, own[0] = own[1] = 0;
        }
        own[0] = max(own[0], ~key), own[1] = max(own[1], key);
    }

    __device__ void flush(uint64_t *all) const {
        for (int k = 0; number >= 0 && k < 2; k++) {
            unsigned long long *held = (unsigned long long *)all + 2 * (int64_t)number + k;
            if (own[k] > __ldcg(held))
                atomicMax(held, (unsigned long long)own[k]);
        }
    }
};

template <class T>
static __global__ void __launch_bounds__(BLOCK_THREADS)
    count_keys(const IN_PLACE CountKeysArgs args, int64_t count) {
    __shared__ CountCache cache;
    Extremes extremes;
    cache.clear();
    for (int64_t i = thread_index(); i < count; i += thread_count()) {
        T x = ((const T *)args.in.data)[i];
        int64_t entry = is_present(args.in, i, x) ? entry_of_element(&args.grouping, i) : NO_GROUP;
        if (entry == NO_GROUP)
            continue;
        uint64_t key = key_of(tag_of<T>, to_scalar(x));
        if (!args.brackets) {
            cache.count((unsigned)bin_of_leading_bits(tag_of<T>, args.bits, entry, key), args.counts);
            continue;
        }
        int32_t number = bracket_of_key(&args, entry, key);
        if (number < 0)
            continue;
        Bracket bracket = args.brackets[number];
        int64_t bin = bin_in_bracket(&bracket, key);
        cache.count((unsigned)bin, args.counts);
        if (bin < bracket.first_bin + BIN_INSIDE)
            continue;
        if (bracket.keeps)
            log_key(args.log, key, number);
        else
            extremes.take(number, key, args.extremes);
    }
    extremes.flush(args.extremes);
    cache.flush(args.counts);
}

cudaError_t launch_count_keys(Launch &launch, const CountKeysArgs &args) {
    int64_t count = lanes_elements(&args.grouping.lanes);
    unsigned blocks = (unsigned)clamp64(count / SLOTS, 1, 4 * launch.multiprocessors);
    return with_type(args.in.type, [&](auto zero) {
        count_keys<decltype(zero)><<<blocks, BLOCK_THREADS, 0, launch.stream>>>(args, count);
    });
}

static __global__ void sample(const IN_PLACE SampleArgs args, int64_t n_stretches) {
    for (int64_t k = thread_index(); k < n_stretches; k += thread_count()) {
        uint64_t key = 0;
        int64_t entry = sample_stretch(&args, k, &key);
        if (entry != NO_GROUP)
            log_key(args.log, key, (int32_t)entry);
    }
}

cudaError_t launch_sample(Launch &launch, const SampleArgs &args) {
    int64_t n_stretches = ceil_div(lanes_elements(&args.grouping.lanes), args.stride);
    sample<<<blocks_for(launch, n_stretches), THREADS, 0, launch.stream>>>(args, n_stretches);
    return cudaGetLastError();
}

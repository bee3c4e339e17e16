// All ranks in one search. Each node of the tree knows the highest rank below it once all its rows have
// theirs, and a row skips the nodes that could not raise its own. The nearest raise it most, and go first.
// Rivals that are not ranked yet are left to the last, and then waited for.
//
// Warps take rows in order, by ticket, and wait only for earlier rows. So the earliest can always go on.
#include "kernels/cuda/skyline.cuh"

// In place of a rank, or of a node's highest. Every byte is the same, for memset.
constexpr int32_t UNFINISHED = 0x7F7F7F7F;
// From this ticket on there are no rows.
constexpr unsigned long long GIVEN_UP = 1ULL << 62;

// Each rank follows the one before by some microseconds, in which the host would rank this many rows.
constexpr int ROWS_PER_FRONT = 64, FREE_FRONTS = 256;

// The search mostly waits for memory, so more warps pay for the registers that they cost each other.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ % 100 == 0 && __CUDA_ARCH__ <= 1000
constexpr int RESIDENT_BLOCKS = 32;
#else
constexpr int RESIDENT_BLOCKS = 16;
#endif

// Other blocks write these while the kernel runs.
static __device__ volatile int32_t &shared_rank(int32_t *ranks, int64_t i) {
    return ranks[i];
}

static __device__ int32_t warp_max(int32_t x) {
    return warp_reduce(x, greater_of<int32_t>);
}

template <class Key>
struct Ranker : Probe<Key> {
    using Probe<Key>::index, Probe<Key>::row, Probe<Key>::lane;
    int32_t fronts, rank = 0; // so far
    uint64_t deferred = 0;    // bit k: the leaf that is k before the row's own

    __device__ Ranker(const SkylineIndex &index, int64_t row, int32_t fronts)
        : Probe<Key>(index, row), fronts(fronts) {}

    // Visits those of `children` that can still raise the rank. Each lane has its own child's `highest`.
    template <class Visit>
    __device__ void each_child(uint32_t children, int32_t highest, bool is_ascending, Visit visit) {
        for (; children && rank < fronts; children &= __ballot_sync(WHOLE_WARP, highest >= rank)) {
            int k = is_ascending ? __ffs((int)children) - 1 : 31 - __clz((int)children);
            children ^= 1U << k;
            visit(k);
        }
    }

    // Visits the children of `node` up to `last`, backwards.
    template <class Visit>
    __device__ void descend(const void *corners, int32_t *highest_of, int64_t node, int64_t last,
                            Visit visit) {
        int32_t highest = shared_rank(highest_of, node * FAN + lane);
        each_child(this->reachable(corners, node, node * FAN + lane <= last && highest >= rank), highest,
                   false, [&](int k) { visit(node * FAN + k); });
    }

    __device__ void raise_by_row(int64_t rival, bool is_suspect) {
        int32_t theirs = is_suspect && rival < row ? shared_rank(index.ranks, rival) : -1;
        bool raises = theirs >= rank && row_removes(&index.sorted, is_wide<Key>, rival, row, true);
        if (!__any_sync(WHOLE_WARP, raises))
            return;
        while (__any_sync(WHOLE_WARP, raises && theirs == UNFINISHED)) {
#if __CUDA_ARCH__ >= 700
            __nanosleep(100);
#endif
            if (raises && theirs == UNFINISHED)
                theirs = shared_rank(index.ranks, rival);
        }
        rank = max(rank, warp_max(raises ? theirs + 1 : 0));
    }

    // Clears those of each lane's first few suspects that rank too low. With many columns that empties most
    // words, all at once. False if no suspect is left.
    __device__ bool keep_high_suspects(int64_t leaf, uint32_t &suspects) const {
        uint32_t rest = suspects;
#pragma unroll
        for (int k = 0; k < 4; k++, rest &= rest - 1)
            if (rest && shared_rank(index.ranks, (leaf * FAN + lane) * FAN + __ffs((int)rest) - 1) < rank)
                suspects ^= rest & -rest;
        return __any_sync(WHOLE_WARP, suspects);
    }

    // Waiting goes forwards, as rows finish, so that little is left to do after the last wait.
    __device__ void raise_by_leaf(int64_t leaf, bool waits) {
        int32_t highest = shared_rank(index.of_word, leaf * FAN + lane);
        uint32_t suspects = highest >= rank ? WHOLE_WARP : 0;
        if (!this->keep_suspects(leaf, suspects) || !keep_high_suspects(leaf, suspects))
            return;
        uint32_t words = this->reachable(index.word_corners, leaf, suspects);
        uint32_t later = words & __ballot_sync(WHOLE_WARP, !waits && highest == UNFINISHED);
        if (later)
            deferred |= (uint64_t)1 << (row / LEAF_ROWS - leaf);
        each_child(words ^ later, highest, waits, [&](int word) {
            raise_by_row((leaf * FAN + word) * FAN + lane, shuffle(suspects, word) >> lane & 1);
        });
    }

    __device__ int32_t search() {
        int64_t own = row / LEAF_ROWS;
        for (int64_t top = own / FAN / FAN; top >= 0 && rank < fronts; top--)
            descend(index.group_corners, index.of_group, top, own / FAN, [&](int64_t group) {
                descend(index.leaf_corners, index.of_leaf, group, own,
                        [&](int64_t leaf) { raise_by_leaf(leaf, own - leaf >= 64); });
            });
        while (deferred && rank < fronts) {
            int back = 63 - __clzll((long long)deferred);
            deferred ^= (uint64_t)1 << back;
            raise_by_leaf(own - back, true);
        }
        return min(rank, fronts);
    }
};

// The last child of a node to finish sees all the others, and finishes the node.
static __device__ void publish(const SkylineIndex &index, int64_t row, int32_t rank) {
    int32_t *const levels[] = {index.ranks, index.of_word, index.of_leaf, index.of_group};
    int64_t node = row;
#pragma unroll
    for (int level = 0; level < 4 && rank != UNFINISHED; level++, node /= FAN) {
        shared_rank(levels[level], node) = rank;
        __threadfence();
        rank = warp_max(shared_rank(levels[level], node / FAN * FAN + threadIdx.x % WARP));
    }
}

// With `keeps_all`, it drops only copies.
template <class Key>
static __global__ void __launch_bounds__(ROWS_PER_BLOCK *WARP, RESIDENT_BLOCKS)
    rank_next_rows(const IN_PLACE SkylineIndex index, unsigned long long *tickets, int32_t fronts,
                   bool keep_duplicates, bool keeps_all) {
    bool leads = threadIdx.x % WARP == 0;
    int64_t row = (int64_t)shuffle(leads ? atomicAdd(tickets, 1ULL) : 0, 0);
    if (row >= index.count)
        return;
    bool is_wanted = keep_duplicates || row == 0 || !rows_equal(&index.sorted, is_wide<Key>, row, row - 1);
    int32_t rank = is_wanted && !keeps_all ? Ranker<Key>(index, row, fronts).search() : 0;
    publish(index, row, rank);
    if (leads)
        index.alive[row] = is_wanted && rank < fronts;
    if (leads && rank > FREE_FRONTS + row / ROWS_PER_FRONT)
        atomicMax(tickets, GIVEN_UP);
}

cudaError_t rank_rows(Launch &launch, const SkylineArgs &args, const SkylineIndex &index,
                      bool *has_given_up) {
    unsigned long long *tickets = (unsigned long long *)index.samples, n_taken; // no longer needed
    auto reset = [&](int32_t *children, int64_t n_parents) {
        return cudaMemsetAsync(children, UNFINISHED & 0xFF, n_parents * FAN * sizeof *children,
                               launch.stream);
    };
    CUDA_TRY(reset(index.ranks, index.n_leaves * FAN));
    CUDA_TRY(reset(index.of_word, index.n_leaves));
    CUDA_TRY(reset(index.of_leaf, index.n_groups));
    CUDA_TRY(reset(index.of_group, index.n_tops));
    CUDA_TRY(cudaMemsetAsync(tickets, 0, sizeof *tickets, launch.stream));
    auto kernel = args.rows.wide ? rank_next_rows<uint64_t> : rank_next_rows<uint32_t>;
    CUDA_TRY(search_in_slices(launch, args, [&](int64_t, unsigned blocks, bool keeps_all) {
        kernel<<<blocks, ROWS_PER_BLOCK * WARP, 0, launch.stream>>>(index, tickets, args.fronts,
                                                                    args.keep_duplicates, keeps_all);
    }));
    CUDA_TRY(cudaMemcpyAsync(&n_taken, tickets, sizeof n_taken, cudaMemcpyDeviceToHost, launch.stream));
    CUDA_TRY(cudaStreamSynchronize(launch.stream));
    *has_given_up = n_taken >= GIVEN_UP;
    return cudaSuccess;
}

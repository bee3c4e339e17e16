// The solver of kernels/skyline.h: its index, and the search for the first front.
#include <cub/block/block_radix_sort.cuh>
#include <cub/device/device_merge_sort.cuh>
#include <cub/device/device_radix_sort.cuh>

#include "kernels/cuda/skyline.cuh"

template <class Key>
static __device__ Key lesser_of(Key a, Key b) {
    return a < b ? a : b;
}

template <class Key>
static __global__ void sample_columns(Rows rows, SkylineIndex index) {
    constexpr int EACH = N_SAMPLES / THREADS;
    using Sort = cub::BlockRadixSort<Key, THREADS, EACH>;
    __shared__ typename Sort::TempStorage storage;
    Key keys[EACH];
    for (int k = 0; k < EACH; k++)
        keys[k] = ((const Key *)
                       rows.keys)[sampled_row(index.count, N_SAMPLES, threadIdx.x * EACH + k) * rows.columns +
                                  blockIdx.x];
    Sort(storage).Sort(keys);
    for (int k = 0; k < EACH; k++)
        index.samples[blockIdx.x * N_SAMPLES + threadIdx.x * EACH + k] = keys[k];
}

static __global__ void code_rows(Rows rows, SkylineIndex index, bool hashed) {
    for (int64_t row = thread_index(); row < index.count; row += thread_count()) {
        uint64_t code = hashed ? curve_hash(&rows, row) : 0;
        for (int j = 0; j < rows.columns; j++) {
            const uint64_t *samples = index.samples + j * N_SAMPLES;
            uint64_t key = key_at(rows.keys, rows.wide, row * rows.columns + j);
            uint32_t below = 0;
            for (uint32_t step = N_SAMPLES / 2; step; step /= 2)
                below += samples[below + step - 1] < key ? step : 0;
            uint32_t quantile = quantile_of(samples, below, key);
            index.buckets[row * rows.columns + j] = bucket_of(quantile);
            if (j < value_columns(&rows))
                code |= curve_bits(quantile, j, value_columns(&rows));
        }
        index.codes[1][row] = code;
        index.order[1][row] = (uint32_t)row;
    }
}

template <class Key>
static __global__ void reorder_rows(Rows to, Rows from, const uint32_t *order, int64_t count) {
    for (int64_t i = thread_index(); i < count * from.columns; i += thread_count()) {
        int64_t row = i / from.columns, j = i % from.columns;
        ((Key *)to.keys)[i] = ((const Key *)from.keys)[(int64_t)order[row] * from.columns + j];
        if (j == 0)
            to.tags[row] = from.tags[order[row]];
    }
}

// A block builds a leaf, and each of its warps one word of every bitmap.
template <class Key>
static __global__ void __launch_bounds__(LEAF_ROWS) build_leaves(SkylineIndex index, bool skips_copies) {
    __shared__ uint32_t bitmaps[N_BUCKETS][FAN + 1];
    int64_t leaf = blockIdx.x, row = thread_index(), columns = index.sorted.columns;
    int word = threadIdx.x / FAN, lane = threadIdx.x % FAN;
    bool indexed =
        row < index.count && !(skips_copies && row && rows_equal(&index.sorted, is_wide<Key>, row, row - 1));
    for (int64_t j = 0; j < columns; j++) {
        Key corner = warp_reduce(indexed ? ((const Key *)index.sorted.keys)[row * columns + j] : (Key)-1,
                                 lesser_of<Key>);
        if (lane == 0)
            ((Key *)index.word_corners)[(leaf * columns + j) * FAN + word] = corner;
        int bucket = indexed ? index.buckets[index.order[0][row] * columns + j] : N_BUCKETS;
        for (int b = 0; b < N_BUCKETS; b++) {
            uint32_t bits = __ballot_sync(WHOLE_WARP, bucket <= b);
            if (lane == 0)
                bitmaps[b][word] = bits;
        }
        __syncthreads();
        for (int b = word; b < N_BUCKETS; b += FAN)
            index.bitmaps[((leaf * columns + j) * N_BUCKETS + b) * FAN + lane] = bitmaps[b][lane];
        __syncthreads();
    }
}

// A warp takes one node, and writes the lowest of its children's corners. Nodes from `count` on are padding.
template <class Key>
static __global__ void merge_corners(const Key *children, int64_t count, int64_t columns, Key *parents) {
    int64_t node = thread_index() / WARP;
    int lane = threadIdx.x % WARP;
    for (int64_t j = 0; j < columns; j++) {
        Key corner =
            warp_reduce(node < count ? children[(node * columns + j) * FAN + lane] : (Key)-1, lesser_of<Key>);
        if (lane == 0)
            parents[(node / FAN * columns + j) * FAN + node % FAN] = corner;
    }
}

template <class Key>
static __device__ bool leaf_removes(const Probe<Key> &probe, int64_t leaf, bool keep_duplicates) {
    uint32_t suspects = WHOLE_WARP;
    if (!probe.keep_suspects(leaf, suspects))
        return false;
    for (uint32_t words = probe.reachable(probe.index.word_corners, leaf, suspects); words;
         words &= words - 1) {
        int word = __ffs((int)words) - 1;
        bool suspect = shuffle(suspects, word) >> probe.lane & 1;
        if (__any_sync(WHOLE_WARP, suspect && row_removes(&probe.index.sorted, is_wide<Key>,
                                                          (leaf * FAN + word) * FAN + probe.lane, probe.row,
                                                          keep_duplicates)))
            return true;
    }
    return false;
}

template <class Key>
static __device__ bool survives(const SkylineIndex &index, int64_t row, bool keep_duplicates) {
    Probe<Key> probe(index, row);
    int64_t own = row / LEAF_ROWS;
    if (leaf_removes(probe, own, keep_duplicates))
        return false;
    for (int64_t top = 0; top < index.n_tops; top++)
        for (uint32_t groups =
                 probe.reachable(index.group_corners, top, top * FAN + probe.lane < index.n_groups);
             groups; groups &= groups - 1) {
            int64_t group = top * FAN + __ffs((int)groups) - 1, leaf = group * FAN + probe.lane;
            for (uint32_t leaves =
                     probe.reachable(index.leaf_corners, group, leaf < index.n_leaves && leaf != own);
                 leaves; leaves &= leaves - 1)
                if (leaf_removes(probe, group * FAN + __ffs((int)leaves) - 1, keep_duplicates))
                    return false;
        }
    return true;
}

// Starts at `first_row`. With `keeps_all`, it drops only the rows of other shares.
template <class Key>
static __global__ void test_rows(const IN_PLACE SkylineIndex index, int64_t first_row, bool keep_duplicates,
                                 Portion portion, bool keeps_all) {
    int64_t row = first_row + thread_index() / WARP;
    if (row >= index.count)
        return;
    bool alive =
        portion.none || ((portion.n_shares <= 1 || portion_has(portion, index.sorted.tags[row].row)) &&
                         (keeps_all || survives<Key>(index, row, keep_duplicates)));
    if (threadIdx.x % WARP == 0)
        index.alive[row] = alive;
}

static __global__ void list_survivors(SkylineIndex index, unsigned long long *n_kept) {
    for (int64_t row = thread_index(); row < index.count; row += thread_count())
        if (index.alive[row]) {
            unsigned long long to = atomicAdd(n_kept, 1ULL);
            index.codes[1][to] = (uint64_t)index.sorted.tags[row].row;
            index.order[1][to] = (uint32_t)row;
        }
}

static __global__ void reorder_ranks(int32_t *to, const int32_t *from, const uint32_t *order, int64_t count) {
    for (int64_t i = thread_index(); i < count; i += thread_count())
        to[i] = from[order[i]];
}

// Calls sort(scratch, size_bytes) as CUB wants: first to ask for the size.
template <class Sort>
static cudaError_t with_scratch(Launch &launch, Sort sort) {
    size_t size_bytes = 0;
    CUDA_TRY(sort(nullptr, size_bytes));
    CUDA_TRY(launch.reserve(size_bytes));
    return sort(launch.scratch, size_bytes);
}

// From side 1 of the index's codes and order to side 0.
static cudaError_t sort_pairs(Launch &launch, const SkylineIndex &index, int64_t count, int first_bit) {
    return with_scratch(launch, [&](void *scratch, size_t &size_bytes) {
        return cub::DeviceRadixSort::SortPairs(scratch, size_bytes, index.codes[1], index.codes[0],
                                               index.order[1], index.order[0], (int)count, first_bit, 64,
                                               launch.stream);
    });
}

// By group and along the curve, and rows that tie there by their keys. So a row comes after all that dominate
// it.
struct ComesBefore {
    Rows rows;
    const uint64_t *codes;

    // Inlined, it would take CUB's unrolled merges a minute to compile.
    __noinline__ __device__ bool operator()(uint32_t p, uint32_t q) const {
        if (group_of(&rows, p) != group_of(&rows, q))
            return group_of(&rows, p) < group_of(&rows, q);
        return codes[p] != codes[q] ? codes[p] < codes[q] : row_precedes(&rows, p, q, 0);
    }
};

// Leaves the rows' order in side 0.
static cudaError_t sort_rows(Launch &launch, const SkylineArgs &args, const SkylineIndex &index) {
    bool is_total = args.rows.grouped || args.rows.ranked, is_hashed = args.keep_duplicates && !is_total;
    code_rows<<<blocks_for(launch, args.count), THREADS, 0, launch.stream>>>(args.rows, index, is_hashed);
    CUDA_TRY(cudaGetLastError());
    if (!is_total)
        return sort_pairs(launch, index, args.count, is_hashed ? 0 : 64 - CURVE_BITS);
    return with_scratch(launch, [&](void *scratch, size_t &size_bytes) {
        return cub::DeviceMergeSort::SortKeysCopy(scratch, size_bytes, index.order[1], index.order[0],
                                                  (int)args.count, ComesBefore{args.rows, index.codes[1]},
                                                  launch.stream);
    });
}

template <class Key>
static cudaError_t build_index(Launch &launch, const SkylineArgs &args, const SkylineIndex &index) {
    int columns = args.rows.columns;
    cudaStream_t stream = launch.stream;
    sample_columns<Key><<<columns, THREADS, 0, stream>>>(args.rows, index);
    CUDA_TRY(sort_rows(launch, args, index));
    reorder_rows<Key><<<blocks_for(launch, args.count * columns), THREADS, 0, stream>>>(
        index.sorted, args.rows, index.order[0], args.count);
    build_leaves<Key>
        <<<(unsigned)index.n_leaves, LEAF_ROWS, 0, stream>>>(index, args.keep_duplicates || args.rows.ranked);
    merge_corners<<<(unsigned)index.n_groups, FAN * WARP, 0, stream>>>(
        (Key *)index.word_corners, index.n_leaves, columns, (Key *)index.leaf_corners);
    merge_corners<<<(unsigned)index.n_tops, FAN * WARP, 0, stream>>>(
        (Key *)index.leaf_corners, index.n_groups, columns, (Key *)index.group_corners);
    return cudaGetLastError();
}

template <class Key>
static cudaError_t write_survivors(Launch &launch, const SkylineArgs &args, const SkylineIndex &index) {
    cudaStream_t stream = launch.stream;
    unsigned by_row = blocks_for(launch, args.count),
             by_key = blocks_for(launch, args.count * args.rows.columns);
    auto *n_kept = (unsigned long long *)index.samples; // no longer needed
    CUDA_TRY(cudaMemsetAsync(n_kept, 0, sizeof *n_kept, stream));
    list_survivors<<<by_row, THREADS, 0, stream>>>(index, n_kept);
    CUDA_TRY(cudaGetLastError());
    CUDA_TRY(cudaMemcpyAsync(args.n_kept, n_kept, sizeof *n_kept, cudaMemcpyDeviceToHost, stream));
    CUDA_TRY(cudaStreamSynchronize(stream));
    if (args.sort_by_row)
        CUDA_TRY(sort_pairs(launch, index, *args.n_kept, 0));
    const uint32_t *order = index.order[!args.sort_by_row];
    reorder_rows<Key><<<by_key, THREADS, 0, stream>>>(args.rows, index.sorted, order, *args.n_kept);
    if (args.rows.ranked)
        reorder_ranks<<<by_row, THREADS, 0, stream>>>(args.ranks, index.ranks, order, *args.n_kept);
    CUDA_TRY(cudaGetLastError());
    return cudaStreamSynchronize(stream);
}

template <class Key>
static cudaError_t solve(Launch &launch, const SkylineArgs &args) {
    SkylineIndex index;
    bool has_given_up = false;
    skyline_index_layout(args.count, &args.rows, args.workspace, &index);
    CUDA_TRY(build_index<Key>(launch, args, index));
    if (args.rows.ranked)
        CUDA_TRY(rank_rows(launch, args, index, &has_given_up));
    else
        CUDA_TRY(search_in_slices(launch, args, [&](int64_t first, unsigned blocks, bool keeps_all) {
            test_rows<Key><<<blocks, ROWS_PER_BLOCK * WARP, 0, launch.stream>>>(
                index, first, args.keep_duplicates, args.portion, keeps_all);
        }));
    *args.n_kept = TOO_MANY_FRONTS;
    return has_given_up ? cudaSuccess : write_survivors<Key>(launch, args, index);
}

cudaError_t launch_skyline(Launch &launch, const SkylineArgs &args) {
    return args.rows.wide ? solve<uint64_t>(launch, args) : solve<uint32_t>(launch, args);
}

// The solver of kernels/skyline.h. A warp takes one row: its 32 lanes test the 32 children of a
// tree node, or the 32 words of a leaf's bitmaps, or the 32 rows of a word.
#include <cub/block/block_radix_sort.cuh>
#include <cub/device/device_radix_sort.cuh>

#include "kernels/cuda/elements.cuh"

template <class Key>
constexpr bool is_wide = sizeof(Key) == 8;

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
            code |= curve_bits(quantile, j, rows.columns);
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
static __global__ void __launch_bounds__(LEAF_ROWS) build_leaves(SkylineIndex index, bool keep_duplicates) {
    __shared__ uint32_t bitmaps[N_BUCKETS][FAN + 1];
    int64_t leaf = blockIdx.x, row = thread_index(), columns = index.sorted.columns;
    int word = threadIdx.x / FAN, lane = threadIdx.x % FAN;
    bool indexed = row < index.count &&
                   !(keep_duplicates && row && rows_equal(&index.sorted, is_wide<Key>, row, row - 1));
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
struct Probe {
    const SkylineIndex &index;
    int64_t row;
    int columns, lane;
    bool keep_duplicates;
    const Key *keys;        // the row's
    const uint32_t *places; // of its bitmaps within a leaf's

    // The children of `node` that pass `wanted` and whose corner is nowhere worse than the row.
    __device__ uint32_t reachable(const void *corners, int64_t node, bool wanted) const {
        const Key *corner = (const Key *)corners + node * columns * FAN + lane;
#pragma unroll 4
        for (int j = 0; j < columns; j++)
            wanted &= corner[j * FAN] <= keys[j];
        return __ballot_sync(WHOLE_WARP, wanted);
    }

    __device__ bool removed_by(int64_t leaf) const {
        const uint32_t *bitmaps = index.bitmaps + leaf * columns * N_BUCKETS * FAN + lane;
        uint32_t suspects = WHOLE_WARP;
        for (int first = 0; first < columns; first += 16) {
#pragma unroll 4
            for (int j = first; j < min(columns, first + 16); j++)
                suspects &= bitmaps[places[j]];
            if (!__any_sync(WHOLE_WARP, suspects))
                return false;
        }
        for (uint32_t words = reachable(index.word_corners, leaf, suspects); words; words &= words - 1) {
            int word = __ffs((int)words) - 1;
            bool suspect = shuffle(suspects, word) >> lane & 1;
            if (__any_sync(WHOLE_WARP,
                           suspect && row_removes(&index.sorted, is_wide<Key>,
                                                  (leaf * FAN + word) * FAN + lane, row, keep_duplicates)))
                return true;
        }
        return false;
    }

    __device__ bool survives() const {
        int64_t own = row / LEAF_ROWS;
        if (removed_by(own))
            return false;
        for (int64_t top = 0; top < index.n_tops; top++)
            for (uint32_t groups = reachable(index.group_corners, top, top * FAN + lane < index.n_groups);
                 groups; groups &= groups - 1) {
                int64_t group = top * FAN + __ffs((int)groups) - 1, leaf = group * FAN + lane;
                for (uint32_t leaves =
                         reachable(index.leaf_corners, group, leaf < index.n_leaves && leaf != own);
                     leaves; leaves &= leaves - 1)
                    if (removed_by(group * FAN + __ffs((int)leaves) - 1))
                        return false;
            }
        return true;
    }
};

// Small blocks, because a block's slot is held until its slowest row is done.
constexpr int ROWS_PER_BLOCK = 2;

// Starts at `first_row`. With `keeps_all`, it drops only the rows of other shares.
template <class Key>
static __global__ void test_rows(const IN_PLACE SkylineIndex index, int64_t first_row, bool keep_duplicates,
                                 Portion portion, bool keeps_all) {
    __shared__ Key keys[ROWS_PER_BLOCK][MAX_SKYLINE_COLUMNS];
    __shared__ uint32_t places[ROWS_PER_BLOCK][MAX_SKYLINE_COLUMNS];
    int warp = threadIdx.x / WARP, lane = threadIdx.x % WARP, columns = index.sorted.columns;
    int64_t row = first_row + thread_index() / WARP;
    if (row >= index.count)
        return;
    for (int j = lane; j < columns; j += WARP) {
        keys[warp][j] = ((const Key *)index.sorted.keys)[row * columns + j];
        places[warp][j] = (j * N_BUCKETS + index.buckets[(int64_t)index.order[0][row] * columns + j]) * FAN;
    }
    __syncwarp();
    bool alive =
        portion.none ||
        ((portion.n_shares <= 1 || portion_has(portion, index.sorted.tags[row].row)) &&
         (keeps_all ||
          Probe<Key>{index, row, columns, lane, keep_duplicates, keys[warp], places[warp]}.survives()));
    if (lane == 0)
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

// From side 1 of the index's codes and order to side 0.
static cudaError_t sort_pairs(Launch &launch, const SkylineIndex &index, int64_t count, int first_bit) {
    size_t size_bytes = 0;
    auto sort = [&](void *scratch) {
        return cub::DeviceRadixSort::SortPairs(scratch, size_bytes, index.codes[1], index.codes[0],
                                               index.order[1], index.order[0], (int)count, first_bit, 64,
                                               launch.stream);
    };
    CUDA_TRY(sort(nullptr));
    CUDA_TRY(launch.reserve(size_bytes));
    return sort(launch.scratch);
}

// A row's cost can grow with the number of rows, so the slices shrink with it, and a cancellation is seen
// about as often. Up to 2 million rows are one slice.
template <class Key>
static cudaError_t test_in_slices(Launch &launch, const SkylineArgs &args, const SkylineIndex &index) {
    int64_t slice = round_up(max64(1 << 16, ((int64_t)1 << 42) / args.count), ROWS_PER_BLOCK);
    for (int64_t first = 0; first < args.count; first += slice) {
        if (first)
            CUDA_TRY(cudaStreamSynchronize(launch.stream));
        unsigned blocks = (unsigned)ceil_div(min64(slice, args.count - first), ROWS_PER_BLOCK);
        test_rows<Key><<<blocks, ROWS_PER_BLOCK * WARP, 0, launch.stream>>>(
            index, first, args.keep_duplicates, args.portion, skyline_is_cancelled(&args));
        CUDA_TRY(cudaGetLastError());
    }
    return cudaSuccess;
}

template <class Key>
static cudaError_t solve(Launch &launch, const SkylineArgs &args) {
    SkylineIndex index;
    int columns = args.rows.columns;
    cudaStream_t stream = launch.stream;
    unsigned by_row = blocks_for(launch, args.count), by_key = blocks_for(launch, args.count * columns);
    skyline_index_layout(args.count, columns, is_wide<Key>, args.workspace, &index);

    sample_columns<Key><<<columns, THREADS, 0, stream>>>(args.rows, index);
    code_rows<<<by_row, THREADS, 0, stream>>>(args.rows, index, args.keep_duplicates);
    CUDA_TRY(cudaGetLastError());
    CUDA_TRY(sort_pairs(launch, index, args.count, args.keep_duplicates ? 0 : 64 - CURVE_BITS));
    reorder_rows<Key><<<by_key, THREADS, 0, stream>>>(index.sorted, args.rows, index.order[0], args.count);
    build_leaves<Key><<<(unsigned)index.n_leaves, LEAF_ROWS, 0, stream>>>(index, args.keep_duplicates);
    merge_corners<<<(unsigned)index.n_groups, FAN * WARP, 0, stream>>>(
        (Key *)index.word_corners, index.n_leaves, columns, (Key *)index.leaf_corners);
    merge_corners<<<(unsigned)index.n_tops, FAN * WARP, 0, stream>>>(
        (Key *)index.leaf_corners, index.n_groups, columns, (Key *)index.group_corners);
    CUDA_TRY(cudaGetLastError());
    CUDA_TRY(test_in_slices<Key>(launch, args, index));

    auto *n_kept = (unsigned long long *)index.samples; // no longer needed
    CUDA_TRY(cudaMemsetAsync(n_kept, 0, sizeof *n_kept, stream));
    list_survivors<<<by_row, THREADS, 0, stream>>>(index, n_kept);
    CUDA_TRY(cudaGetLastError());
    CUDA_TRY(cudaMemcpyAsync(args.n_kept, n_kept, sizeof *n_kept, cudaMemcpyDeviceToHost, stream));
    CUDA_TRY(cudaStreamSynchronize(stream));
    if (args.sort_by_row)
        CUDA_TRY(sort_pairs(launch, index, *args.n_kept, 0));
    reorder_rows<Key><<<by_key, THREADS, 0, stream>>>(args.rows, index.sorted, index.order[!args.sort_by_row],
                                                      *args.n_kept);
    CUDA_TRY(cudaGetLastError());
    return cudaStreamSynchronize(stream);
}

cudaError_t launch_skyline(Launch &launch, const SkylineArgs &args) {
    return args.rows.wide ? solve<uint64_t>(launch, args) : solve<uint32_t>(launch, args);
}

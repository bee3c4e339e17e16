// What the searches of a skyline's index share. A warp takes one row: its 32 lanes test the 32 children of a
// tree node, or the 32 words of a leaf's bitmaps, or the 32 rows of a word.
#pragma once

#include "kernels/cuda/elements.cuh"

template <class Key>
constexpr bool is_wide = sizeof(Key) == 8;

// Small blocks, because a block's slot is held until its slowest row is done.
constexpr int ROWS_PER_BLOCK = 2;

// The row under test. A whole warp constructs it, and calls each function.
template <class Key>
struct Probe {
    const SkylineIndex &index;
    int64_t row;
    int columns, lane;
    Key *keys;        // the row's
    uint32_t *places; // of its bitmaps within a leaf's

    __device__ Probe(const SkylineIndex &index, int64_t row)
        : index(index), row(row), columns(index.sorted.columns), lane(threadIdx.x % WARP) {
        __shared__ Key keys_of[ROWS_PER_BLOCK][MAX_ROW_KEYS];
        __shared__ uint32_t places_of[ROWS_PER_BLOCK][MAX_ROW_KEYS];
        keys = keys_of[threadIdx.x / WARP], places = places_of[threadIdx.x / WARP];
        for (int j = lane; j < columns; j += WARP) {
            keys[j] = ((const Key *)index.sorted.keys)[row * columns + j];
            places[j] = (j * N_BUCKETS + index.buckets[(int64_t)index.order[0][row] * columns + j]) * FAN;
        }
        __syncwarp();
    }

    // The children of `node` that pass `wanted` and whose corner is nowhere worse than the row.
    __device__ uint32_t reachable(const void *corners, int64_t node, bool wanted) const {
        const Key *corner = (const Key *)corners + node * columns * FAN + lane;
#pragma unroll 4
        for (int j = 0; j < columns; j++)
            wanted &= corner[j * FAN] <= keys[j];
        return __ballot_sync(WHOLE_WARP, wanted);
    }

    // Clears from each lane's word of a leaf the rows that lie in a worse bucket somewhere. False if none is
    // left.
    __device__ bool keep_suspects(int64_t leaf, uint32_t &suspects) const {
        const uint32_t *bitmaps = index.bitmaps + leaf * columns * N_BUCKETS * FAN + lane;
        for (int first = 0; first < columns; first += 16) {
#pragma unroll 4
            for (int j = first; j < min(columns, first + 16); j++)
                suspects &= bitmaps[places[j]];
            if (!__any_sync(WHOLE_WARP, suspects))
                return false;
        }
        return true;
    }
};

// Calls search(first_row, blocks, keeps_all) to launch a warp for each row. A row's cost can grow with the
// number of rows, so the slices shrink with it, and a cancellation is seen about as often. Up to 2 million
// rows are one slice.
template <class Search>
cudaError_t search_in_slices(Launch &launch, const SkylineArgs &args, Search search) {
    int64_t slice = round_up(max64(1 << 16, ((int64_t)1 << 42) / args.count), ROWS_PER_BLOCK);
    for (int64_t first = 0; first < args.count; first += slice) {
        if (first)
            CUDA_TRY(cudaStreamSynchronize(launch.stream));
        search(first, (unsigned)ceil_div(min64(slice, args.count - first), ROWS_PER_BLOCK),
               skyline_is_cancelled(&args));
        CUDA_TRY(cudaGetLastError());
    }
    return cudaSuccess;
}

// Sets the index's `ranks` and `alive`, unless it gives up. Each row must come after all that dominate it.
cudaError_t rank_rows(Launch &launch, const SkylineArgs &args, const SkylineIndex &index, bool *has_given_up);

#include "kernels/cuda/launch.cuh"

// A thread takes a row. Up to `Most` columns, so that the keys of short rows stay in registers.
template <class Key, int Most>
static __global__ void prefilter(const IN_PLACE PrefilterArgs args) {
    extern __shared__ uint64_t shared[];
    Key *pruners = (Key *)shared;
    int columns = args.out.columns;
    for (int k = threadIdx.x; k < args.n_pruners * columns; k += blockDim.x)
        pruners[k] = ((const Key *)args.pruners)[k];
    __syncthreads();
    for (int64_t row = thread_index(); row < args.count; row += thread_count()) {
        if (args.valid && !args.valid[row])
            continue;
        Key keys[Most];
        RowTag tag = {args.first_row + row, 0};
        for (int j = 0; j < Most && j < columns; j++) {
            Scalar x = scalar_load(args.types[j], args.data[j], row);
            keys[j] = (Key)(key_of(args.types[j], x) ^ -(args.maximised >> j & 1));
            tag.negative_zeros |= (uint64_t)is_negative_zero(args.types[j], x) << j;
        }
        bool dominated = false;
        for (int k = 0; k < args.n_pruners && !dominated; k++) {
            uint32_t standing = 0;
            for (int j = 0; j < Most && j < columns; j++)
                standing |= STANDING_OF(keys[j], pruners[k * columns + j]);
            dominated = is_dominated(standing);
        }
        if (dominated)
            continue;
        int64_t to = (int64_t)atomicAdd((unsigned long long *)args.n_out, 1ULL);
        for (int j = 0; j < Most && j < columns; j++)
            ((Key *)args.out.keys)[to * columns + j] = keys[j];
        args.out.tags[to] = tag;
    }
}

template <class Key>
static cudaError_t launch_as(Launch &launch, const PrefilterArgs &args) {
    auto kernel = args.out.columns <= 8 ? prefilter<Key, 8> : prefilter<Key, MAX_SKYLINE_COLUMNS>;
    kernel<<<blocks_for(launch, args.count), THREADS, sizeof(Key) * args.n_pruners * args.out.columns,
             launch.stream>>>(args);
    return cudaGetLastError();
}

cudaError_t launch_prefilter(Launch &launch, const PrefilterArgs &args) {
    CUDA_TRY(cudaMemsetAsync(args.n_out, 0, sizeof *args.n_out, launch.stream));
    return args.out.wide ? launch_as<uint64_t>(launch, args) : launch_as<uint32_t>(launch, args);
}

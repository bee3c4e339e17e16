#include "kernels/cuda/launch.cuh"

// A thread takes a row. Up to `Most` columns, so that the keys of short rows stay in registers.
// Pruners are copied to shared memory, unless each group has its own.
template <class Key, int Most, bool Grouped>
static __global__ void prefilter(const IN_PLACE PrefilterArgs args) {
    extern __shared__ uint64_t shared[];
    Key *pruners = (Key *)shared;
    int columns = value_columns(&args.out);
    for (int k = threadIdx.x; !Grouped && k < args.n_pruners * columns; k += blockDim.x)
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
        int32_t group = Grouped ? args.ids[row] : 0;
        bool dominated = false;
        for (int k = 0; k < args.n_pruners && !dominated; k++) {
            uint32_t standing = 0;
            for (int j = 0; j < Most && j < columns; j++) {
                Key bar =
                    Grouped
                        ? ((const Key *)args.pruners)[pruner_key(&args.out, args.pruner_room, group, k, j)]
                        : pruners[k * columns + j];
                standing |= STANDING_OF(keys[j], bar);
            }
            dominated = is_dominated(standing);
        }
        if (dominated)
            continue;
        int64_t to = (int64_t)atomicAdd((unsigned long long *)args.n_out, 1ULL);
        for (int j = 0; j < Most && j < columns; j++)
            ((Key *)args.out.keys)[to * args.out.columns + j] = keys[j];
        if (Grouped)
            set_group(&args.out, sizeof(Key) == 8, to, group);
        args.out.tags[to] = tag;
    }
}

template <class Key, bool Grouped>
static cudaError_t launch_as(Launch &launch, const PrefilterArgs &args) {
    int columns = value_columns(&args.out);
    auto kernel = columns <= 8 ? prefilter<Key, 8, Grouped> : prefilter<Key, MAX_SKYLINE_COLUMNS, Grouped>;
    kernel<<<blocks_for(launch, args.count), THREADS, Grouped ? 0 : sizeof(Key) * args.n_pruners * columns,
             launch.stream>>>(args);
    return cudaGetLastError();
}

cudaError_t launch_prefilter(Launch &launch, const PrefilterArgs &args) {
    CUDA_TRY(cudaMemsetAsync(args.n_out, 0, sizeof *args.n_out, launch.stream));
    if (args.out.grouped)
        return args.out.wide ? launch_as<uint64_t, true>(launch, args)
                             : launch_as<uint32_t, true>(launch, args);
    return args.out.wide ? launch_as<uint64_t, false>(launch, args)
                         : launch_as<uint32_t, false>(launch, args);
}

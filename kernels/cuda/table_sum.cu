// Sums by id along long lanes. A block adds into tables in shared memory, and those to the state at its end.
#include "kernels/cuda/table_sum.cuh"

#include "kernels/cuda/chain.cuh"

// A thread takes a run of positions, since neighbours tend to share an id.
constexpr int RUN = 8;
constexpr int BLOCK_THREADS = 768, ENTRY_BYTES = 2 * sizeof(double) + sizeof(unsigned);

// Neighbouring threads use different tables, so that they seldom contend for an entry. The tables are dealt
// out to `lanes` lanes, whose threads read the same ids and operands. Both are powers of two.
struct Tables {
    int count, lanes;
};

// Items past `count` are `filler`.
template <class T>
static __device__ Pack<T, RUN> load_run(const T *from, int count, T filler) {
    Pack<T, RUN> run;
    if (count == RUN && (uintptr_t)from % sizeof run == 0)
        return *(const Pack<T, RUN> *)from;
#pragma unroll
    for (int j = 0; j < RUN; j++)
        run.item[j] = j < count ? from[j] : filler;
    return run;
}

static __device__ void load_reals(ElemType type, const void *from, int64_t first, int count,
                                  double (&x)[RUN]) {
    auto load = [&](auto *items) {
        auto stored = load_run(items + first, count, std::decay_t<decltype(*items)>{});
#pragma unroll
        for (int j = 0; j < RUN; j++)
            x[j] = (double)stored.item[j];
    };
    switch (type) {
#define CASE(tag, T)                                                                                         \
    case tag: load((const T *)from); break;
        EACH_TYPE(CASE)
#undef CASE
    default: break;
    }
}

static __device__ void apply_links(const Chain &chain, int64_t first, int count, double (&x)[RUN]) {
    for (int k = 0; k < chain.n_links; k++) {
        const Link &link = chain.links[k];
        double operands[RUN];
        if (link.operand.data)
            load_reals(link.operand.type, link.operand.data, first, count, operands);
        else
            for (double &operand : operands)
                operand = scalar_to_real(link.operand.constant);
        apply_link(link, x, [&](int j) { return operands[j]; });
    }
}

static __device__ __noinline__ void spill(const SumArgs &args, int64_t lane, int id, double x) {
    sum_spill(&args.state, index_at(&args.grouping.lanes.kept, lane) + id * args.grouping.id_stride, x, true);
}

// A pair holds a tile's sum of narrow integers exactly.
static __device__ void commit(const SumArgs &args, int64_t entry, double high, double low, unsigned count) {
    if (type_is_float(args.in.type)) {
        sum_add_real(&args.state, entry, high, true);
        if (low != 0)
            sum_add_real(&args.state, entry, low, true);
    } else {
        sum_add_integer(&args.state, entry, (int128)(int64_t)high + (int64_t)low, true);
    }
    sum_add_count(&args.state, entry, count, true);
}

// Blocks are dealt out to sets of lanes in turn. Those of a set share its positions.
static __global__ void __launch_bounds__(BLOCK_THREADS)
    sum_in_tables(const IN_PLACE SumArgs args, Tables tables, unsigned sets) {
    extern __shared__ double highs[];
    const Grouping &grouping = args.grouping;
    const Chain &chain = args.chain;
    int entries = tables.count * (int)grouping.n_groups;
    double *lows = highs + entries;
    unsigned *counts = (unsigned *)(lows + entries);
    for (int k = threadIdx.x; k < entries; k += BLOCK_THREADS)
        highs[k] = lows[k] = 0, counts[k] = 0;
    __syncthreads();

    int table = threadIdx.x % tables.count, step = BLOCK_THREADS / tables.lanes * RUN;
    int64_t length = grouping.lanes.length,
            lane = (int64_t)(blockIdx.x % sets) * tables.lanes + table % tables.lanes;
    int64_t share = ceil_div(ceil_div(length, gridDim.x / sets), WARP) * WARP,
            start = blockIdx.x / sets * share,
            end = lane < grouping.lanes.outer ? min64(start + share, length) : 0;
    const int32_t *ids = grouping.ids + (grouping.by_position ? 0 : lane * length);
    unsigned n_absent = 0;
    for (int64_t first = start + threadIdx.x / tables.lanes * RUN; first < end; first += step) {
        int count = (int)min64(RUN, end - first);
        Pack<int32_t, RUN> id = load_run(ids + first, count, NO_GROUP);
        if (args.in.valid) {
            Pack<uint8_t, RUN> valid = load_run(args.in.valid + lane * length + first, count, (uint8_t)0);
#pragma unroll
            for (int j = 0; j < RUN; j++)
                id.item[j] = valid.item[j] ? id.item[j] : NO_GROUP;
        }
        double x[RUN];
        load_reals(chain.type, chain.from, lane * chain.row_stride + first, count, x);
        apply_links(chain, first, count, x);
#pragma unroll
        for (int j = 0; j < RUN; j++) {
            n_absent += j < count && x[j] != x[j];
            if (id.item[j] == NO_GROUP || x[j] != x[j])
                continue;
            int k = id.item[j] * tables.count + table;
            double rest = pair_add(highs + k, lows + k, x[j], true);
            atomicAdd(counts + k, 1U);
            if (rest != 0)
                spill(args, lane, id.item[j], rest);
        }
    }
    discount(chain, n_absent);
    __syncthreads();

    for (int k = threadIdx.x; k < entries; k += BLOCK_THREADS)
        if (counts[k])
            commit(args, index_at(&grouping.lanes.kept, lane) + k / tables.count * grouping.id_stride,
                   highs[k], lows[k], counts[k]);
}

bool sums_in_tables(const Launch &launch, const SumArgs &args) {
    const Grouping &grouping = args.grouping;
    return grouping.ids && !args.renamed && grouping.lanes.inner == 1 && grouping.n_groups > 0 &&
           (type_is_float(args.in.type) || type_size(args.in.type) < 8) &&
           grouping.lanes.length >= max64(BLOCK_THREADS, 2 * grouping.n_groups) &&
           grouping.n_groups * ENTRY_BYTES <= launch.shared_bytes;
}

cudaError_t launch_table_sum(Launch &launch, const SumArgs &given) {
    const Lanes &lanes = given.grouping.lanes;
    int64_t n_groups = given.grouping.n_groups;
    SumArgs args = given;
    if (given.chain.rows != lanes.outer || given.chain.columns != lanes.length) {
        if (given.chain.rows)
            CUDA_TRY(launch_chain(launch, given.chain));
        args.chain = {lanes.outer, lanes.length, given.in.type, given.in.data, lanes.length};
    }
    Tables tables = {1, 1};
    while (tables.count < WARP && 2 * tables.count * n_groups * ENTRY_BYTES <= launch.shared_bytes)
        tables.count *= 2;
    while (2 * tables.lanes <= min64(min64(tables.count, 4), lanes.outer))
        tables.lanes *= 2;
    int64_t sets = ceil_div(lanes.outer, tables.lanes), entries = tables.count * n_groups,
            worthwhile = ceil_div(lanes.length * tables.lanes, 4 * max64(entries, BLOCK_THREADS)),
            parts = clamp64(launch.multiprocessors / sets, 1, worthwhile);
    CUDA_TRY(cudaFuncSetAttribute(sum_in_tables, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                  launch.shared_bytes));
    sum_in_tables<<<(unsigned)(sets * parts), BLOCK_THREADS, (size_t)(entries * ENTRY_BYTES),
                    launch.stream>>>(args, tables, (unsigned)sets);
    return cudaGetLastError();
}

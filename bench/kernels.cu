// ppipe's kernels beside CUB's, on 4 GiB that is already on the GPU, and a bare pinned copy.
// Prints "name,type,ppipe GB/s,CUB GB/s" of input, and fails if the two disagree.
#include <algorithm>
#include <cstdio>
#include <vector>

#include <cub/cub.cuh>
#include <thrust/iterator/transform_iterator.h>

#include "kernels/cuda/elements.cuh"
#include "kernels/device.h"

constexpr int64_t BYTES = 4 * GIB;
constexpr size_t TEMPORARY_BYTES = GIB;

static Device *gpu;
static char *input, *output, *mask, *temporary, *small;

static void require(bool good, const char *what) {
    if (!good) {
        fprintf(stderr, "bench-kernels: %s: %s %s\n", what, failure_text(),
                cudaGetErrorString(cudaGetLastError()));
        exit(1);
    }
}

static void check(cudaError_t error) {
    require(error == cudaSuccess, cudaGetErrorString(error));
}

#define RUN(kernel, args) require(gpu->launch(gpu, KERNEL_##kernel, args) == STATUS_OK, #kernel)

// The median of seven, by events on the stream that does the work.
template <class Body>
static double rate(Queue queue, Body body, int64_t size_bytes = BYTES) {
    static Event *start, *end;
    static cudaEvent_t from, to;
    if (!from)
        check(cudaEventCreate(&from)), check(cudaEventCreate(&to));
    std::vector<double> times;
    for (int round = 0; round < 7; round++) {
        double seconds = 0;
        float milliseconds = 0;
        check(cudaDeviceSynchronize());
        if (queue == N_QUEUES) { // CUB, on the default stream
            check(cudaEventRecord(from));
            body();
            check(cudaEventRecord(to));
            check(cudaEventSynchronize(to));
            check(cudaEventElapsedTime(&milliseconds, from, to));
        } else {
            require(gpu->record(gpu, queue, &start) == STATUS_OK, "record");
            body();
            require(gpu->record(gpu, queue, &end) == STATUS_OK &&
                        gpu->wait(gpu, start, end, &seconds) == STATUS_OK,
                    "wait");
        }
        times.push_back(seconds + 1e-3 * milliseconds);
    }
    std::sort(times.begin(), times.end());
    return (double)size_bytes / times[3] / 1e9;
}

template <class T>
static T fetch(const void *data, int64_t index = 0) {
    T x;
    check(cudaMemcpy(&x, (const T *)data + index, sizeof x, cudaMemcpyDeviceToHost));
    return x;
}

// Runs both, each of which leaves one number to be compared.
template <class T, class Ours, class OurAnswer, class Theirs, class TheirAnswer>
static void compare(const char *name, Ours ours, OurAnswer our_answer, Theirs theirs,
                    TheirAnswer their_answer) {
    check(cudaMemset(small, 0, MIB));
    double our_rate = rate(QUEUE_COMPUTE, ours), answer = (double)our_answer();
    double their_rate = rate(N_QUEUES, [&] {
        size_t size_bytes = TEMPORARY_BYTES;
        check(theirs(size_bytes));
    });
    require(answer == (double)their_answer(), name);
    printf("%s,%s,%.0f,%.0f\n", name, type_name(tag_of<T>), our_rate, their_rate);
}

template <class T>
constexpr int LEVELS = sizeof(T) == 1 ? 256 : 32768; // values lie in [0, LEVELS)

template <class T>
static __global__ void fill(T *data, int64_t count, bool equal) {
    for (int64_t i = thread_index(); i < count; i += thread_count())
        data[i] = equal ? (T)77 : (T)((double)(scramble(scramble(i + 1)) >> 41) / (1 << 23) * LEVELS<T>);
}

template <class T>
struct AtLeast {
    T bar;
    __device__ bool operator()(T x) const {
        return x >= bar;
    }
};

template <class T>
static void histogram(const char *name, int bins) {
    constexpr int64_t N = BYTES / sizeof(T);
    std::vector<double> edges(bins + 1);
    std::vector<T> thresholds(bins);
    std::vector<int32_t> cells(bin_cell_count(bins) + 1);
    for (int i = 0; i <= bins; i++)
        edges[i] = (double)i * LEVELS<T> / bins;
    CountBinsArgs args = {};
    bin_rule_make(tag_of<T>, edges.data(), bins, thresholds.data(), cells.data(), &args.rule);
    check(cudaMemcpy(output, thresholds.data(), bins * sizeof(T), cudaMemcpyHostToDevice));
    args.rule.thresholds = output;
    args.count = N;
    args.in = {tag_of<T>, input, nullptr};
    args.counts = (int64_t *)small;
    int probe = 77 * bins / LEVELS<T>;
    using Level = std::conditional_t<sizeof(T) <= 2, int, T>;
    compare<T>(
        name, [&] { RUN(count_bins, &args); }, [&] { return fetch<int64_t>(small, probe + 1) / 7; },
        [&](size_t &size) {
            return cub::DeviceHistogram::HistogramEven(temporary, size, (T *)input, (unsigned *)small,
                                                       bins + 1, (Level)0, (Level)LEVELS<T>, N);
        },
        [&] { return fetch<unsigned>(small, probe); });
}

template <class T>
static void reductions(const Column &in, const Lanes &lanes) {
    T *data = (T *)input;
    AtLeast<T> top_quarter = {(T)(LEVELS<T> / 4 * 3)};
    int64_t n = lanes.length, *numbers = (int64_t *)small;
    auto first_number = [&] { return fetch<int64_t>(small); };
    Scalar bar = scalar_load(in.type, &top_quarter.bar, 0), highest = type_highest(in.type);

    CountArgs count = {in, {lanes, nullptr, false, 0, 0}, numbers, false, true, bar, highest, nullptr};
    compare<T>(
        "count", [&] { RUN(count, &count); }, [&] { return first_number() / 7; },
        [&](size_t &size) {
            return cub::DeviceReduce::TransformReduce(temporary, size, data, numbers, n,
                                                      cuda::std::plus<int64_t>(), top_quarter, (int64_t)0);
        },
        first_number);

    ExtremeArgs extreme = {in, false, {lanes, nullptr, false, 0, 0}, numbers + 32, numbers, false};
    MapArgs reset = {MAP_COPY, 1, {{TYPE_I64, nullptr, scalar_int(-1)}}, TYPE_I64, numbers, nullptr, {}};
    compare<T>(
        "max with index",
        [&] {
            RUN(map, &reset);
            RUN(extreme, &extreme);
        },
        first_number,
        [&](size_t &size) {
            return cub::DeviceReduce::ArgMax(temporary, size, data, (T *)(numbers + 32), numbers, n);
        },
        first_number);

    MapArgs flag = {
        MAP_WITHIN, n,    {{in.type, input, bar}, {in.type, nullptr, bar}, {in.type, nullptr, highest}},
        TYPE_U8,    mask, nullptr,
        {}};
    SelectArgs select = {n, nullptr, in.type, input, output, 0, nullptr, numbers, bar, highest};
    compare<T>(
        "compare and select", [&] { RUN(select, &select); }, first_number,
        [&](size_t &size) {
            return cub::DeviceSelect::If(temporary, size, data, (T *)output, numbers, n, top_quarter);
        },
        first_number);
    RUN(map, &flag);
    select.flags = (uint8_t *)mask;
    compare<T>(
        "select", [&] { RUN(select, &select); }, first_number,
        [&](size_t &size) {
            return cub::DeviceSelect::Flagged(temporary, size, data, (uint8_t *)mask, (T *)output, numbers,
                                              n);
        },
        first_number);
}

template <class T>
static void bench_type() {
    constexpr int64_t N = BYTES / sizeof(T);
    Column in = {tag_of<T>, input, nullptr};
    Lanes lanes;
    lanes_flat(N, &lanes);
    fill<<<4096, THREADS>>>((T *)input, N, false);
    reductions<T>(in, lanes);

    ScanArgs scan = {in,      false,   false,  lanes,   mask,   (uint8_t *)mask + GIB, true, true,
                     nullptr, nullptr, output, nullptr, nullptr};
    auto early_value = [&] { return (double)fetch<T>(output, 1000) + (double)fetch<T>(output, N - 1); };
    compare<T>(
        "prefix-max",
        [&] {
            RUN(scan_summarize, &scan);
            RUN(scan_advance, &scan);
            RUN(scan_apply, &scan);
        },
        early_value,
        [&](size_t &size) {
            return cub::DeviceScan::InclusiveScan(temporary, size, (T *)input, (T *)output,
                                                  cuda::maximum<T>(), N);
        },
        early_value);

    histogram<T>("256-bin histogram", 256);
    if (sizeof(T) == 1)
        return;
    histogram<T>("4096-bin histogram", 4096);
    fill<<<4096, THREADS>>>((T *)input, N, true);
    histogram<T>("4096-bin histogram of equal values", 4096);
}

int main() {
    void *pinned;
    require(gpu_open(0, &gpu) == STATUS_OK && gpu->allocate(gpu, MEMORY_PINNED, GIB, &pinned) == STATUS_OK,
            "opening the GPU");
    for (char **array : {&input, &output, &mask})
        check(cudaMalloc(array, BYTES));
    check(cudaMalloc(&temporary, TEMPORARY_BYTES));
    check(cudaMalloc(&small, MIB));
    printf("pinned copy,,%.1f,\n",
           rate(
               QUEUE_UPLOAD,
               [&] { require(gpu->copy(gpu, QUEUE_UPLOAD, input, pinned, GIB) == STATUS_OK, "copy"); }, GIB));
    bench_type<uint8_t>();
    bench_type<uint16_t>();
    bench_type<float>();
    bench_type<int64_t>();
}

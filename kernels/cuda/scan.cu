// Reduce, then scan: see ScanArgs. A quiet segment is filled without being read again, so on most
// data each element is read once and written once.
#include "kernels/cuda/segments.cuh"

template <class T>
struct Running {
    T best;
    bool seen;

    __device__ static Running none() {
        return {lowest<T>(), false};
    }

    // Returns whether what it takes in is a record.
    __device__ bool take(Running other) {
        bool record = other.seen && (!seen || other.best > best);
        best = greater_of(best, other.best);
        seen |= other.seen;
        return record;
    }

    __device__ Running from_lane(int lane) const {
        return {shuffle(best, lane), shuffle((int)seen, lane) != 0};
    }
};

// What the lanes before this one hold, and in `total` what all of them do.
template <class T>
static __device__ Running<T> warp_prefix(Running<T> own, Running<T> &total) {
    int lane = threadIdx.x % WARP;
    for (int distance = 1; distance < WARP; distance *= 2)
        own.take(own.from_lane(max(lane - distance, 0)));
    total = own.from_lane(WARP - 1);
    own = own.from_lane(max(lane - 1, 0));
    return lane ? own : Running<T>::none();
}

template <class T>
static __global__ void __launch_bounds__(1024)
    advance(const IN_PLACE ScanArgs args, Segments segments, bool by_block) {
    const Lanes &lanes = args.lanes;
    int64_t lane = by_block ? blockIdx.x : thread_index();
    int64_t member = by_block ? threadIdx.x : 0, members = by_block ? blockDim.x : 1;
    if (lane >= lanes.outer * lanes.inner)
        return;
    T *best = (T *)args.segment_best;
    int64_t share = ceil_div(segments.per_lane, members), first = member * share,
            end = min64(first + share, segments.per_lane);
    int64_t base = segment_at(lanes, segments, lane / lanes.inner, 0, lane % lanes.inner).entry,
            state = index_at(&lanes.kept, lane);
    Running<T> running = Running<T>::none();
    if (!args.starts_lanes)
        running = {((T *)args.carry_best)[state], args.carry_seen[state] != 0};
    if (by_block) {
        __shared__ Running<T> of_warp[WARP];
        Running<T> own = Running<T>::none(), total;
        for (int64_t k = first; k < end; k++)
            own.take({best[base + k * lanes.inner], args.segment_flags[base + k * lanes.inner] != 0});
        running.take(warp_prefix(own, total));
        if (threadIdx.x % WARP == 0)
            of_warp[threadIdx.x / WARP] = total;
        __syncthreads(); // also: every thread has read the carry before one overwrites it
        for (unsigned w = 0; w < threadIdx.x / WARP; w++)
            running.take(of_warp[w]);
    }
    for (int64_t k = first; k < end; k++) {
        int64_t entry = base + k * lanes.inner;
        Running<T> before = running;
        bool has_record = running.take({best[entry], args.segment_flags[entry] != 0});
        best[entry] = before.best;
        args.segment_flags[entry] = before.seen ? SEGMENT_SEEN | (has_record ? 0 : SEGMENT_QUIET) : 0;
    }
    if (!args.ends_lanes && member == members - 1) {
        ((T *)args.carry_best)[state] = running.best;
        args.carry_seen[state] = running.seen;
    }
}

// Adding zero turns -0 into +0.
template <class T>
static __device__ T output_of(const ScanArgs &args, Running<T> running, T fill) {
    return running.seen ? (T)(flipped(running.best, args.flip) + (T)0) : fill;
}

template <class T>
static __device__ Running<T> element_at(const ScanArgs &args, int64_t i) {
    T x = ((const T *)args.in.data)[i];
    return is_present(args.in, i, x) ? Running<T>{flipped(x, args.flip), true} : Running<T>::none();
}

template <class T>
static __device__ void step(const ScanArgs &args, int64_t i, Running<T> element, Running<T> &running,
                            T fill) {
    Running<T> before = running;
    bool record = running.take(element);
    Running<T> held = args.exclusive ? before : running;
    if (args.values)
        ((T *)args.values)[i] = output_of(args, held, fill);
    if (args.valid)
        args.valid[i] = held.seen;
    if (args.records)
        args.records[i] = record;
}

template <class T>
static __device__ void warp_fill(T *out, int64_t first, int64_t end, T x) {
    constexpr int N = pack_length<T>;
    int lane = threadIdx.x % WARP;
    int64_t body = min64((first + N - 1) / N * N, end), tail = max64(body, end / N * N);
    Pack<T, N> pack;
    for (T &item : pack.item)
        item = x;
    if (first + lane < body)
        out[first + lane] = x;
    for (int64_t i = body + lane * N; i < tail; i += WARP * N)
        *(Pack<T, N> *)(out + i) = pack;
    if (tail + lane < end)
        out[tail + lane] = x;
}

template <class T>
static __global__ void apply(const IN_PLACE ScanArgs args, Segments segments, T fill) {
    Segment segment;
    if (!own_segment(args.lanes, segments, segment))
        return;
    uint8_t flags = args.segment_flags[segment.entry];
    Running<T> running = {((T *)args.segment_best)[segment.entry], (flags & SEGMENT_SEEN) != 0};
    int64_t end = segment.offset + segment.length;
    if (!segments.by_warp) {
        for (int64_t l = 0, i = segment.offset; l < segment.length; l++, i += args.lanes.inner)
            step(args, i, flags & SEGMENT_QUIET ? Running<T>::none() : element_at<T>(args, i), running, fill);
    } else if (flags & SEGMENT_QUIET) {
        if (args.values)
            warp_fill((T *)args.values, segment.offset, end, output_of(args, running, fill));
        if (args.valid)
            warp_fill<uint8_t>(args.valid, segment.offset, end, 1);
        if (args.records)
            warp_fill<uint8_t>(args.records, segment.offset, end, 0);
    } else {
        constexpr int AHEAD = 8;
        for (int64_t first = segment.offset; first < end; first += AHEAD * WARP) {
            int64_t i = first + threadIdx.x % WARP;
            Running<T> elements[AHEAD], total;
#pragma unroll
            for (int k = 0; k < AHEAD; k++)
                elements[k] = i + k * WARP < end ? element_at<T>(args, i + k * WARP) : Running<T>::none();
#pragma unroll
            for (int k = 0; k < AHEAD; k++) {
                Running<T> own = running;
                if (__any_sync(WHOLE_WARP, Running<T>(running).take(elements[k]))) {
                    own.take(warp_prefix(elements[k], total));
                    running.take(total);
                }
                if (i + k * WARP < end)
                    step(args, i + k * WARP, elements[k], own, fill);
            }
        }
    }
}

static Segments segments_of(const Launch &launch, const ScanArgs &args) {
    return cut_lanes(launch, args.lanes, type_size(args.in.type));
}

cudaError_t launch_scan_summarize(Launch &launch, const ScanArgs &args) {
    return find_segment_bests(launch, args.in, args.flip, args.lanes, segments_of(launch, args),
                              args.segment_best, args.segment_flags);
}

cudaError_t launch_scan_advance(Launch &launch, const ScanArgs &args) {
    Segments segments = segments_of(launch, args);
    LaneTeams teams = teams_for(args.lanes, segments.per_lane > WARP, segments.per_lane);
    return with_type(args.in.type, [&](auto zero) {
        advance<decltype(zero)>
            <<<teams.blocks, teams.threads, 0, launch.stream>>>(args, segments, teams.by_block);
    });
}

cudaError_t launch_scan_apply(Launch &launch, const ScanArgs &args) {
    Segments segments = segments_of(launch, args);
    return with_type(args.in.type, [&](auto zero) {
        using T = decltype(zero);
        apply<T><<<segments.blocks(), THREADS, 0, launch.stream>>>(
            args, segments, from_scalar<T>(type_fill_value(args.in.type, args.flip)));
    });
}

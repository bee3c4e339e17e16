// A thread goes through a segment of a lane with all its digits: once to sum it, and again to write it.
// Between the two, each digit that the tile changes is scanned over the segments.
#include "kernels/cuda/lane_scan.cuh"
#include "kernels/cuda/segments.cuh"
#include "kernels/digits.h"

static_assert(MOST_DIGITS <= THREADS, "a block lists the digits with a thread for each");

template <class Add>
static __device__ void add_term(Term term, int first_digit, Add add) {
    int lowest = (int)term.position / DIGIT_BITS, up = (int)term.position % DIGIT_BITS;
    uint64_t moved = term.magnitude << up,
             parts[3] = {moved & UINT32_MAX, moved >> DIGIT_BITS, up ? term.magnitude >> (64 - up) : 0};
#pragma unroll
    for (int k = 0; k < 3; k++)
        if (parts[k])
            add(first_digit + lowest + k, ((int64_t)parts[k] ^ term.sign) - term.sign);
}

// Calls add(digit, amount) for what an element of `in`, or of `leaving`, does to the digits.
template <bool Squares, class Add>
static __device__ void add_element(const RunningArgs &args, bool leaves, int64_t i, Add add) {
    const Column &in = leaves ? args.leaving : args.in;
    const int *first = args.digits.first;
    int64_t negates = -(int64_t)leaves;
    Scalar x = scalar_load(in.type, in.data, i);
    if ((in.valid && !in.valid[i]) || scalar_is_missing(x))
        return;
    if (counts_present(&args))
        add(first[NUMBER_PRESENT], negates | 1);
    if (args.variant == RUNNING_COUNT)
        return;
    if (x.kind == SCALAR_REAL && isinf(x.f)) {
        add(first[x.f > 0 ? NUMBER_PLUS_INFINITY : NUMBER_MINUS_INFINITY], negates | 1);
        return;
    }
    Term term = in.type == TYPE_F32   ? term_of_real(((const uint32_t *)in.data)[i], 23, 8)
                : in.type == TYPE_F64 ? term_of_real(x.u, 52, 11)
                                      : term_of_integer(x.i, in.type != TYPE_U64);
    add_term(Term{term.magnitude, term.position, term.sign ^ negates}, first[NUMBER_SUM], add);
    for (int half = 0; Squares && half < 2; half++) {
        Term square = term_squared(term, half);
        add_term(Term{square.magnitude, square.position, negates}, first[NUMBER_SQUARES], add);
    }
}

// What leaves after the first rows has come in within the tile.
template <bool Squares>
static __global__ void find_changed(const IN_PLACE RunningArgs args, int64_t n_earlier) {
    __shared__ uint8_t changed[THREADS];
    changed[threadIdx.x] = false;
    __syncthreads();
    auto mark = [&](int digit, int64_t) { changed[digit] = true; };
    for (int64_t i = thread_index(); i < lanes_elements(&args.part.lanes); i += thread_count()) {
        add_element<Squares>(args, false, i, mark);
        if (i < n_earlier)
            add_element<Squares>(args, true, i, mark);
    }
    __syncthreads();
    if (changed[threadIdx.x])
        args.changed[threadIdx.x] = true;
}

// The digits that the tile changes or that the carry had, highest first.
struct UsedDigits {
    int count;
    uint8_t digit[MOST_DIGITS], is_used[MOST_DIGITS];
    double unit[MOST_DIGITS];

    __device__ void find(const RunningArgs &args) {
        int n_digits = args.digits.first[N_NUMBERS], own = (int)threadIdx.x;
        if (own < n_digits) {
            is_used[own] = args.changed[own] | args.held[own];
            unit[own] = digit_unit(&args.digits, own);
        }
        __syncthreads();
        if (own == 0) {
            int found = 0;
            for (int k = n_digits - 1; k >= 0; k--)
                if (is_used[k])
                    digit[found++] = (uint8_t)k;
            count = found;
        }
        __syncthreads();
    }
};

template <bool Squares>
static __device__ void step(const RunningArgs &args, int64_t i, int64_t *digits) {
    auto add = [&](int digit, int64_t amount) { digits[digit] += amount; };
    add_element<Squares>(args, false, i, add);
    if (args.leaving.data)
        add_element<Squares>(args, true, i, add);
}

template <bool Squares>
static __global__ void sum_segments(const IN_PLACE RunningArgs args, Segments segments) {
    __shared__ UsedDigits used;
    used.find(args);
    Segment segment;
    if (!own_segment(args.part.lanes, segments, segment))
        return;
    int64_t digits[Squares ? MOST_DIGITS : MOST_SUM_DIGITS];
    for (int u = 0; u < used.count; u++)
        digits[used.digit[u]] = 0;
    for (int64_t l = 0; l < segment.length; l++)
        step<Squares>(args, segment.offset + l * args.part.lanes.inner, digits);
    int64_t *sums = segments.per_lane > 1 ? args.partial : args.totals;
    for (int u = 0; u < used.count; u++)
        sums[used.digit[u] * segments.count + segment.entry] = digits[used.digit[u]];
}

// Each digit has all the lanes.
struct OverSegments : ScanDefaults<int64_t> {
    const uint8_t *changed;
    int64_t *partial, *totals; // `totals` may be NULL
    int64_t n_outer, length, n_inner;

    __device__ int64_t none() const {
        return 0;
    }
    __device__ int64_t join(int64_t a, int64_t b) const {
        return a + b;
    }
    __device__ bool is_wanted(int64_t outer) const {
        return changed[outer / n_outer];
    }
    __device__ int64_t load(int64_t outer, int64_t l, int64_t inner) const {
        return partial[(outer * length + l) * n_inner + inner];
    }
    __device__ void store(int64_t outer, int64_t l, int64_t inner, int64_t before, int64_t) const {
        partial[(outer * length + l) * n_inner + inner] = before;
    }
    __device__ void finish(int64_t outer, int64_t inner, int64_t total) const {
        if (totals)
            totals[outer * n_inner + inner] = total;
    }
};

static __global__ void advance(const IN_PLACE RunningArgs args) {
    const LanePart &part = args.part;
    for (int64_t inner = thread_index(); inner < part.lanes.inner; inner += thread_count()) {
        int64_t state = index_at(&part.lanes.kept, inner), up = 0;
        for (int digit = 0; digit < args.digits.first[N_NUMBERS]; digit++) {
            if (!args.changed[digit] && !args.held[digit] && !up)
                continue;
            int64_t *total = args.totals + digit * part.lanes.inner + inner;
            int32_t *carry = args.carry + digit * part.width + state;
            int64_t start = starts_lanes(&part) ? 0 : *carry;
            up = keep_digit(start + (args.changed[digit] && !part.ends_lanes ? *total : 0) + up, carry);
            *total = start;
            if (!args.held[digit])
                args.carry_has[digit] = true;
        }
    }
}

template <bool Squares>
static __device__ __noinline__ double exact_value(const RunningArgs &args, const UsedDigits &used,
                                                  const int64_t *digits, int64_t count) {
    double finite = exact_from_digits(&args, digits, 1, used.digit, used.count, count, Squares);
    return running_value(args.variant, finite, count, 0, 0, 0);
}

static __device__ int64_t wrapped_number(const RunningArgs &args, const int64_t *digits, int number) {
    int first = args.digits.first[number];
    return first == args.digits.first[number + 1] ? 0 : wrapped_plus(digits[first], digits[first + 1], 1);
}

template <bool Squares>
static __device__ void write_output(const RunningArgs &args, const UsedDigits &used, const int64_t *digits,
                                    int64_t i, int64_t row) {
    NearSum sum = {0}, squares = {0};
    for (int u = 0; u < used.count; u++) {
        int k = used.digit[u];
        if (Squares && k >= args.digits.first[NUMBER_SQUARES])
            squares = near_plus(squares, digits[k], used.unit[k]);
        else if (k >= args.digits.first[NUMBER_SUM])
            sum = near_plus(sum, digits[k], used.unit[k]);
    }
    int64_t count = wrapped_number(args, digits, NUMBER_PRESENT);
    if (!Squares && gives_integers(&args)) {
        int64_t whole = args.variant == RUNNING_COUNT ? count : wrapped_number(args, digits, NUMBER_SUM);
        bool is_valid = count >= args.min_count;
        if (args.values)
            ((int64_t *)args.values)[i] = is_valid ? whole : INT64_MIN;
        if (args.valid)
            args.valid[i] = is_valid;
        if (is_valid && row >= args.first_checked && !fits_int64(whole, sum.high))
            check_fail(args.check, 0);
        return;
    }
    double finite = Squares ? near_variance(sum, squares, (double)count, (double)(count - args.ddof),
                                            args.variant == RUNNING_DEVIATION)
                            : near_rounded(sum);
    double value = running_value(args.variant, finite, count, args.min_count,
                                 wrapped_number(args, digits, NUMBER_PLUS_INFINITY),
                                 wrapped_number(args, digits, NUMBER_MINUS_INFINITY));
    if (args.values)
        ((double *)args.values)[i] =
            is_unresolved(value) ? exact_value<Squares>(args, used, digits, count) : value;
}

template <bool Squares>
static __global__ void __launch_bounds__(THREADS) apply(const IN_PLACE RunningArgs args, Segments segments) {
    __shared__ UsedDigits used;
    used.find(args);
    const Lanes &lanes = args.part.lanes;
    Segment segment;
    if (!own_segment(lanes, segments, segment))
        return;
    int64_t digits[Squares ? MOST_DIGITS : MOST_SUM_DIGITS];
    for (int k = 0; k < args.digits.first[NUMBER_SUM] + 2; k++) // those that wrapped_number reads
        digits[k] = 0;
    for (int u = 0; u < used.count; u++) {
        int k = used.digit[u];
        digits[k] = (starts_lanes(&args.part) ? 0 : args.totals[k * lanes.inner + segment.lane]) +
                    (segment.first && args.changed[k] ? args.partial[k * segments.count + segment.entry] : 0);
    }
    for (int64_t l = 0; l < segment.length; l++) {
        int64_t i = segment.offset + l * lanes.inner;
        step<Squares>(args, i, digits);
        write_output<Squares>(args, used, digits, i, segment.first + l);
    }
}

static Segments segments_of(const Lanes &lanes) {
    int64_t length = ceil_div(lanes.length, max64(lanes.length / RUNNING_SEGMENT, 1)),
            per_lane = ceil_div(lanes.length, length);
    return {false, per_lane, length, per_lane * lanes.outer * lanes.inner};
}

cudaError_t launch_running_summarize(Launch &launch, const RunningArgs &args) {
    const Lanes &lanes = args.part.lanes;
    Segments segments = segments_of(lanes);
    int n_digits = args.digits.first[N_NUMBERS];
    bool has_squares = args.variant >= RUNNING_VARIANCE;
    CUDA_TRY(cudaMemsetAsync(args.changed, 0, 2 * (size_t)n_digits, launch.stream));
    int64_t n_earlier = args.leaving.data && !starts_lanes(&args.part) ? args.window * lanes.inner : 0;
    (has_squares
         ? find_changed<true>
         : find_changed<false>)<<<blocks_for(launch, lanes_elements(&lanes)), THREADS, 0, launch.stream>>>(
        args, n_earlier);
    if (segments.per_lane > 1 || !args.part.ends_lanes)
        (has_squares ? sum_segments<true>
                     : sum_segments<false>)<<<segments.blocks(), THREADS, 0, launch.stream>>>(args, segments);
    if (segments.per_lane == 1)
        return cudaGetLastError();
    OverSegments scan = {
        {},          args.changed,      args.partial, args.part.ends_lanes ? nullptr : args.totals,
        lanes.outer, segments.per_lane, lanes.inner};
    return lane_scan(launch, scan, n_digits * lanes.outer, segments.per_lane, lanes.inner);
}

cudaError_t launch_running_advance(Launch &launch, const RunningArgs &args) {
    CUDA_TRY(cudaMemcpyAsync(args.held, args.carry_has, (size_t)args.digits.first[N_NUMBERS],
                             cudaMemcpyDeviceToDevice, launch.stream));
    advance<<<blocks_for(launch, args.part.lanes.inner), THREADS, 0, launch.stream>>>(args);
    return cudaGetLastError();
}

cudaError_t launch_running_apply(Launch &launch, const RunningArgs &args) {
    Segments segments = segments_of(args.part.lanes);
    (args.variant >= RUNNING_VARIANCE
         ? apply<true>
         : apply<false>)<<<segments.blocks(), THREADS, 0, launch.stream>>>(args, segments);
    return cudaGetLastError();
}

// A thread goes through a segment of a lane with all its digits: once to sum it, and again to write it.
// Between the two, each digit that the tile changes is scanned over the segments.
#include "kernels/cuda/lane_scan.cuh"
#include "kernels/cuda/staged_rows.cuh"
#include "kernels/digits.h"

static_assert(MOST_DIGITS <= THREADS, "a block marks the digits with a thread for each");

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

static __device__ StagedItem element_at(const Column &in, int64_t i) {
    Scalar x = scalar_load(in.type, in.data, i);
    return {x.u, (!in.valid || in.valid[i]) && !scalar_is_missing(x)};
}

// Calls add(digit, amount) for what an element that comes, or leaves, does to the digits.
template <bool Squares, class Add>
static __device__ void add_element(const RunningArgs &args, bool leaves, StagedItem x, Add add) {
    const int *first = args.digits.first;
    ElemType type = args.in.type;
    int64_t negates = -(int64_t)leaves;
    double real = scalar_uint(x.bits).f;
    if (!x.is_present)
        return;
    if (counts_present(&args))
        add(first[NUMBER_PRESENT], negates | 1);
    if (args.variant == RUNNING_COUNT)
        return;
    if (type_is_float(type) && isinf(real)) {
        add(first[real > 0 ? NUMBER_PLUS_INFINITY : NUMBER_MINUS_INFINITY], negates | 1);
        return;
    }
    Term term = type == TYPE_F32   ? term_of_real(__float_as_uint((float)real), 23, 8)
                : type == TYPE_F64 ? term_of_real(x.bits, 52, 11)
                                   : term_of_integer((int64_t)x.bits, type != TYPE_U64);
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
        add_element<Squares>(args, false, element_at(args.in, i), mark);
        if (i < n_earlier)
            add_element<Squares>(args, true, element_at(args.leaving, i), mark);
    }
    __syncthreads();
    if (changed[threadIdx.x])
        args.changed[threadIdx.x] = true;
}

// The digits that the tile changes or that the carry had, highest first.
struct UsedDigits {
    static constexpr uint8_t UNUSED = UINT8_MAX;
    int count;
    uint8_t digit[MOST_DIGITS], place[MOST_DIGITS]; // each is the inverse of the other
    double unit[MOST_DIGITS];

    __device__ void find(const RunningArgs &args) {
        int n_digits = args.digits.first[N_NUMBERS];
        for (int k = (int)threadIdx.x; k < n_digits; k += (int)blockDim.x) {
            place[k] = args.changed[k] | args.held[k] ? 0 : UNUSED;
            unit[k] = digit_unit(&args.digits, k);
        }
        __syncthreads();
        if (threadIdx.x == 0) {
            int found = 0;
            for (int k = n_digits - 1; k >= 0; k--)
                if (place[k] != UNUSED)
                    digit[found] = (uint8_t)k, place[k] = (uint8_t)found++;
            count = found;
        }
        __syncthreads();
    }
};
static_assert(MOST_DIGITS < UsedDigits::UNUSED, "a place fits a byte");

// A thread's used digits, by their place.
struct Digits {
    int64_t *first;
    int stride;

    __device__ int64_t &operator[](int place) const {
        return first[place * stride];
    }
};

// What a block has in shared memory. That includes the digits, unless the data uses unusually many.
template <bool Squares>
struct Walk {
    static constexpr int FEW = Squares ? 16 : 8, MOST = Squares ? MOST_DIGITS : MOST_SUM_DIGITS;
    UsedDigits used;
    StagedRows coming, leaving;
    int64_t few_digits[FEW][STAGING_THREADS];

    __device__ Digits digits(int64_t (&many)[MOST]) {
        return used.count <= FEW ? Digits{&few_digits[0][threadIdx.x], STAGING_THREADS} : Digits{many, 1};
    }

    // Calls after_row(first_row, row) once the digits have taken in each row, and after_rows(first_row)
    // before `coming` is filled again.
    template <class AfterRow, class AfterRows>
    __device__ void along(const RunningArgs &args, const Segments &segments, const Segment &segment,
                          Digits digits, AfterRow after_row, AfterRows after_rows) {
        const Lanes &lanes = args.part.lanes;
        auto add = [&](int digit, int64_t amount) { digits[used.place[digit]] += amount; };
        for (int first = 0; first < segments.length; first += STAGED_ROWS) {
            coming.load(lanes, segment, first, [&](int64_t i) { return element_at(args.in, i); });
            if (args.leaving.data)
                leaving.load(lanes, segment, first, [&](int64_t i) { return element_at(args.leaving, i); });
            for (int row = 0; row < STAGED_ROWS && first + row < segment.length; row++) {
                add_element<Squares>(args, false, coming.get(row), add);
                if (args.leaving.data)
                    add_element<Squares>(args, true, leaving.get(row), add);
                after_row(first, row);
            }
            after_rows(first);
        }
    }
};

static __device__ Segment segment_or_none(const RunningArgs &args, const Segments &segments) {
    Segment segment;
    if (!own_segment(args.part.lanes, segments, segment))
        segment.length = 0;
    return segment;
}

template <bool Squares>
static __global__ void __launch_bounds__(STAGING_THREADS)
    sum_segments(const IN_PLACE RunningArgs args, Segments segments) {
    __shared__ Walk<Squares> walk;
    const UsedDigits &used = walk.used;
    walk.used.find(args);
    Segment segment = segment_or_none(args, segments);
    int64_t many[Walk<Squares>::MOST];
    Digits digits = walk.digits(many);
    for (int u = 0; u < used.count; u++)
        digits[u] = 0;
    walk.along(
        args, segments, segment, digits, [](int, int) {}, [](int) {});
    int64_t *sums = segments.per_lane > 1 ? args.partial : args.totals;
    for (int u = 0; segment.length && u < used.count; u++)
        sums[used.digit[u] * segments.count + segment.entry] = digits[u];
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
                                                  Digits digits, int64_t count) {
    int64_t by_number[Walk<Squares>::MOST];
    for (int u = 0; u < used.count; u++)
        by_number[used.digit[u]] = digits[u];
    double finite = exact_from_digits(&args, by_number, 1, used.digit, used.count, count, Squares);
    return running_value(args.variant, finite, count, 0, 0, 0);
}

static __device__ int64_t wrapped_number(const RunningArgs &args, const UsedDigits &used, Digits digits,
                                         int number) {
    auto digit = [&](int k) { return used.place[k] == UsedDigits::UNUSED ? 0 : digits[used.place[k]]; };
    int first = args.digits.first[number];
    return first == args.digits.first[number + 1] ? 0 : wrapped_plus(digit(first), digit(first + 1), 1);
}

template <bool Squares>
static __device__ StagedItem output_of(const RunningArgs &args, const UsedDigits &used, Digits digits,
                                       int64_t row) {
    NearSum sum = {0}, squares = {0};
    for (int u = 0; u < used.count; u++) {
        int k = used.digit[u];
        if (Squares && k >= args.digits.first[NUMBER_SQUARES])
            squares = near_plus(squares, digits[u], used.unit[k]);
        else if (k >= args.digits.first[NUMBER_SUM])
            sum = near_plus(sum, digits[u], used.unit[k]);
    }
    auto wrapped = [&](int number) { return wrapped_number(args, used, digits, number); };
    int64_t count = wrapped(NUMBER_PRESENT);
    if (!Squares && gives_integers(&args)) {
        int64_t whole = args.variant == RUNNING_COUNT ? count : wrapped(NUMBER_SUM);
        bool is_valid = count >= args.min_count;
        if (is_valid && row >= args.first_checked && !fits_int64(whole, sum.high))
            check_fail(args.check, 0);
        return {(uint64_t)(is_valid ? whole : INT64_MIN), is_valid};
    }
    double finite = Squares ? near_variance(sum, squares, (double)count, (double)(count - args.ddof),
                                            args.variant == RUNNING_DEVIATION)
                            : near_rounded(sum);
    double value = running_value(args.variant, finite, count, args.min_count, wrapped(NUMBER_PLUS_INFINITY),
                                 wrapped(NUMBER_MINUS_INFINITY));
    return {scalar_real(is_unresolved(value) ? exact_value<Squares>(args, used, digits, count) : value).u,
            true};
}

template <bool Squares>
static __global__ void __launch_bounds__(STAGING_THREADS)
    apply(const IN_PLACE RunningArgs args, Segments segments) {
    __shared__ Walk<Squares> walk;
    const UsedDigits &used = walk.used;
    walk.used.find(args);
    const Lanes &lanes = args.part.lanes;
    Segment segment = segment_or_none(args, segments);
    int64_t many[Walk<Squares>::MOST];
    Digits digits = walk.digits(many);
    for (int u = 0; segment.length && u < used.count; u++) {
        int k = used.digit[u];
        digits[u] = (starts_lanes(&args.part) ? 0 : args.totals[k * lanes.inner + segment.lane]) +
                    (segment.first && args.changed[k] ? args.partial[k * segments.count + segment.entry] : 0);
    }
    auto write = [&](int64_t i, StagedItem output) {
        if (args.values)
            ((uint64_t *)args.values)[i] = output.bits;
        if (args.valid && gives_integers(&args))
            args.valid[i] = output.is_present;
    };
    walk.along(
        args, segments, segment, digits,
        [&](int first, int row) {
            walk.coming.put(row, output_of<Squares>(args, used, digits, segment.first + first + row));
        },
        [&](int first) { walk.coming.store(lanes, segment, first, write); });
}

static unsigned blocks_of(const Segments &segments) {
    return (unsigned)ceil_div(segments.count, STAGING_THREADS);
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
                     : sum_segments<false>)<<<blocks_of(segments), STAGING_THREADS, 0, launch.stream>>>(
            args, segments);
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
         : apply<false>)<<<blocks_of(segments), STAGING_THREADS, 0, launch.stream>>>(args, segments);
    return cudaGetLastError();
}

// An interpreter that takes several elements for each dispatch. A temporary holds a float as a double, and an
// integer as 64 bits. Each thread touches only its own part of shared memory, so none waits for another.
#include "kernels/cuda/chain.cuh"
#include "kernels/math.h"

constexpr int FORMULA_THREADS = 128, DEPTH = 8, PIECE = FORMULA_THREADS * DEPTH;

#define EACH_ELEMENT(j) _Pragma("unroll") for (int j = 0; j < DEPTH; j++)

// A block's elements. If rows are long it lies within one, and the blocks go down the rows first, so that
// those which read the same part of a broadcast map run together and find it in the cache.
struct Piece {
    int64_t first;  // the thread's first element; its others follow FORMULA_THREADS apart
    int count;      // of the thread's elements that exist
    bool is_in_row; // if so, `index` is the first one's position
    int64_t index[FORMULA_RANK];
};

struct Thread {
    const FormulaArgs &args;
    Piece piece;
    uint64_t *temporaries;

    __device__ uint64_t &item(int temporary, int j) const {
        return temporaries[(temporary * DEPTH + j) * FORMULA_THREADS];
    }

    __device__ void read_bits(const Argument &argument, uint64_t (&x)[DEPTH]) const {
        if (argument.temporary == NO_TEMPORARY)
            EACH_ELEMENT (j)
                x[j] = argument.constant.u;
        else
            EACH_ELEMENT (j)
                x[j] = item(argument.temporary, j);
    }

    __device__ void read_reals(const Argument &argument, double (&x)[DEPTH]) const {
        uint64_t bits[DEPTH];
        read_bits(argument, bits);
        if (type_is_float(argument.type))
            EACH_ELEMENT (j)
                x[j] = __longlong_as_double((long long)bits[j]);
        else if (argument.type == TYPE_U64)
            EACH_ELEMENT (j)
                x[j] = (double)bits[j];
        else
            EACH_ELEMENT (j)
                x[j] = (double)(int64_t)bits[j];
    }

    __device__ Scalar scalar(const Argument &argument, int j) const {
        Scalar x = argument.constant;
        if (argument.temporary == NO_TEMPORARY)
            return x;
        x.u = item(argument.temporary, j);
        x.kind = type_is_float(argument.type) ? SCALAR_REAL
                 : argument.type == TYPE_U64  ? SCALAR_UINT
                                              : SCALAR_INT;
        return x;
    }

    // Elements that do not exist get the first one's, so that reading them is safe.
    __device__ void find_offsets(const Instruction &instruction, int64_t (&offsets)[DEPTH]) const {
        if (piece.is_in_row) {
            int64_t base = 0, step = FORMULA_THREADS * instruction.stride[args.rank - 1];
#pragma unroll
            for (int a = 0; a < FORMULA_RANK; a++)
                base += a < args.rank ? piece.index[a] * instruction.stride[a] : 0;
            EACH_ELEMENT (j)
                offsets[j] = j < piece.count ? base + j * step : base;
            return;
        }
        EACH_ELEMENT (j) {
            uint32_t rest = (uint32_t)piece.first + (j < piece.count ? j * FORMULA_THREADS : 0);
            offsets[j] = 0;
#pragma unroll 1
            for (int a = args.rank - 1; a > 0; rest /= (uint32_t)args.extent[a--])
                offsets[j] += rest % (uint32_t)args.extent[a] * instruction.stride[a];
            offsets[j] += rest * instruction.stride[0];
        }
    }
};

template <class T>
static __device__ uint64_t bits_of(T x) {
    if constexpr (is_float<T>)
        return (uint64_t)__double_as_longlong((double)x);
    else
        return (uint64_t)x;
}

// The conversion would give a NaN other bits than the host's.
template <class T>
static __device__ T from_bits(uint64_t bits) {
    double x = __longlong_as_double((long long)bits);
    if constexpr (std::is_same<T, float>::value)
        return x != x ? __int_as_float(0x7FC00000) : (float)x;
    else
        return is_float<T> ? (T)x : (T)bits;
}

static __device__ void load(const Thread &thread, const Instruction &instruction, uint64_t (&out)[DEPTH]) {
    int64_t offsets[DEPTH];
    thread.find_offsets(instruction, offsets);
    if (instruction.kind == INSTRUCTION_INDEX) {
        EACH_ELEMENT (j)
            out[j] = (uint64_t)(instruction.rows + offsets[j]);
        return;
    }
    if (instruction.kind == INSTRUCTION_TAKE) {
        uint64_t rows[DEPTH], counts[DEPTH];
        thread.read_bits(instruction.in[0], rows);
        thread.read_bits(instruction.in[CHECKED], counts);
        EACH_ELEMENT (j)
            offsets[j] += instruction.row_stride *
                          row_to_take(&instruction, instruction_check(&thread.args, &instruction),
                                      (int64_t)rows[j], counts[j] && j < thread.piece.count);
    }
    switch (instruction.type) {
#define CASE(tag, T)                                                                                         \
    case tag:                                                                                                \
        EACH_ELEMENT (j)                                                                                     \
            out[j] = bits_of(((const T *)instruction.from)[offsets[j]]);                                     \
        break;
        EACH_TYPE(CASE)
#undef CASE
    default: break;
    }
}

static __device__ void store(const Piece &piece, const Instruction &instruction, const uint64_t (&x)[DEPTH]) {
    switch (instruction.type) {
#define CASE(tag, T)                                                                                         \
    case tag:                                                                                                \
        EACH_ELEMENT (j)                                                                                     \
            if (j < piece.count)                                                                             \
                ((T *)instruction.store)[piece.first + j * FORMULA_THREADS] = from_bits<T>(x[j]);            \
        break;
        EACH_TYPE(CASE)
#undef CASE
    default: break;
    }
}

#define LOOP(op, value)                                                                                      \
    case op:                                                                                                 \
        EACH_ELEMENT (j)                                                                                     \
            out[j] = bits_of(value);                                                                         \
        return true;
#define COMPARISONS(low, high)                                                                               \
    LOOP(MAP_LESS, a[j] < b[j])                                                                              \
    LOOP(MAP_LESS_EQUAL, a[j] <= b[j])                                                                       \
    LOOP(MAP_EQUAL, a[j] == b[j])                                                                            \
    LOOP(MAP_DIFFERENT, a[j]<b[j] || a[j]> b[j])                                                             \
    LOOP(MAP_WITHIN, a[j] >= (low) && a[j] <= (high))                                                        \
    LOOP(MAP_OUTSIDE, a[j]<(low) || a[j]>(high))
#define REAL_LOOP(op) LOOP(op, map_real(op, a[j], b[j]))

// These two give false for an operation that they leave to its definition.
static __device__ bool in_reals(const Thread &thread, const Instruction &instruction,
                                uint64_t (&out)[DEPTH]) {
    double a[DEPTH], b[DEPTH];
    bool selects = instruction.op == MAP_SELECT;
    thread.read_reals(instruction.in[selects], a);
    thread.read_reals(instruction.in[1 + selects], b);
    if (selects)
        thread.read_bits(instruction.in[0], out);
    switch (instruction.op) {
        REAL_LOOP(MAP_COPY)
        REAL_LOOP(MAP_NEGATE)
        REAL_LOOP(MAP_ABS)
        REAL_LOOP(MAP_FLOOR)
        REAL_LOOP(MAP_CEIL)
        REAL_LOOP(MAP_ROUND)
        REAL_LOOP(MAP_ADD)
        REAL_LOOP(MAP_SUBTRACT)
        REAL_LOOP(MAP_MULTIPLY)
        REAL_LOOP(MAP_DIVIDE)
        REAL_LOOP(MAP_MINIMUM)
        REAL_LOOP(MAP_MAXIMUM)
        REAL_LOOP(MAP_SQRT)
        LOOP(MAP_SELECT, out[j] ? a[j] : b[j])
        COMPARISONS(instruction.in[1].constant.f, instruction.in[2].constant.f)
    default: return false;
    }
}

// For operands that fit int64, and results that are known to.
static __device__ bool in_integers(const Thread &thread, const Instruction &instruction,
                                   uint64_t (&out)[DEPTH]) {
    int64_t a[DEPTH], b[DEPTH];
    bool selects = instruction.op == MAP_SELECT;
    thread.read_bits(instruction.in[selects], out);
    EACH_ELEMENT (j)
        a[j] = (int64_t)out[j];
    thread.read_bits(instruction.in[1 + selects], out);
    EACH_ELEMENT (j)
        b[j] = (int64_t)out[j];
    if (selects)
        thread.read_bits(instruction.in[0], out);
    switch (instruction.op) {
        LOOP(MAP_COPY, a[j])
        LOOP(MAP_NEGATE, -a[j])
        LOOP(MAP_ABS, a[j] < 0 ? -a[j] : a[j])
        LOOP(MAP_ADD, a[j] + b[j])
        LOOP(MAP_SUBTRACT, a[j] - b[j])
        LOOP(MAP_MULTIPLY, a[j] * b[j])
        LOOP(MAP_MINIMUM, min64(a[j], b[j]))
        LOOP(MAP_MAXIMUM, max64(a[j], b[j]))
        LOOP(MAP_SHIFT_LEFT, (uint64_t)a[j] << (b[j] & 63))
        LOOP(MAP_SHIFT_RIGHT, a[j] >> (b[j] & 63))
        LOOP(MAP_AND, a[j] & b[j])
        LOOP(MAP_OR, a[j] | b[j])
        LOOP(MAP_XOR, a[j] ^ b[j])
        LOOP(MAP_NEST, (int64_t)nested_id(a[j], b[j], instruction.in[2].constant.i))
        LOOP(MAP_SELECT, out[j] ? a[j] : b[j])
        COMPARISONS(instruction.in[1].constant.i, instruction.in[2].constant.i)
    default: return false;
    }
}

static __device__ __noinline__ uint64_t by_definition(const Instruction &instruction, Check check, Scalar a,
                                                      Scalar b, Scalar c, bool counts) {
    bool overflow = false;
    Scalar result = map_apply(instruction.op, instruction.type, a, b, c, &overflow);
    if (overflow && counts)
        check_fail(check, 0);
    return result.u;
}

// Out of line, so that the math functions are compiled once, and plain arithmetic keeps its registers.
static __device__ __noinline__ double math_function(MapOp op, double a, double b) {
    return math_apply(op, a, b);
}

static __device__ void map(const Thread &thread, const Instruction &instruction, uint64_t (&out)[DEPTH]) {
    const Argument *in = instruction.in;
    MapDomain domain = map_domain(instruction.op, instruction.type, in[0].type, in[1].type, in[2].type);
    if (domain == DOMAIN_REALS
            ? in_reals(thread, instruction, out)
            : domain == DOMAIN_INTEGERS && !instruction.check_code && in_integers(thread, instruction, out))
        return;
#pragma unroll 1
    for (int j = 0; j < thread.piece.count; j++)
        thread.item(instruction.temporary, j) =
            map_is_math(instruction.op)
                ? bits_of(math_function(instruction.op, scalar_to_real(thread.scalar(in[0], j)),
                                        scalar_to_real(thread.scalar(in[1], j))))
                : by_definition(instruction, instruction_check(&thread.args, &instruction),
                                thread.scalar(in[0], j), thread.scalar(in[1], j), thread.scalar(in[2], j),
                                thread.scalar(in[CHECKED], j).u);
    EACH_ELEMENT (j)
        out[j] = thread.item(instruction.temporary, j);
}

// `rows` is 0 where pieces run across rows. The tile then has under 2^32 elements.
static __global__ void __launch_bounds__(FORMULA_THREADS)
    interpret(const IN_PLACE FormulaArgs args, int64_t count, uint32_t rows) {
    extern __shared__ uint64_t temporaries[];
    Thread thread = {args, {}, temporaries + threadIdx.x};
    Piece &piece = thread.piece;
    uint32_t row = rows ? blockIdx.x % rows : 0;
    int64_t length = rows ? args.extent[args.rank - 1] : count,
            column = (int64_t)(rows ? blockIdx.x / rows : blockIdx.x) * PIECE + threadIdx.x;
    if (column >= length)
        return;
    piece.first = row * length + column;
    piece.count = (int)min64(DEPTH, ceil_div(length - column, FORMULA_THREADS));
    piece.is_in_row = rows;
#pragma unroll
    for (int a = FORMULA_RANK - 1; a >= 0; a--) {
        piece.index[a] = column;
        if (rows && a < args.rank - 1) {
            piece.index[a] = row % (uint32_t)args.extent[a];
            row /= (uint32_t)args.extent[a];
        }
    }
#pragma unroll 1
    for (int k = 0; k < args.n_instructions; k++) {
        const Instruction &instruction = args.instructions[k];
        uint64_t out[DEPTH];
        if (instruction.kind == INSTRUCTION_MAP)
            map(thread, instruction, out);
        else
            load(thread, instruction, out);
        EACH_ELEMENT (j)
            thread.item(instruction.temporary, j) = out[j];
        if (instruction.store)
            store(piece, instruction, out);
    }
}

cudaError_t launch_formula(Launch &launch, const FormulaArgs &args) {
    static_assert(sizeof args + 16 <= 4096 && MAX_TEMPORARIES * PIECE * 8 <= 48 * KIB);
    Chain chain;
    if (args.rank == 2 && chain_of_formula(&args, &chain) && chain_fills_gpu(launch, chain))
        return launch_chain(launch, chain);
    int64_t count = 1, length = args.extent[args.rank - 1];
    for (int a = 0; a < args.rank; a++)
        count *= args.extent[a];
    int64_t rows = length >= PIECE / 2 || args.rank == 1 || count > UINT32_MAX ? count / length : 0,
            blocks = rows ? rows * ceil_div(length, PIECE) : ceil_div(count, PIECE);
    if (blocks > INT32_MAX)
        return cudaErrorInvalidConfiguration;
    interpret<<<(unsigned)blocks, FORMULA_THREADS, args.n_temporaries * PIECE * sizeof(uint64_t),
                launch.stream>>>(args, count, (uint32_t)rows);
    return cudaGetLastError();
}

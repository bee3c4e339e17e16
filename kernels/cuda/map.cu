#include "kernels/cuda/elements.cuh"

// For the few operations that stand alone. Chains of them are formulas, and so is any math function.
static __global__ void by_definition(const IN_PLACE MapArgs args) {
    for (int64_t i = thread_index(); i < args.count; i += thread_count()) {
        bool overflow = false;
        scalar_store(args.type, args.out, i,
                     map_apply(args.op, args.type, operand_at(&args.in[0], i), operand_at(&args.in[1], i),
                               operand_at(&args.in[2], i), &overflow));
        if (overflow && (!args.valid || args.valid[i]))
            check_fail(args.check, 0);
    }
}

// Writes mask[i] = test(a[i], b[i]), a pack at a time. `b` may be NULL.
template <class T, class Test>
static __device__ void write_mask(int64_t count, const T *a, const T *b, T constant, uint8_t *mask,
                                  Test test) {
    constexpr int N = pack_length<T>;
#pragma unroll 4
    for (int64_t k = thread_index(); k < count / N; k += thread_count()) {
        Pack<T, N> x = ((const Pack<T, N> *)a)[k], y = b ? ((const Pack<T, N> *)b)[k] : x;
        Pack<uint8_t, N> out;
#pragma unroll
        for (int j = 0; j < N; j++)
            out.item[j] = test(x.item[j], b ? y.item[j] : constant);
        ((Pack<uint8_t, N> *)mask)[k] = out;
    }
    if (int64_t i = count / N * N + thread_index(); i < count)
        mask[i] = test(a[i], b ? b[i] : constant);
}

template <class T>
static __global__ void test_range(int64_t count, const T *__restrict__ x, T low, T high, bool outside,
                                  uint8_t *__restrict__ mask) {
    if (outside)
        write_mask<T>(count, x, nullptr, 0, mask, [=](T a, T) { return a < low || a > high; });
    else
        write_mask<T>(count, x, nullptr, 0, mask, [=](T a, T) { return a >= low && a <= high; });
}

static __global__ void mask_logic(int64_t count, MapOp op, const uint8_t *a, const uint8_t *b,
                                  uint8_t constant, uint8_t *mask) {
    write_mask(count, a, b, constant, mask, [=](uint8_t x, uint8_t y) {
        return op == MAP_AND ? x & y : op == MAP_OR ? x | y : x ^ y;
    });
}

// Works on bits, because converting a NaN to double and back would change it.
template <class Bits>
static __global__ void move(int64_t count, const uint8_t *mask, const Bits *b, Bits constant_b, const Bits *c,
                            Bits constant_c, Bits *out) {
    for (int64_t i = thread_index(); i < count; i += thread_count())
        out[i] = !mask || mask[i] ? (b ? b[i] : constant_b) : (c ? c[i] : constant_c);
}

template <class Bits>
static Bits constant_bits(const Operand &operand) {
    alignas(8) char stored[8];
    Bits bits;
    scalar_store(operand.type, stored, 0, operand.constant);
    memcpy(&bits, stored, sizeof bits);
    return bits;
}

cudaError_t launch_map(Launch &launch, const MapArgs &args) {
    const Operand *in = args.in;
    unsigned blocks = blocks_for(launch, args.count),
             pack_blocks = blocks_for(launch, args.count * type_size(in[0].type) / 16);
    if (args.op >= MAP_WITHIN && in[0].data)
        return with_type(in[0].type, [&](auto zero) {
            using T = decltype(zero);
            test_range<T><<<pack_blocks, THREADS, 0, launch.stream>>>(
                args.count, (const T *)in[0].data, from_scalar<T>(in[1].constant),
                from_scalar<T>(in[2].constant), args.op == MAP_OUTSIDE, (uint8_t *)args.out);
        });
    if (map_is_move(&args) && (args.op == MAP_COPY ? !in[0].data : in[0].data != nullptr))
        return with_size(type_size(args.type), [&](auto zero) {
            using Bits = decltype(zero);
            const Operand &b = in[args.op == MAP_SELECT], &c = in[args.op == MAP_SELECT ? 2 : 0];
            move<Bits><<<blocks, THREADS, 0, launch.stream>>>(
                args.count, (const uint8_t *)in[0].data, (const Bits *)b.data, constant_bits<Bits>(b),
                (const Bits *)c.data, constant_bits<Bits>(c), (Bits *)args.out);
        });
    if (map_is_mask_logic(&args) && in[0].data)
        mask_logic<<<pack_blocks, THREADS, 0, launch.stream>>>(
            args.count, args.op, (const uint8_t *)in[0].data, (const uint8_t *)in[1].data,
            (uint8_t)in[1].constant.u, (uint8_t *)args.out);
    else
        by_definition<<<blocks, THREADS, 0, launch.stream>>>(args);
    return cudaGetLastError();
}

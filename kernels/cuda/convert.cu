#include "kernels/cuda/elements.cuh"

template <class Bits>
static __device__ Bits load_stored(const ConvertArgs &args, int64_t i) {
    int64_t record = args.per_record == 1 ? i : i / args.per_record;
    const uint8_t *at = (const uint8_t *)args.records + args.conversion.offset_bytes +
                        record * args.record_bytes +
                        (i - record * args.per_record) * args.conversion.stride_bytes;
    if (!args.conversion.swapped && (uintptr_t)at % sizeof(Bits) == 0)
        return *(const Bits *)at;
    Bits bits = 0;
    for (unsigned k = 0; k < sizeof(Bits); k++)
        bits |= (Bits)((Bits)at[args.conversion.swapped ? sizeof(Bits) - 1 - k : k] << 8 * k);
    return bits;
}

template <class T>
static __global__ void convert(const IN_PLACE ConvertArgs args, T fill) {
    using Bits = std::make_unsigned_t<
        std::conditional_t<is_float<T>, std::conditional_t<sizeof(T) == 4, int32_t, int64_t>, T>>;
    const Conversion &conversion = args.conversion;
    for (int64_t i = thread_index(); i < args.count; i += thread_count()) {
        Bits bits =
            conversion.half
                ? (Bits)__float_as_uint(half_to_float(conversion.half, load_stored<uint16_t>(args, i)))
                : load_stored<Bits>(args, i);
        T x;
        memcpy(&x, &bits, sizeof x);
        bool valid = !is_masked_at(&args, i);
        for (int m = 0; m < conversion.n_markers; m++)
            valid &= x != from_scalar<T>(conversion.markers[m]);
        if (conversion.packed)
            ((double *)args.out)[i] =
                valid ? unpack(&conversion, conversion.as_unsigned ? (double)bits : (double)x) : NAN;
        else
            ((T *)args.out)[i] = valid || !is_float<T> ? x : fill;
        if (args.valid)
            args.valid[i] = valid;
    }
}

cudaError_t launch_convert(Launch &launch, const ConvertArgs &args) {
    return with_type(args.conversion.stored, [&](auto zero) {
        using T = decltype(zero);
        convert<T><<<blocks_for(launch, args.count), THREADS, 0, launch.stream>>>(
            args, from_scalar<T>(type_fill_value(tag_of<T>, false)));
    });
}

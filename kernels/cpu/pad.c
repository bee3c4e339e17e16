#ifdef T

static void TYPED(pad)(const PadArgs *args) {
    int64_t end = min64(args->first + args->from_length, args->length) * args->inner,
            first = min64(args->first * args->inner, end), count = args->length * args->inner;
    T fill = TYPED(from_scalar)(args->fill), constant = TYPED(from_scalar)(args->constant), *out = args->out;
    const T *from = args->from;
    for (int64_t outer = 0; outer < args->outer; outer++, out += count) {
        for (int64_t i = 0; i < first; i++)
            out[i] = fill;
        for (int64_t i = first; !from && i < end; i++)
            out[i] = constant;
        if (from)
            memcpy(out + first, from + outer * args->from_length * args->inner,
                   (size_t)(end - first) * sizeof(T));
        for (int64_t i = end; i < count; i++)
            out[i] = fill;
    }
}

#else

#include "kernels/cpu/cpu.h"

#define TEMPLATE "kernels/cpu/pad.c"
#include "kernels/cpu/each_type.h"

void CPU(pad)(const PadArgs *args) {
    static void (*const pad[])(const PadArgs *) = BY_TYPE(pad);
    pad[args->type](args);
}

#endif

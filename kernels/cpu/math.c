#include "kernels/math.h"

#include "kernels/cpu/cpu.h"

// Each function has a loop of its own, which is vectorised.
#define LOOP(op, value)                                                                                      \
    static void loop_##op(const double *restrict a, const double *restrict b, int64_t count,                 \
                          double *restrict out) {                                                            \
        (void)b;                                                                                             \
        for (int64_t i = 0; i < count; i++)                                                                  \
            out[i] = (value);                                                                                \
    }
EACH_MATH_FUNCTION(LOOP, a[i], b[i], modest_angle(a[i]))

static bool has_huge_angle(const double *a, int64_t count) {
    uint64_t found = 0;
    for (int64_t i = 0; i < count; i++)
        found |= real_to_bits(is_huge_angle(a[i]) ? 1 : 0);
    return found;
}

void CPU(math)(MapOp op, const double *a, const double *b, int64_t count, double *out) {
#define ENTRY(op, value) [op] = loop_##op,
    static void (*const loops[])(const double *, const double *, int64_t,
                                 double *) = {EACH_MATH_FUNCTION(ENTRY, , , )};
    double apart[BLOCK], *results = out == a || out == b ? apart : out;
    loops[op](a, b, count, results);
    if (math_takes_angle(op) && has_huge_angle(a, count))
        for (int64_t i = 0; i < count; i++)
            if (is_huge_angle(a[i]))
                results[i] = math_apply(op, a[i], 0);
    if (results != out)
        memcpy(out, results, (size_t)count * sizeof *out);
}

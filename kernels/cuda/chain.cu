#include "kernels/cuda/chain.cuh"

template <class T>
static __global__ void write_chain(const IN_PLACE Chain chain) {
    int64_t column = thread_index();
    if (column >= chain.columns)
        return;
    unsigned n_absent = 0;
    visit_chain<T>(chain, column, [&](int64_t row, double x) {
        n_absent += x != x;
        if (chain.tests)
            ((uint8_t *)chain.out)[row * chain.columns + column] = x >= chain.low && x <= chain.high;
        else
            ((double *)chain.out)[row * chain.columns + column] = x;
    });
    discount(chain, n_absent);
}

cudaError_t launch_chain(Launch &launch, const Chain &chain) {
    return with_type(chain.type, [&](auto zero) {
        write_chain<decltype(zero)>
            <<<(unsigned)ceil_div(chain.columns, THREADS), THREADS, 0, launch.stream>>>(chain);
    });
}

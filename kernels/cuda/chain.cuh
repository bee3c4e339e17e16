// Runs a chain (kernels/chain.h) down one column.
#pragma once

#include "kernels/cuda/elements.cuh"

constexpr int CHAIN_ROWS = 8; // that are in flight at once

// Each thread takes a column, so a chain with few does better as a plain formula.
inline bool chain_fills_gpu(const Launch &launch, const Chain &chain) {
    return chain.rows && chain.columns >= 256 * (int64_t)launch.multiprocessors;
}

template <MapOp Op, int N, class Operands>
__device__ void apply_op(const Link &link, double (&x)[N], Operands operand) {
    bool swaps = link.is_first && (Op == MAP_SUBTRACT || Op == MAP_DIVIDE);
#pragma unroll
    for (int j = 0; j < N; j++)
        x[j] = swaps ? map_real(Op, operand(j), x[j]) : map_real(Op, x[j], operand(j));
}

// operand(j) is the link's for x[j].
template <int N, class Operands>
__device__ void apply_link(const Link &link, double (&x)[N], Operands operand) {
    if (link.op == MAP_SUBTRACT)
        apply_op<MAP_SUBTRACT>(link, x, operand);
    else if (link.op == MAP_MULTIPLY)
        apply_op<MAP_MULTIPLY>(link, x, operand);
    else if (link.op == MAP_ADD)
        apply_op<MAP_ADD>(link, x, operand);
    else
        apply_op<MAP_DIVIDE>(link, x, operand);
}

__device__ inline void discount(const Chain &chain, unsigned n_absent) {
    if (n_absent && chain.n_present)
        atomic_add(chain.n_present, -(int64_t)n_absent);
}

// Calls visit(row, value) for each row of the column.
template <class T, class Visit>
__device__ void visit_chain(const Chain &chain, int64_t column, Visit visit) {
    double operands[MAX_LINKS];
#pragma unroll
    for (int k = 0; k < MAX_LINKS; k++)
        operands[k] = k < chain.n_links ? scalar_to_real(operand_at(&chain.links[k].operand, column)) : 0;
    const T *from = (const T *)chain.from + column;
    for (int64_t first = 0; first < chain.rows; first += CHAIN_ROWS) {
        int count = (int)min64(CHAIN_ROWS, chain.rows - first);
        T stored[CHAIN_ROWS];
        double x[CHAIN_ROWS];
#pragma unroll
        for (int j = 0; j < CHAIN_ROWS; j++, from += chain.row_stride)
            stored[j] = j < count ? *from : (T)0;
#pragma unroll
        for (int j = 0; j < CHAIN_ROWS; j++)
            x[j] = (double)stored[j];
#pragma unroll
        for (int k = 0; k < MAX_LINKS; k++)
            if (k < chain.n_links)
                apply_link(chain.links[k], x, [&](int) { return operands[k]; });
#pragma unroll
        for (int j = 0; j < CHAIN_ROWS; j++)
            if (j < count)
                visit(first + j, x[j]);
    }
}

// Writes the chain's result.
cudaError_t launch_chain(Launch &launch, const Chain &chain);

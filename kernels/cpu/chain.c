// Takes a few vectors through all the links of a chain while they are in registers.
#include <stdalign.h>

#include "kernels/cpu/reals.h"

enum { MOST_VECTORS = 8 };

#define EACH_VECTOR(statement) _Pragma("GCC unroll 8") for (int64_t v = 0; v < vectors; v++) statement

// An operand of TYPE_COUNT is a constant.
ALWAYS_INLINE void follow_link(const Link *link, ElemType type, int64_t column, int vectors, Reals *x) {
    Reals constant = scalar_to_real(link->operand.constant) - (Reals){0};
#define OPERAND (type == TYPE_COUNT ? constant : reals_at(type, link->operand.data, column + v * REALS))
    if (link->op == MAP_MULTIPLY) {
        EACH_VECTOR(x[v] *= OPERAND);
    } else if (link->op == MAP_SUBTRACT && !link->is_first) {
        EACH_VECTOR(x[v] -= OPERAND);
    } else if (link->op == MAP_SUBTRACT) {
        EACH_VECTOR(x[v] = OPERAND - x[v]);
    } else if (link->op == MAP_ADD) {
        EACH_VECTOR(x[v] += OPERAND);
    } else if (link->is_first) {
        EACH_VECTOR(x[v] = OPERAND / x[v]);
    } else {
        EACH_VECTOR(x[v] /= OPERAND);
    }
#undef OPERAND
}

// Adds the values to `total` as well, which shows whether any may be NaN.
ALWAYS_INLINE void write_vectors(const Chain *chain, int64_t row, int64_t column, int vectors, double *out,
                                 Reals *total) {
    Reals x[MOST_VECTORS];
    int64_t at = row * chain->row_stride + column;
    if (chain->type == TYPE_U16) {
        EACH_VECTOR(x[v] = reals_at(TYPE_U16, chain->from, at + v * REALS));
    } else if (chain->type == TYPE_F32) {
        EACH_VECTOR(x[v] = reals_at(TYPE_F32, chain->from, at + v * REALS));
    } else if (chain->type == TYPE_I32) {
        EACH_VECTOR(x[v] = reals_at(TYPE_I32, chain->from, at + v * REALS));
    } else {
        EACH_VECTOR(x[v] = reals_at(TYPE_F64, chain->from, at + v * REALS));
    }
    for (const Link *link = chain->links; link < chain->links + chain->n_links; link++) {
        if (!link->operand.data)
            follow_link(link, TYPE_COUNT, column, vectors, x);
        else if (link->operand.type == TYPE_F32)
            follow_link(link, TYPE_F32, column, vectors, x);
        else
            follow_link(link, TYPE_F64, column, vectors, x);
    }
    EACH_VECTOR(memcpy(out + v * REALS, &x[v], sizeof(Reals)));
    *total += vectors == 1 ? x[0] : ((x[0] + x[1]) + (x[2] + x[3])) + ((x[4] + x[5]) + (x[6] + x[7]));
}

static double value_at(const Chain *chain, int64_t row, int64_t column) {
    double x = scalar_to_real(scalar_load(chain->type, chain->from, row * chain->row_stride + column));
    for (const Link *link = chain->links; link < chain->links + chain->n_links; link++) {
        double operand = scalar_to_real(operand_at(&link->operand, column));
        x = link->is_first ? map_real(link->op, operand, x) : map_real(link->op, x, operand);
    }
    return x;
}

// Gives how many are NaN, if the chain counts them.
static int64_t write_part_of_row(const Chain *chain, int64_t row, int64_t column, int64_t count,
                                 double *restrict out) {
    const int64_t step = (int64_t)MOST_VECTORS * REALS, by_vectors = chain->suits_cpu ? count : 0;
    Reals totals = {0};
    double total = 0;
    int64_t i = 0;
    for (; i + step <= by_vectors; i += step)
        write_vectors(chain, row, column + i, MOST_VECTORS, out + i, &totals);
    for (; i + REALS <= by_vectors; i += REALS)
        write_vectors(chain, row, column + i, 1, out + i, &totals);
    for (; i < count; i++)
        total += out[i] = value_at(chain, row, column + i);
    for (int k = 0; k < REALS; k++)
        total += totals[k];
    int64_t absent = 0;
    for (int64_t k = 0; chain->n_present && total != total && k < i; k++)
        absent += out[k] != out[k];
    return absent;
}

void CPU(chain_values)(const Chain *chain, int64_t first, int64_t count, double *out) {
    int64_t row = first / chain->columns, column = first % chain->columns, absent = 0;
    for (int64_t done = 0, length; done < count; done += length, row++, column = 0) {
        length = min64(count - done, chain->columns - column);
        absent += write_part_of_row(chain, row, column, length, out + done);
    }
    if (absent)
        add_to_count(chain->n_present, -absent, true);
}

void CPU(chain_write)(const Chain *chain) {
    alignas(64) double block[2 * BLOCK];
    int64_t count = chain->rows * chain->columns;
    MapArgs test = {MAP_WITHIN,
                    0,
                    {{TYPE_F64, block},
                     {TYPE_F64, NULL, scalar_real(chain->low)},
                     {TYPE_F64, NULL, scalar_real(chain->high)}},
                    TYPE_U8};
    if (count && !chain->tests)
        CPU(chain_values)(chain, 0, count, chain->out);
    for (int64_t first = 0; chain->tests && first < count; first += test.count) {
        test.count = min64(COUNT_OF(block), count - first);
        test.out = (uint8_t *)chain->out + first;
        CPU(chain_values)(chain, first, test.count, block);
        CPU(map)(&test);
    }
}

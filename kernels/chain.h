// The commonest formula: frames that go through a few basic operations, each with a constant or with a map
// that is the same for every frame. Its values stay in registers from link to link, and a sum can compute
// them as it goes, so that they are never written. A GPU thread also keeps its pixel's operands there for all
// of a tile's frames.
#pragma once

#include "kernels/formula.h"

BEGIN_C

enum { MAX_LINKS = 4 };

typedef struct {
    MapOp op;
    bool is_first;   // the operand stands to the left of the operator
    Operand operand; // one for each column, unless it is a constant
} Link;

// The result has `rows` x `columns` elements: float64, or with `tests` a mask of those from `low` to `high`.
typedef struct {
    int64_t rows, columns; // no rows where there is no chain
    ElemType type;
    const void *from;
    int64_t row_stride;
    int n_links;
    Link links[MAX_LINKS];
    bool suits_cpu; // which then computes it faster than as any other formula
    bool tests;
    double low, high;
    void *out;
    int64_t *n_present; // or NULL: a count of all its elements, from which those that are NaN must be taken
} Chain;

// Gives false unless the formula is such a chain.
bool chain_of_formula(const FormulaArgs *formula, Chain *chain);

END_C

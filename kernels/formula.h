// A chain of element-wise operations in one pass. Operands are read in their stored type, a broadcast is
// never written out, and what no later kernel needs stays in *temporaries*: L1 blocks, or a GPU's shared
// memory.
#pragma once

#include "kernels/map.h"

enum {
    FORMULA_RANK = 6,
    MAX_INSTRUCTIONS = 18, // a GPU kernel's arguments are limited to 4 KiB
    MAX_TEMPORARIES = 6,
    NO_TEMPORARY = -1,
};

typedef enum {
    INSTRUCTION_LOAD,  // from[offset], where the offset is the element's position times `stride`
    INSTRUCTION_TAKE,  // from[in[0] * row_stride + offset]. It fails its check unless in[0] is below `rows`.
    INSTRUCTION_INDEX, // `rows` + offset, as int64
    INSTRUCTION_MAP,   // as MapArgs
} InstructionKind;

// A temporary, or a constant.
typedef struct {
    ElemType type;
    int temporary;
    Scalar constant;
} Argument;

// in[CHECKED] is a mask of the elements that count. The others fail no check, and take row 0.
enum { CHECKED = 3 };

typedef struct {
    InstructionKind kind;
    MapOp op;
    ElemType type;
    int temporary; // gets the result; it may be an argument's too
    Argument in[CHECKED + 1];
    const void *from;
    int64_t stride[FORMULA_RANK], rows, row_stride;
    int32_t check_code; // 0 for none
    void *store;        // a dense array that gets the result as well, or NULL
} Instruction;

// No array needs more than its element's alignment.
typedef struct {
    int rank; // from 1
    int64_t extent[FORMULA_RANK];
    int n_instructions, n_temporaries;
    ErrorFlag *error;
    Instruction instructions[MAX_INSTRUCTIONS];
} FormulaArgs;

RULE Check instruction_check(const FormulaArgs *args, const Instruction *instruction) {
    Check check = {instruction->check_code ? args->error : NULL, instruction->check_code};
    return check;
}

// The row that a take reads for `position`, which is signed or not.
RULE int64_t row_to_take(const Instruction *take, Check check, int64_t position, bool counts) {
    bool is_inside = (uint64_t)position < (uint64_t)take->rows;
    if (counts && !is_inside)
        check_fail(check, position);
    return is_inside ? position : 0;
}

// Joins neighbouring element-wise steps into formulas (kernels/formula.h).
#pragma once

#include "pipeline/plan/program.h"

// What a STEP_FORMULA runs. The arguments lack their addresses, extents and strides, which depend on the
// tile.
struct Formula {
    FormulaArgs args;
    bool feeds_aggregate; // its one result goes only to the next task, which can take it as a chain
    struct {
        const Step *gather;     // that says where a load or a take reads; or NULL, and then
        const Register *dense;  // the register that a load reads
        const Register *stored; // or NULL
    } of[MAX_INSTRUCTIONS];
};

// Replaces each STEP_TAKE, and each STEP_MAP that has no faster kernel of its own. A formula reads through a
// gather instead of after it, so the program should be pruned again.
void program_fuse(Program *program);

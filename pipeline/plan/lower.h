// Turns expressions into steps. The rules for missing values and three-valued logic are here, as operations
// on masks.
#pragma once

#include "pipeline/plan/emit.h"

// An element is present where `valid` is set and `data` is not NaN.
typedef struct {
    Register *data, *valid;
    Register *truth; // present and not zero; NULL until it is needed
} Lowered;

typedef struct Lowerer Lowerer;
struct Lowerer {
    Emitter emitter;
    const Scope *scope;
    // Adds the task that computes a stream at a pace, unless it is there, and gives its N_OUTPUTS registers.
    Status (*lower_stream)(Lowerer *lowerer, Stage *stage, const Pace *pace, Register *const **outputs);
};

// Lowers a node of the current frame's shape, or a single value.
MUST_USE Status lower_whole(Lowerer *lowerer, const Node *node, Lowered **lowered);

// These two give masks.
Register *lowered_present(Emitter *emitter, const Lowered *x);
Register *lowered_truth(Emitter *emitter, Lowered *x);

// Adds steps to a program. Asking twice for the same thing gives the same register, and what is
// constant is worked out on the spot.
#pragma once

#include "pipeline/plan/program.h"

typedef struct {
    Program *program;
    Table known, views;
    const Frame *frame; // of the steps being added
    int task;
    int cell_axis; // the first cut axis that runs within an array-typed element
} Emitter;

// Keys for `known`: a few words that say what is asked for.
enum { KEY_CONSTANT, KEY_MAP, KEY_CONVERT, KEY_GATHER, KEY_TAKE, KEY_PAD, KEY_COUNT, KEY_NODE, KEY_TASK };
typedef struct {
    uintptr_t word[8];
} Key;
#define KEY(...) ((Key){{__VA_ARGS__}})
void *emit_recall(const Emitter *emitter, Key key);
void *emit_remember(Emitter *emitter, Key key, void *value);

Step *emit_step(Emitter *emitter, StepKind kind, int n_in);
Register *emit_output(Emitter *emitter, Step *step, int k, ElemType type);
// The one copy of a view, so that views compare by address.
const View *emit_view(Emitter *emitter, const View *view);

// Returns the code for a check.
int emit_complaint(Emitter *emitter, Complaint complaint);

Register *emit_constant(Emitter *emitter, ElemType type, Scalar value);
Register *emit_truth(Emitter *emitter, bool truth); // a constant mask
// An array, even for a constant.
Register *emit_dense(Emitter *emitter, Register *reg);

// Unused operands are NULL. This one is for operations that cannot overflow.
Register *emit_map(Emitter *emitter, MapOp op, ElemType type, Register *a, Register *b, Register *c);
// An overflow where `valid` is set stops the run, whether or not the result is ever used.
Register *emit_checked(Emitter *emitter, MapOp op, ElemType type, Register *const in[3], Register *valid,
                       Site site);
Register *emit_compare(Emitter *emitter, MapOp op, Register *a, Register *b);
Register *emit_nonzero(Emitter *emitter, Register *a);
Register *emit_not_nan(Emitter *emitter, Register *a);
Register *emit_and(Emitter *emitter, Register *a, Register *b);
Register *emit_or(Emitter *emitter, Register *a, Register *b);
Register *emit_not(Emitter *emitter, Register *a);

// Whether `mask` is sure to be 0 wherever `data` is NaN.
bool mask_excludes_nan(const Register *mask, const Register *data);

// The elements and the mask of an input or a result, as `view` sees them from the current frame.
void emit_input(Emitter *emitter, const Node *node, const View *view, Register **data, Register **valid);
void emit_result(Emitter *emitter, const Result *result, const View *view, Register **data, Register **valid);

// A register of another frame, as `view` sees it from the current one.
Register *emit_viewed(Emitter *emitter, Register *reg, const View *view);
// Turns a column of the frame `part` into one of the current frame, where it starts at `first` along `axis`.
// The rest is missing.
void emit_padded(Emitter *emitter, const Frame *part, int axis, int64_t first, Register **data,
                 Register **valid);
// The positions that `view` sees of a 1-D array.
Register *emit_index(Emitter *emitter, const View *view);
// A mask of where `at` is not -1.
Register *emit_is_row(Emitter *emitter, Register *at);
// The rows `at` of a NODE_TAKE's table. `view` sees its first row. *valid comes as the mask of `at`.
void emit_take(Emitter *emitter, const Node *node, const View *view, Register *at, Register **data,
               Register **valid);

static inline bool is_always(const Register *mask, bool truth) {
    return mask->is_constant && mask->constant.u == truth;
}

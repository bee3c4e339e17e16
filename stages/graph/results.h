// Declaring a stage's results, and the memory of those that are held.
#pragma once

#include "base/budget.h"
#include "base/stream.h"
#include "stages/stage.h"

// A held result that no aggregate fills.
Result *stage_add_result(Stage *stage, const char *name, ElemType type, const Shape *shape);
// A result of the stage's shape, whose `node` the caller sets.
Result *stage_add_streamed_result(Scope *scope, Stage *stage, const char *name, ElemType type);
// The `values` of a scan or a window: a stream of the stage's shape, which its name stands for. `where` must
// be bound.
Result *stage_add_scanned_result(Scope *scope, Stage *stage, ElemType type, const char *units);
MUST_USE Status stage_check_scan_axes(const Stage *stage);
// A 1-D result, as long as what a Compaction appends to it.
Result *stage_add_compacted_result(Scope *scope, Stage *stage, const char *name, ElemType type);
// NULL if the stage has none of that name.
Result *stage_result(Stage *stage, const char *name);

// Says that `count` axes of a result, from `first` on, run along those of `node` from `node_first` on.
void result_follows(Scope *scope, Result *result, int first, int count, Node *node, int node_first);
// Makes the result a stream that its stage computes from its first operand.
void result_stream(Scope *scope, Result *result);
// The node that stands for a held or streamed result.
Node *result_node(Scope *scope, Result *result);

// Fills in the sizes that are decided by now, in the stage's shapes; and the data of what it borrows.
void stage_resolve_shapes(const Scope *scope, Stage *stage);

// Whether its elements go to the file while the stage runs.
static inline bool result_has_sink(const Result *result) {
    return (result->storage == RESULT_STREAMED || result->storage == RESULT_COMPACTED) &&
           !result->is_unwritten;
}

static inline Scalar result_fill_value(const Result *result) {
    return type_fill_value(result->type, result->fills_high);
}

// Of a held result, with its mask.
int64_t result_bytes(const Result *result);
MUST_USE Status result_allocate(Result *result, Budget *budget);
void result_set_missing(Result *result, int64_t index);
// Sets n_missing and n_like_fill of a held result.
void result_count_missing(Result *result);
// For a held result whose every element one tile fills: writes it, or combines it with one that it reads.
// What nobody has filled yet must be 0 in the elements and 1 in the mask, so that two combine bit by bit.
MUST_USE Status result_serialize_filled(const Result *result, Stream *stream);

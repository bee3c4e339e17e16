// One key of `by`. A helper stage finds its distinct values, or the edges of its bins. Its ids are then a
// stream that numbers each element among those, at the key's own shape.
#pragma once

#include "stages/graph/graph.h"

typedef struct {
    Node *ids;      // int32, NO_GROUP where the key is missing or outside the bins; of the stage's shape
    Result *scale;  // the distinct values, or the edges
    int64_t extent; // of the groups; it may be undecided
    bool is_period;
} GroupKey;

// `given` is an expression, or a checked map of key_options.
MUST_USE Status key_bind(Graph *graph, Stage *stage, const Value *given, GroupKey *key);
// Its `name`; or else a bare name, a member or the outermost function; or "group". `given` need not be
// checked.
const char *key_axis_name(Arena *arena, const Value *given);

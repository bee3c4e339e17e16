// A job's inputs and stages, bound to one another by name.
#pragma once

#include "base/table.h"
#include "stages/stage.h"

// A size that the data decides, such as a skyline's, stands in shapes as the extent -1 - its number.
typedef struct {
    int64_t value;     // negative until it is decided
    int64_t joined[2]; // or, if not 0: the two such sizes that broadcast to this one
} OpenSize;

struct Graph {
    Arena *arena;
    int64_t hold_limit_bytes; // the largest operand that is kept in memory only to save reading
    Table names;
    VECTOR(Stage *) stages; // helpers too
    VECTOR(OpenSize) sizes;
    const char *inexact_function; // one that is used and whose last bits may differ between devices
    int walk;
};

// Add the inputs first, then the stages in order. `options` is a stage's checked map.
MUST_USE Status graph_add_input(Graph *graph, const InputInfo *input, const Value *name);
MUST_USE Status graph_add_stage(Graph *graph, const char *name, const Value *options);
// Frees the results.
void graph_close(Graph *graph);

// `member` may be NULL.
MUST_USE Status graph_look_up(Graph *graph, const char *name, const char *member, Site site, Node **node);

// Adds an unnamed stage over the whole of *node, and replaces *node by its main result.
MUST_USE Status graph_add_helper(Graph *graph, const StageType *type, Node **node);

extern const StageType stage_hold;
// Replaces *node by a NODE_RESULT with the same elements.
MUST_USE Status graph_hold(Graph *graph, Node **node);
bool graph_can_hold(const Graph *graph, const Node *node);
// Holds the small inputs below `node` that are no larger than it, for all their users.
MUST_USE Status graph_hold_small_inputs(Graph *graph, Node *node);

// Returns a number that no Node.visit has yet.
static inline int graph_begin_walk(Graph *graph) {
    return ++graph->walk;
}

// Both return the extent that stands for the new size.
int64_t graph_new_size(Graph *graph);
int64_t graph_join_sizes(Graph *graph, int64_t a, int64_t b);
void graph_decide_size(Graph *graph, int64_t extent, int64_t value);
// With the sizes that are decided by now filled in.
Shape graph_shape(const Graph *graph, const Shape *shape);
// Does that to a stage's shape and its results'.
void graph_settle_shapes(const Graph *graph, Stage *stage);

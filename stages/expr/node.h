// Expressions with their types and shapes: a graph over inputs and earlier results.
//
// The operands of a node have its shape. Broadcasting and subscripts are NODE_VIEWs, which the
// planner pushes down to the arrays at the leaves.
#pragma once

#include "base/input_info.h"
#include "kernels/map.h"
#include "stages/expr/syntax.h"

typedef struct Graph Graph;
typedef struct Result Result;
typedef struct Stage Stage;

typedef enum {
    NODE_LITERAL,
    NODE_INPUT,
    NODE_RESULT, // held in memory
    NODE_SCAN,   // the running values of `stage`, which are computed wherever they are needed
    NODE_VIEW,
    NODE_MAP, // arithmetic and comparisons: missing where an operand is
    NODE_AND,
    NODE_OR,
    NODE_NOT,
    NODE_IS_MISSING,
    NODE_CHOOSE, // where(c, a, b)
    NODE_FILTER, // in[0], missing wherever in[1] is not true
} NodeKind;

// Where the axes of a result that was reduced over `axis` came from.
typedef struct {
    int source_rank; // 0 if it is no such result
    int axis_first, axis_count;
} Reduction;

typedef struct Node Node;
struct Node {
    NodeKind kind;
    ElemType type;
    const Shape *shape;
    Node *in[3];
    union {
        Scalar literal;
        const InputInfo *input;
        Result *result;
        Stage *stage;
        const View *view; // a fixed index may be negative; see node_resolve_view
        MapOp op;
    };
    Site site;
    const char *units;
    Reduction reduction;
    int depth;
    bool is_constant; // made of literals alone
    bool may_read;    // if false, no NODE_INPUT is below it
    bool has_scan;
    int visit; // scratch for walks: see graph_begin_walk
};

Node *node_new(Graph *graph, NodeKind kind, ElemType type, const Shape *shape, Site site);
Node *node_literal(Graph *graph, Scalar number, Site site);
// Sets in[k], and what follows from it.
void node_attach(Node *node, int k, Node *operand);

// Applies a function or an operator, as named in a Syntax.
MUST_USE Status node_call(Graph *graph, const char *word, int n_operands, Node *const *operands, Site site,
                          Node **result);
// Refuses an unknown function, or a wrong number of arguments.
MUST_USE Status function_check(const char *word, int n_operands, Site site);
// `condition`, of the same shape, may be NULL.
Node *node_filter(Graph *graph, Node *node, Node *condition);

// These fail with STATUS_INPUT where the shapes do not fit.
MUST_USE Status node_subscript(Graph *graph, Node *node, const Index *indices, int n_indices, Site site,
                               Node **result);
MUST_USE Status node_broadcast_to(Graph *graph, Node **node, const Shape *shape, Site site);
// Also gives the `reduction` of the common shape.
MUST_USE Status node_broadcast_together(Graph *graph, Node **nodes, int count, Site site,
                                        Reduction *reduction);

// A NODE_VIEW's view as the sizes now stand: axes of one element become fixed, and indices count from 0.
MUST_USE Status node_resolve_view(const Graph *graph, const Node *node, View *view);

// Parses an expression and binds its names.
MUST_USE Status node_from_text(Graph *graph, const char *owner, const Value *text, Node **node);

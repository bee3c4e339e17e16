// Expressions with their types and shapes: a graph over inputs and the results of stages.
//
// The operands of a node have its shape, except those of a view and a stream, and the table of a take.
// Broadcasting and subscripts are NODE_VIEWs, which the planner pushes down to the arrays at the leaves.
#pragma once

#include "base/input_info.h"
#include "base/picks.h"
#include "kernels/dates.h"
#include "kernels/map.h"
#include "stages/expr/scope.h"

typedef struct Result Result;

typedef enum {
    NODE_LITERAL,
    NODE_INPUT,
    NODE_PICKED, // some rows of an input
    NODE_RESULT, // `result`, held in memory
    NODE_STREAM, // `result`, computed from in[0] tile by tile wherever it is needed
    NODE_INDEX,  // 0, 1, 2, ...
    NODE_SIZE,   // the number of elements in `sizes`, once the data has decided it
    NODE_VIEW,
    NODE_TAKE,  // from in[1], a NODE_RESULT, in the rows in[0]
    NODE_SHIFT, // in[0], moved along an axis
    NODE_MAP,   // arithmetic and comparisons: missing where an operand is
    NODE_DATE,  // a part of the date of a time
    NODE_AND,
    NODE_OR,
    NODE_NOT,
    NODE_IS_MISSING,
    NODE_CHOOSE, // where(c, a, b)
    NODE_FILTER, // in[0], missing wherever in[1] is not true
} NodeKind;

typedef struct Node Node;

// Which axes of an array of `source_rank` a node runs along: all but those that are `dropped`, by a reduction
// or because it comes from coordinates.
typedef struct {
    int source_rank; // 0 if it remembers no axes
    uint32_t dropped;
    Node *home; // that array, if it comes from coordinates
} Reduction;

// An axis of an expression.
typedef struct {
    Node *node;
    int axis;
} NodeAxis;

// How a NODE_TAKE sees its table.
typedef struct {
    View table;        // the first row, from the node's axes
    int first, count;  // the table's axes that the rows number, in C order
    NodeAxis *lineage; // what each of the node's axes runs along
} Take;

// What a NODE_PICKED reads: the input, but along one axis of its source only where `picking` leads.
typedef struct {
    const InputInfo *input;
    int axis;
    Picking picking;
    NodeAxis among; // of row numbers: the axis that they number, if its coordinate goes with them
} Picked;

// How an expression may be cut into tiles. A stream's tile must be computed once and in order, so whatever
// uses it can be cut only on the leading axes that the two share.
typedef struct {
    bool has_stream;
    int cut_rank;   // those axes
    int64_t widest; // the most elements in any array that its streams are computed from
} Flow;

struct Node {
    NodeKind kind;
    ElemType type;
    const Shape *shape;
    Node *in[3];
    union {
        Scalar literal;
        const InputInfo *input;
        const Picked *picked;
        Result *result;
        const View *view; // a start may be negative; see node_resolve_view
        const Take *take;
        const Shape *sizes;
        const DateRule *date;
        struct {
            int axis;
            int64_t places; // toward higher positions
        } shift;
        MapOp op;
    };
    uint32_t sliced; // of a NODE_VIEW: the axes of in[0] that it takes a range of, other than all
    Site site;
    const char *units;
    Reduction reduction;
    const NodeAxis *lineage; // or NULL: for each axis, one that it runs along besides those of its operands
    const char **axis_names; // see axis_name
    Flow flow;
    int depth;
    bool is_constant; // made of literals alone
    bool may_read;    // if false, no NODE_INPUT or NODE_PICKED is below it
    bool is_prepared; // see stages/graph/operands.h
    int visit;        // scratch for walks: see scope_begin_walk
};

Node *node_new(Scope *scope, NodeKind kind, ElemType type, const Shape *shape, Site site);
Node *node_literal(Scope *scope, Scalar number, Site site);
// Gives the same node each time, so that what is decided for an input holds for all its users.
Node *node_input(Scope *scope, const InputInfo *input, Site site);
Node *node_picked(Scope *scope, const Picked *picked, const Shape *shape, Site site);
Node *node_size(Scope *scope, const Shape *sizes, Site site);
Node *node_take(Scope *scope, Node *rows, Node *table, const Take *take, Site site);
// Sets in[k], and what follows from it.
void node_attach(Node *node, int k, Node *operand);
// Works out what follows from the operands again, after one has been replaced.
void node_refresh(Node *node);
// `condition`, of the same shape, may be NULL.
Node *node_filter(Scope *scope, Node *node, Node *condition);
// Whether the node is a view that leaves out part of in[0].
bool node_is_subscript(const Node *node);
// Whether the node uses each element of in[0] more than once.
bool node_repeats(const Node *node);
// A bit for each axis along which the node may vary.
uint32_t node_varying_axes(const Node *node);
// The flow of something that uses both.
Flow flow_join(Flow a, Flow b);

// Applies a function or an operator, as named in a Syntax.
MUST_USE Status node_call(Scope *scope, const char *word, int n_operands, Node *const *operands, Site site,
                          Node **result);
// Refuses an unknown function, or a wrong number of arguments.
MUST_USE Status function_check(const char *word, int n_operands, Site site);
// Whether argument k of a call is an AXIS, whose name is no input's or stage's.
bool call_takes_axis(const Syntax *call, int k);
// A part of the dates of `time`. Fails with STATUS_INPUT, and a message that names `user`, if that is no
// time.
MUST_USE Status node_date(Scope *scope, Node *time, DatePart part, const char *user, Site site, Node **node);
// Parses an expression and binds its names.
MUST_USE Status node_from_text(Scope *scope, const char *owner, const Value *text, Node **node);

// These fail with STATUS_INPUT where the shapes do not fit.
MUST_USE Status node_subscript(Scope *scope, Node *node, const SliceItem *indices, int n_indices, Site site,
                               Node **result);
// Takes of a 1-D node the range that a subscript takes of an axis of its own operand.
MUST_USE Status node_slice_like(Scope *scope, Node *node, NodeAxis taken, Site site, Node **result);
MUST_USE Status node_view(Scope *scope, Node *node, const Shape *shape, const View *view, Site site,
                          Node **result);

// A stage's lanes, as a bit for each of their axes. An operand of just their shape lines up with them: always
// if that `is_preferred`, and otherwise if it would not broadcast.
typedef struct {
    uint32_t axes;
    bool is_preferred;
} LaneRule;

// Broadcasts to the shape of `like`, by the first of the rules in broadcast.c that applies.
MUST_USE Status node_line_up(Scope *scope, Node **node, Node *like, LaneRule lanes, Site site);
// The same for a node that is known to run along these axes of `like`.
MUST_USE Status node_broadcast_along(Scope *scope, Node **node, Node *like, uint32_t axes, Site site);
// By the axes that it kept, or else as in NumPy.
MUST_USE Status node_broadcast_to(Scope *scope, Node **node, const Shape *shape, Site site);
// Also gives the `reduction` of the common shape.
MUST_USE Status node_broadcast_together(Scope *scope, Node **nodes, int count, Site site,
                                        Reduction *reduction);

// Says which subscript would line the shorter shape up with earlier axes of the longer, if one would.
Phrase subscript_hint(const Shape *a, const Shape *b);
// A NODE_VIEW's view as the sizes now stand: axes of one element become fixed, and indices count from 0.
MUST_USE Status node_resolve_view(const Scope *scope, const Node *node, View *view);

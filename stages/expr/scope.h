// What the expressions of one job share: their memory, their names, and the sizes that the data will decide.
#pragma once

#include "base/notes.h"
#include "base/shape.h"
#include "base/table.h"
#include "stages/expr/syntax.h"

// A size that the data decides, such as a skyline's, stands in shapes as the extent -1 - its number.
typedef struct {
    int64_t value;     // negative until it is decided
    int64_t joined[2]; // or, if not 0: the two such sizes that broadcast to this one
    SliceItem range;   // or, if it has a step: it is the number of positions that this takes of joined[0]
    int64_t most;      // that it can be, if it may grow with the data; otherwise 0
} OpenSize;

typedef struct Scope Scope;
struct Scope {
    Arena *arena;
    // Gives what `name`, or `name.member`, stands for. `member` may be NULL.
    Status (*look_up)(Scope *scope, const char *name, const char *member, Site site, struct Node **node);
    // The same for ungroup(name) and ungroup(name.member).
    Status (*ungroup)(Scope *scope, const char *name, const char *member, Site site, struct Node **node);
    // The one axis of `among` that is the very axis `axis` of `node`, or -1.
    int (*find_axis)(Scope *scope, struct Node *node, int axis, struct Node *among);
    // Works out the name of each axis of a node, NULL where it has none.
    void (*name_axes)(Scope *scope, struct Node *node, const char **names);
    // Gives what source(of) stands for.
    Status (*source)(Scope *scope, struct Node *of, Site site, struct Node **node);
    // Gives a note if two axes of one name meet, whose coordinates show them to be different grids.
    void (*compare_axes)(Scope *scope, struct Node *node, int axis, struct Node *other, int other_axis,
                         Site site);
    Notes *notes;
    Table inputs;    // their nodes, by InputInfo
    Table calendars; // by the address of the `units` that go with them
    VECTOR(OpenSize) sizes;
    int walk;
};

// Returns a number that no Node.visit has yet.
static inline int scope_begin_walk(Scope *scope) {
    return ++scope->walk;
}

// These return the extent that stands for the new size.
int64_t scope_new_size(Scope *scope);
int64_t scope_new_size_within(Scope *scope, int64_t extent);
int64_t scope_join_sizes(Scope *scope, int64_t a, int64_t b);
// The number of positions that a range takes of an extent, or of blocks in it. The extent may be undecided;
// so then is the result.
int64_t scope_count_range(Scope *scope, int64_t extent, SliceItem range);
int64_t scope_count_blocks(Scope *scope, int64_t extent, int64_t block);
void scope_decide_size(Scope *scope, int64_t extent, int64_t value);
// Returns `shape` with the sizes that are decided by now filled in.
Shape scope_shape(const Scope *scope, const Shape *shape);
// The same with the most that they can be, where that is known.
Shape scope_largest_shape(const Scope *scope, const Shape *shape);

// `units` follow an input through expressions and stages as the same text, by address, and so lead to its
// calendar. NULL if it has none.
const char *scope_calendar(const Scope *scope, const char *units);

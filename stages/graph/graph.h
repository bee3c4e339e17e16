// A job's inputs and stages, bound to one another by name.
#pragma once

#include "base/input_opener.h"
#include "base/notes.h"
#include "base/table.h"
#include "stages/graph/results.h"

struct Graph {
    Scope scope; // first, so that one converts to the other
    Arena *arena;
    int64_t memory_bytes;  // that it is planned for
    int64_t hoisted_bytes; // of the formulas that are kept in memory only to save computing them
    Notes *notes;
    InputOpener *opener;
    Table names, tables;
    Table conditions;       // of takes: the numbers of the rows that each keeps (picks.h)
    Table compared;         // pairs of axes whose coordinates have been
    VECTOR(Stage *) stages; // helpers too
};

// The largest array that is kept in memory only to save reading or computing it again.
static inline int64_t graph_spare_bytes(const Graph *graph) {
    return min64(graph->memory_bytes / 8, GIB);
}

// The most elements that a stream may put into the smallest tile, unless memory leaves no other way.
static inline int64_t graph_stream_row(const Graph *graph) {
    return min64(graph->memory_bytes / 256, 64 * KIB);
}

void graph_open(Graph *graph, Arena *arena, int64_t memory_bytes, Notes *notes);
// Add the inputs first, then the stages in order. `options` is a stage's checked map.
MUST_USE Status graph_add_input(Graph *graph, const InputInfo *input, const Value *name);
MUST_USE Status graph_add_stage(Graph *graph, const StageType *type, const char *name, const Value *options);
// Frees the results.
void graph_close(Graph *graph);

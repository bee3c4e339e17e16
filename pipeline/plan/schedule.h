// Which stages run together, and in what order.
#pragma once

#include "stages/graph/graph.h"

// One walk over a shape, for all the stages that can share its reads.
typedef struct {
    VECTOR(Stage *) stages;
    int cut_rank; // the stages' shapes agree on this many axes
    int pass;     // from 1; 0 if it only uses what is in memory, or fetches small pieces
    bool on_host; // even when there is a GPU
} Sweep;

typedef struct {
    VECTOR(Sweep) sweeps; // in the order to run them
    int passes;
} Schedule;

// `most_row_elements` bounds what joining stages of different shapes may add to the smallest tile.
void schedule_make(Graph *graph, int64_t most_row_elements, Schedule *schedule);

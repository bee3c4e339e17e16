// What a stage hands over to another rank, or to a later run through a checkpoint. None of it
// depends on the device or on how the work was cut.
#pragma once

#include "stages/graph.h"

// What a task has gathered from its tiles: written, or merged with what is read.
MUST_USE Status handover_gathered(Task *task, Stream *stream);
// What it passes from tile to tile under one ticket: written, or replaced.
MUST_USE Status handover_carry(Task *task, Ticket ticket, Stream *stream);

// The sizes that the data has decided.
MUST_USE Status handover_sizes(Graph *graph, Stream *stream);
// A finished stage, after the sizes.
MUST_USE Status handover_results(const Graph *graph, Stage *stage, Budget *budget, Stream *stream);

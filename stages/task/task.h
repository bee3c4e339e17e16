// A task's life, as the planner and the runner drive it. Each step is that of the stage's aggregate, if it
// has one, together with the stage's own hook.
#pragma once

#include "stages/aggregate/aggregate.h"

// With `stage`, `graph`, `arena`, `is_replay` and `scalars` set.
MUST_USE Status task_plan(Task *task);
// Whether it has anything to do with a tile even if nobody uses its stream.
bool task_has_effect(const Task *task);
bool task_takes_tickets(const Task *task);
// Of the carries that are on the device.
int64_t task_carry_bytes(const Task *task);

// With `pool` and `threads` set. `workers` may update it at once.
MUST_USE Status task_open(Task *task, int workers);
MUST_USE Status task_process(Work *work);

// For the rest, no tile may be under way.

// Writes the aggregate's state, which stays as it is; or combines it with one that it reads.
MUST_USE Status task_serialize(Task *task, Stream *stream);
// Writes a carry, or replaces it by what it reads.
MUST_USE Status task_serialize_carry(Task *task, Ticket ticket, Stream *stream);
MUST_USE Status task_flush(Task *task, Flush flush);
// Fills the held results from the state. Those of a decided shape must be allocated.
MUST_USE Status task_finalize(Task *task);
// Does the stage's own last work, once its outcome has the counts, and ends its pass.
MUST_USE Status task_finish(Task *task);

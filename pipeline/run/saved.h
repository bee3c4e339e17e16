// What the ranks do together about saved results (write/sink.h). Every rank calls each of these.
#pragma once

#include "pipeline/run/control.h"
#include "pipeline/write/output.h"

// Tells the other ranks of the files that the first has opened, and opens them there.
MUST_USE Status saved_share_files(Output *output);

// While no worker runs: brings the ranks' logs to the first rank, which writes the pages that they shared.
// The chunks that they shared are compressed on the way, on up to `threads` threads.
MUST_USE Status saved_gather(Output *output, int threads);
// The most rounds of tile ranges between two of those, so that what is shared takes little memory.
int64_t saved_most_rounds(const Output *output, const Graph *graph);
// Once a stage is done and its sweep has ended: writes what is left of its results that have a sink.
MUST_USE Status saved_finish(const Stage *stage, const Budget *budget, int threads);
// Makes all that any rank has written visible to every rank.
MUST_USE Status saved_publish(Output *output);

// Reads back what a checkpoint says was saved, of which every rank has the extents. Afterwards only the
// first has them. Fails with STATUS_INTERRUPTED if the job is asked to stop.
MUST_USE Status saved_check(Output *output, int threads, const JobControl *control, bool *is_intact);

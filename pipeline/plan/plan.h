// A config and descriptions of its inputs, turned into sweeps. Pure: it reads and writes nothing.
#pragma once

#include "pipeline/config/config.h"
#include "pipeline/plan/layout.h"
#include "pipeline/plan/schedule.h"

typedef struct {
    Graph graph;
    Schedule schedule;
} Plan;

// `inputs` are in the config's order. graph_close releases the plan, also after a failure.
MUST_USE Status plan_make(Arena *arena, const Config *config, const InputInfo *const *inputs,
                          InputOpener *opener, int64_t memory_bytes, Notes *notes, Plan *plan);

bool sweep_is_done(const Sweep *sweep);

// Compiles and sizes one sweep, for those of its stages that are not done. resources->held_bytes must count
// the sweep's own results.
MUST_USE Status plan_sweep(Arena *arena, Plan *plan, const Sweep *sweep, Resources resources, bool is_final,
                           Program *program, Layout *layout);

// Returns `status`. If that is a lack of memory, it adds to the message which stage, of this sweep or a
// later one, has the largest results, and which of its keys makes the most groups.
MUST_USE Status plan_blame_groups(const Plan *plan, const Sweep *sweep, Status status);

// Of a load that has chunks to decode.
typedef struct {
    const SourceInfo *source;
    bool decodes_on_gpu;
    const char *why_not;
} DecodeEstimate;

typedef struct {
    VECTOR(DecodeEstimate) decodes;
    int64_t read_bytes; // as stored, decoded
    int64_t tile_bytes, host_bytes, ring_bytes, batch_bytes;
    int workers;
    int most_repeats; // as in Task
    bool may_spill;
} SweepEstimate;

typedef struct {
    SweepEstimate *sweeps;
    int64_t read_bytes, peak_bytes;
    int64_t ring_bytes,
        batch_bytes; // the most that a sweep on a GPU takes of pinned slots, and of its memory
    int64_t output_bytes;
    int64_t most_repeats; // passes beyond the schedule's; `read_bytes` counts one for each sweep that has any
    bool depends_on_keys; // `peak_bytes` leaves out groups whose number the data decides
    bool holds_rows;      // and the rows of fronts
    bool output_grows;    // it also has results whose size the data decides
    bool output_shrinks;  // `output_bytes` is before compression
} Estimate;

// Sizes every sweep that is not done, so that a job that cannot fit fails at once.
MUST_USE Status plan_estimate(Plan *plan, Resources resources, Estimate *estimate);

// A stage while it runs: a Task is its part in one sweep, and a Work its part in one tile.
#pragma once

#include "stages/aggregate/state.h"
#include "stages/stage.h"

// Steps that tiles take one at a time, in order. Every tile must take each one that its task has a carry for.
typedef enum { TICKET_HISTORY, TICKET_SCAN, TICKET_OUTPUT, N_TICKETS } Ticket;

// What one tile passes to the next under a ticket. It starts as zeros, and there is only ever one.
typedef struct {
    int64_t size_bytes; // 0 if the task does not use the ticket
    Place place;
    void *data;
} Carry;

struct Task {
    Stage *stage;
    Graph *graph;
    Arena *arena;   // lasts for the sweep
    bool is_replay; // a stream that is computed again only to feed other stages, and saves nothing
    Scalar scalars[MAX_SCALARS];

    // Set by `plan`. Scratch is device memory that lasts for one tile.
    int64_t entry_width; // the aggregate's entries for each lane and group: one, unless `plan` says otherwise
    int64_t n_entries;   // in all
    StateLayout layout;
    Carry carries[N_TICKETS];
    int64_t scratch_per_element, scratch_fixed;
    int64_t scratch_per_column; // for each position that a tile has on the axes after those of the lanes
    int more_launches;          // than a step usually takes
    int64_t host_bytes;         // what the stage and its aggregate allocate for themselves
    int most_repeats;           // the passes that it may need after its first, where that is usual

    // From `begin` on.
    Pool *pool; // lasts for the sweep
    int threads;
    State state;
    void *own, *aggregate_own; // for the stage and for its aggregate to set
    bool repeats;              // set by an aggregate's `finalize`, to ask for another pass
    // What a CPU would need for the work that the aggregate has put off. Any thread may read it.
    _Atomic double deferred_seconds;
};

// Ids that take in the op's own axes too are below this.
static inline int64_t task_id_count(const Task *task) {
    const Groups *groups = &task->stage->groups;
    return size_mul(
        groups->ids ? size_mul(groups_count(groups), task->entry_width > 1 ? groups_stride(groups) : 1) : 1,
        task->entry_width);
}

// What the runner does for a tile.
typedef struct {
    Status (*launch)(Work *work, KernelId kernel, const void *args);
    // Waits for device memory and gives it on the host, until the next call.
    Status (*fetch)(Work *work, const void *data, int64_t size_bytes, const void **on_host);
    // Writes `count` elements from device memory to a result that is not held, from flat index `first` on.
    // `valid` is NULL, or has a 0 for each missing integer, which the writer then fills in and counts.
    Status (*save)(Work *work, const Result *result, const void *data, const uint8_t *valid, int64_t first,
                   int64_t count);
    Status (*wait_ticket)(Work *work, Ticket ticket);
    Status (*pass_ticket)(Work *work, Ticket ticket);
    // Takes a lock of the stage's own, if one is given, and then the device: the stage may use that directly
    // until it next calls one of these. The lock is held even if this fails.
    Status (*acquire)(Work *work, pthread_mutex_t *lock);
} WorkOps;

struct Work {
    const WorkOps *ops;
    Task *task;
    int worker;
    Box box;       // within the stage's shape
    int64_t count; // of elements
    // With COLUMN_OPERANDS. in[0] is present exactly where the element is used. With several operands,
    // in[0].valid alone says so, and the others have no mask of their own.
    Column in[MAX_OPERANDS];
    const uint8_t *flags; // with COLUMN_FLAGS: 1 where used
    Scalar low, high;     // with COLUMN_RANGE, if there are no flags: in[0] is used between these
    const void *filled;   // with COLUMN_FILLED: in[0] with the fill value where it is not used
    const int32_t *ids;   // of the stage's groups, if it has ids
    void *out[N_OUTPUTS]; // of a stream, where something needs them; a reduction always gets its value
    Chain chain;          // if it has rows, the last operand is its result, and is not written yet
    Check check;          // for the stage's `overflow`
    char *scratch;
};

#define LAUNCH(work, kernel, args) (work)->ops->launch(work, KERNEL_##kernel, args)

void work_lanes(const Work *work, Lanes *lanes);
// Takes the next piece of the scratch. A task may take up to 32 beyond what it planned, for alignment.
void *work_scratch(Work *work, int64_t size_bytes);
MUST_USE Status work_fetch_count(Work *work, const int64_t *on_device, int64_t *count);

// What to say of a position, of `type`, that is not one of `rows`.
Complaint position_complaint(Arena *arena, Site site, ElemType type, int64_t rows);
// Element `place` of the held positions `at`; -1 if it is missing. Fails with that complaint.
MUST_USE Status position_load(Arena *arena, Site site, const Result *at, int64_t place, int64_t rows,
                              int64_t *row);
// Fails with STATUS_INPUT and the complaint's message.
MUST_USE Status complain(const Complaint *complaint, int64_t value);

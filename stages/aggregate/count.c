// How many elements each entry gets: those that are flagged, or that have an id.
#include "stages/aggregate/flat.h"

static void combine(const StateLayout *layout, int64_t count, const Planes *into, const Planes *from) {
    (void)layout;
    for (int64_t i = 0; i < count; i++)
        ((int64_t *)into->plane[0])[i] += ((const int64_t *)from->plane[0])[i];
}

StateLayout counts_layout(int64_t n_entries) {
    return (StateLayout){n_entries, TYPE_U8, {{TYPE_I64, 1}}, combine};
}

static void layout(Task *task) {
    task->layout = counts_layout(task->n_entries);
}

static Status update(Work *work, const Batch *batch) {
    CountArgs args = {batch->in, batch->grouping, batch->state->plane[0], batch->shared};
    return LAUNCH(work, count, &args);
}

const Aggregate aggregate_count = {.layout = layout,
                                   .update = update,
                                   .serialize = flat_serialize,
                                   .finalize = flat_finalize,
                                   .finalize_kernel = KERNEL_count_finalize};

// Each entry's largest element and its first position; with the variant 1, its smallest.
#include "stages/aggregate/flat.h"

static void combine(const StateLayout *layout, int64_t count, const Planes *into, const Planes *from) {
    int64_t *held = into->plane[EXTREME_INDEX];
    const int64_t *index = from->plane[EXTREME_INDEX];
    for (int64_t i = 0; i < count; i++) {
        Scalar x = scalar_load(layout->type, from->plane[EXTREME_BEST], i);
        Order order = scalar_compare(x, scalar_load(layout->type, into->plane[EXTREME_BEST], i));
        if (REPLACES(order, index[i], ORDER_EQUAL, held[i])) {
            scalar_store(layout->type, into->plane[EXTREME_BEST], i, x);
            held[i] = index[i];
        }
    }
}

static void layout(Task *task) {
    ElemType type = task->stage->operands[0]->type;
    task->layout = (StateLayout){
        task->n_entries,
        type,
        {[EXTREME_BEST] = {type, 1, type_lowest(type)}, [EXTREME_INDEX] = {TYPE_I64, 1, scalar_int(-1)}},
        combine};
}

static Status update(Work *work, const Batch *batch) {
    ExtremeArgs args = {batch->in,
                        work->task->stage->variant,
                        batch->grouping,
                        batch->state->plane[EXTREME_BEST],
                        batch->state->plane[EXTREME_INDEX],
                        batch->shared};
    return LAUNCH(work, extreme, &args);
}

const Aggregate aggregate_extreme = {.layout = layout,
                                     .update = update,
                                     .serialize = flat_serialize,
                                     .finalize = flat_finalize,
                                     .finalize_kernel = KERNEL_extreme_finalize};

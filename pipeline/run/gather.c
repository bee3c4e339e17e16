#include "pipeline/run/gather.h"

static GatherArgs arguments_of(const Worker *worker, const Step *step) {
    GatherArgs args = {.element_bytes = type_size(step->out[0]->type),
                       .from = step->result ? step->resident : worker_address(worker, step->in[0]),
                       .out = worker->memory + step->out[0]->offset_bytes};
    Box box;
    int64_t stride[MAX_RANK];
    args.map.base = gather_strides(step, &worker->assignment.tile, worker->strip, stride);
    frame_box(step->frame, worker->strip, &box);
    args.count = shape_count(&box.shape);
    for (int a = 0; a < box.shape.rank; a++)
        index_map_append(&args.map, box.shape.extent[a], stride[a]);
    return args;
}

// Whether a step takes the column `k` places after that of `first`, and puts it `k` arrays after that.
static bool takes_later_column(const Worker *worker, const Step *step, const GatherArgs *first, int64_t k) {
    if (step->kind != STEP_GATHER)
        return false;
    GatherArgs args = arguments_of(worker, step);
    return args.from == first->from && args.element_bytes == first->element_bytes &&
           args.count == first->count && args.map.rank == 1 && args.map.stride[0] == first->map.stride[0] &&
           args.map.base == first->map.base + k &&
           (char *)args.out - (char *)first->out == k * args.count * args.element_bytes;
}

Status run_gathers(Worker *worker, int *step, int end) {
    Step *const *steps = worker->executor->program.steps.items + *step;
    GatherArgs args = arguments_of(worker, steps[0]);
    int alias = steps[0]->out[0]->alias;
    int64_t stride = args.map.rank == 1 ? args.map.stride[0] : 0, columns = 1;
    if (alias && stride == 1) {
        worker->aliases[alias] = (char *)args.from + args.map.base * args.element_bytes;
        return STATUS_OK;
    }
    while (worker->executor->device->is_host && columns < min64(stride, end - *step) &&
           takes_later_column(worker, steps[columns], &args, columns))
        columns++;
    if (columns == stride && columns > 1) {
        args.map.rank = 0;
        index_map_append(&args.map, columns, 1);
        index_map_append(&args.map, args.count, stride);
        args.count *= columns;
    } else {
        columns = 1;
    }
    for (int64_t k = 0; k < columns; k++)
        worker->aliases[steps[k]->out[0]->alias] = NULL;
    *step += (int)columns - 1;
    return LAUNCH(&worker->work, gather, &args);
}

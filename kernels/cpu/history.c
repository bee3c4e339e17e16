#include "kernels/cpu/cpu.h"
#include "kernels/cpu/runs.h"

// Copies `count` rows between a run of the tile's lanes and the ring, where the first has `position`.
static void move_rows(const HistoryArgs *args, const Run *run, char *tile, int64_t position, int64_t count,
                      bool to_ring) {
    int64_t size = args->element_bytes, inner = args->part.lanes.inner, width = args->part.width;
    for (int64_t rows; count > 0; count -= rows, position += rows, tile += rows * inner * size) {
        int64_t slot = position % args->rows;
        char *ring = (char *)args->ring + (slot * width + run->state) * size;
        rows = run->count == width ? min64(count, args->rows - slot) : 1;
        memcpy(to_ring ? ring : tile, to_ring ? tile : ring, (size_t)(rows * run->count * size));
    }
}

void CPU(history)(const HistoryArgs *args) {
    const Lanes *lanes = &args->part.lanes;
    int64_t base = lanes->along.base, size = args->element_bytes, first = max64(args->delay - base, 0),
            kept = args->part.ends_lanes ? 0 : min64(args->rows, lanes->length), last = lanes->length - kept;
    for (Run run = {0}; run_next(lanes, false, &run);) {
        if (first < lanes->length)
            move_rows(args, &run, (char *)args->delayed + (first * lanes->inner + run.offset) * size,
                      base + first - args->delay, min64(args->delay, lanes->length) - first, false);
        if (kept)
            move_rows(args, &run, (char *)args->in + (last * lanes->inner + run.offset) * size, base + last,
                      kept, true);
    }
}

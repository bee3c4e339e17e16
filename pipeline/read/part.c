#include "pipeline/read/part.h"

#include <stdlib.h>
#include <string.h>

Part part_of_store(Store *store) {
    Part part = {.store = store, .box = {.shape = store->shape}};
    for (int a = 0; a < store->shape.rank; a++)
        part.store_axis[a] = a;
    return part;
}

int64_t part_end(const Part *part, int axis) {
    int64_t last = max64(0, part->box.shape.extent[axis] - 1);
    return size_add(part->box.origin[axis],
                    size_add(last ? size_mul(last, part_step(part, axis).step) : 0, 1));
}

void part_place(Arena *arena, Part *part, bool stacks, int64_t first_row) {
    size_t rank = (size_t)part->box.shape.rank;
    if (stacks && part->steps) {
        PartStep *steps = NEW_ARRAY(arena, PartStep, rank + 1);
        steps[0] = (PartStep){1, 1};
        memcpy(steps + 1, part->steps, rank * sizeof *steps);
        part->steps = steps;
    }
    if (stacks) {
        memmove(part->box.origin + 1, part->box.origin, rank * sizeof(int64_t));
        memmove(part->box.shape.extent + 1, part->box.shape.extent, rank * sizeof(int64_t));
        memmove(part->store_axis + 1, part->store_axis, rank * sizeof(int));
        part->box.shape.rank++;
        part->box.origin[0] = 0;
        part->box.shape.extent[0] = 1;
        part->store_axis[0] = -1;
    }
    part->box.origin[0] += first_row;
}

// Returns the greatest common divisor, and sets *factor so that a * factor equals it modulo b.
static int64_t extended_gcd(int64_t a, int64_t b, int64_t *factor) {
    *factor = 1;
    for (int64_t next = 0; b;) {
        int64_t quotient = a / b, rest = a % b, after = *factor - quotient * next;
        a = b, b = rest;
        *factor = next, next = after;
    }
    return a;
}

Shared part_shared(const Part *part, const Selection *selection, int axis) {
    int64_t start = selection->start[axis], step = selection->step[axis], low = part->box.origin[axis],
            own_step = part_step(part, axis).step;
    Shared shared = {.period = 1, .own_period = step};
    shared.count = positions_within(start, step, selection->shape.extent[axis], low,
                                    own_step > 1 ? part_end(part, axis) : low + part->box.shape.extent[axis],
                                    &shared.first);
    if (shared.count == 0)
        return shared;
    shared.own_first = start + shared.first * step - low;
    if (own_step == 1)
        return shared;
    // Solves own_first + skipped * step = 0, modulo own_step.
    int64_t factor, divisor = extended_gcd(step, own_step, &factor), period = own_step / divisor;
    assert(period > 0);
    int64_t skipped = (int64_t)((-(int128)(shared.own_first / divisor) * factor % period + period) % period);
    if (shared.own_first % divisor || skipped >= shared.count)
        return (Shared){0};
    shared.count = ceil_div(shared.count - skipped, period);
    shared.first += skipped;
    shared.period = shared.count > 1 ? period : 1;
    shared.own_first = (shared.own_first + skipped * step) / own_step;
    shared.own_period = step / divisor;
    return shared;
}

int64_t part_count_selected(const Part *part, const Selection *selection) {
    int64_t count = 1;
    for (int a = 0; count && a < selection->shape.rank; a++)
        count *= part_shared(part, selection, a).count;
    return count;
}

Selection part_select_in_store(const Part *part, const Selection *selection) {
    Selection inner = {.shape = part->store->shape};
    for (int a = 0; a < inner.shape.rank; a++) {
        inner.start[a] = part->store_origin[a], inner.step[a] = 1;
        inner.shape.extent[a] = part->only_marks ? inner.shape.extent[a] : 1;
    }
    for (int a = 0; a < selection->shape.rank; a++) {
        int own = part->store_axis[a];
        if (own < 0)
            continue;
        Shared shared = part_shared(part, selection, a);
        int64_t step = part_step(part, a).store_step;
        inner.start[own] += shared.own_first * step;
        inner.step[own] = shared.count > 1 ? shared.own_period * step : 1;
        inner.shape.extent[own] = shared.count;
    }
    return inner;
}

static int compare_parts(const void *a, const void *b) {
    int64_t x = ((const Part *)a)->box.origin[0], y = ((const Part *)b)->box.origin[0];
    return (x > y) - (x < y);
}

int64_t parts_sort(Parts *parts) {
    int64_t covered = 0;
    if (parts->items)
        qsort(parts->items, (size_t)parts->count, sizeof(Part), compare_parts);
    EACH (part, *parts) {
        Selection own = {.shape = part->box.shape};
        for (int a = 0; a < own.shape.rank; a++)
            own.start[a] = part->box.origin[a], own.step[a] = part_step(part, a).step;
        int64_t end = part_end(part, 0);
        for (const Part *later = part + 1; later < parts->items + parts->count && later->box.origin[0] < end;
             later++)
            if (part_count_selected(later, &own))
                return -1;
        covered = size_add(covered, shape_count(&part->box.shape));
    }
    return covered;
}

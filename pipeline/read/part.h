// A part of a joined array: evenly spaced positions along each axis, which come from one store.
#pragma once

#include "pipeline/read/store.h"

typedef struct {
    int64_t step, store_step;
} PartStep;

typedef struct {
    Store *store;
    Box box;                  // in the joined array: the first position, and how many there are
    const PartStep *steps;    // for each axis of that; NULL if all are 1
    int store_axis[MAX_RANK]; // for each axis of that; -1 where the box has one position
    int64_t store_origin[MAX_RANK];
    bool only_marks;    // where in the store its elements lie is not known
    bool is_background; // fills what the other parts of a virtual dataset leave out
    int64_t reach;      // on axis 0: the furthest end of this part and those before it
} Part;

typedef VECTOR(Part) Parts;

// The whole of a store, as the whole of a dataset.
Part part_of_store(Store *store);

static inline PartStep part_step(const Part *part, int axis) {
    return part->steps ? part->steps[axis] : (PartStep){1, 1};
}
// One past its last position along an axis. A part of rank 0 ends at 1.
int64_t part_end(const Part *part, int axis);

// Moves a part from its file's coordinates to the joined array's.
void part_place(Arena *arena, Part *part, bool stacks, int64_t first_row);

// The positions that a selection and a part share along one axis: `count` of them, which are the selection's
// numbers first, first + period, ... and the part's own_first, own_first + own_period, ...
typedef struct {
    int64_t count, first, period, own_first, own_period;
} Shared;

// Only `count` is set if that is 0.
Shared part_shared(const Part *part, const Selection *selection, int axis);
// How many of the selected elements lie in the part.
int64_t part_count_selected(const Part *part, const Selection *selection);

// Those elements in the store's own positions; all of the store if the part only marks. There must be some.
Selection part_select_in_store(const Part *part, const Selection *selection);

// Sorts parts by their start on axis 0. Returns how many elements they cover, or -1 if any two overlap.
int64_t parts_sort(Parts *parts);

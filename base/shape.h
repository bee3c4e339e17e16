// Shapes of arrays, boxes within them, and views that index one array by the axes of another.
#pragma once

#include "base/text.h"

BEGIN_C

enum { MAX_RANK = 32 }; // as in HDF5

// A negative extent stands for a size that the data will decide; see stages/graph.h.
typedef struct {
    int rank;
    int64_t extent[MAX_RANK];
} Shape;

// The product of the extents of axes [first, end). Saturates; an undecided extent counts as 1.
int64_t shape_span(const Shape *shape, int first, int end);
int64_t shape_count(const Shape *shape);
bool shape_equal(const Shape *a, const Shape *b);
bool shape_is_decided(const Shape *shape);
// C-order strides, in multiples of `unit`.
void shape_strides(const Shape *shape, int64_t unit, int64_t *stride);
Phrase shape_text(const Shape *shape);

typedef struct {
    Shape shape;
    int64_t origin[MAX_RANK];
} Box;

// The flat index of a box's first element within `whole`.
int64_t box_first_index(const Box *box, const Shape *whole);

// Along each axis, shape.extent positions from `start`, `step` apart.
typedef struct {
    Shape shape;
    int64_t start[MAX_RANK], step[MAX_RANK];
} Selection;

// Which of the positions start, start + step, ... (`count` of them) lie in [low, high): sets the
// first one's number and returns how many.
int64_t positions_within(int64_t start, int64_t step, int64_t count, int64_t low, int64_t high,
                         int64_t *first);

// Index along one axis of an array = start + step * (index along axis `from` of the viewer).
// With `from` FIXED_AXIS the index is `start`.
enum { FIXED_AXIS = -1 };
typedef struct {
    int64_t from, start, step;
} AxisMap;

typedef struct {
    int64_t rank; // of the array that is viewed
    AxisMap axis[MAX_RANK];
} View;

View view_identity(int rank);
// `inner` indexes an array from a middle one, which `outer` indexes from the viewer.
void view_compose(const View *inner, const View *outer, View *result);

// Steps `index` to the next position of `extent` in C order; false after the last.
bool index_advance(int64_t *index, const int64_t *extent, int rank);

// Copies an N-D block of items between two layouts. Strides are in bytes; `from` may have stride 0.
void copy_strided(const Shape *shape, int64_t item_bytes, void *to, const int64_t *to_stride,
                  const void *from, const int64_t *from_stride);

END_C

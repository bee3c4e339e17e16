#include "pipeline/read/hyperslab.h"

enum { MOST_PARTS = 16384, FEW_BLOCKS = 1024 };

typedef struct {
    hsize_t start[H5S_MAX_RANK], stride[H5S_MAX_RANK], count[H5S_MAX_RANK], block[H5S_MAX_RANK];
} StoredSlab;

static bool get_stored(hid_t space, StoredSlab *slab) {
    return H5Sget_select_type(space) == H5S_SEL_HYPERSLABS && H5Sis_regular_hyperslab(space) > 0 &&
           H5Sget_regular_hyperslab(space, slab->start, slab->stride, slab->count, slab->block) >= 0;
}

static int unlimited_axis(hid_t space, const StoredSlab *slab) {
    int a = H5Sget_simple_extent_ndims(space) - 1;
    while (a >= 0 && slab->count[a] != H5S_UNLIMITED && slab->block[a] != H5S_UNLIMITED)
        a--;
    return a;
}

bool selection_is_unlimited(hid_t space) {
    StoredSlab stored;
    return get_stored(space, &stored) && unlimited_axis(space, &stored) >= 0;
}

static int64_t saturated(hsize_t x) {
    return x > INT64_MAX ? INT64_MAX : (int64_t)x;
}

static Hyperslab all_of(const Shape *shape) {
    Hyperslab slab = {.rank = shape->rank, .unlimited = -1};
    for (int a = 0; a < shape->rank; a++)
        slab.axis[a] = (SlabAxis){0, 1, 1, shape->extent[a]};
    return slab;
}

bool hyperslab_of(hid_t space, const Shape *shape, Hyperslab *slab) {
    StoredSlab stored;
    *slab = all_of(shape);
    if (H5Sget_select_type(space) == H5S_SEL_ALL)
        return true;
    if (H5Sget_simple_extent_ndims(space) != shape->rank || !get_stored(space, &stored))
        return false;
    slab->unlimited = unlimited_axis(space, &stored);
    for (int a = 0; a < shape->rank; a++) {
        int64_t block = stored.block[a] == H5S_UNLIMITED ? 1 : max64(1, saturated(stored.block[a]));
        slab->axis[a] =
            (SlabAxis){saturated(stored.start[a]),
                       stored.count[a] > 1 ? max64(block, saturated(stored.stride[a])) : block, block,
                       a == slab->unlimited ? 0 : size_mul(saturated(stored.count[a]), block)};
    }
    return true;
}

Hyperslab hyperslab_around(hid_t space, const Shape *shape) {
    Hyperslab slab = all_of(shape);
    hsize_t low[H5S_MAX_RANK], high[H5S_MAX_RANK];
    bool is_bounded = H5Sget_select_type(space) == H5S_SEL_HYPERSLABS && !selection_is_unlimited(space) &&
                      H5Sget_simple_extent_ndims(space) == shape->rank &&
                      H5Sget_select_bounds(space, low, high) >= 0;
    for (int a = 0; is_bounded && a < shape->rank; a++)
        slab.axis[a] = (SlabAxis){saturated(low[a]), 1, 1, saturated(high[a] - low[a] + 1)};
    return slab;
}

static int64_t position(const SlabAxis *axis, int64_t number) {
    return size_add(axis->start,
                    size_add(size_mul(number / axis->block, axis->stride), number % axis->block));
}

int64_t slab_axis_end(const SlabAxis *axis) {
    return axis->length ? size_add(position(axis, axis->length - 1), 1) : 0;
}

int64_t slab_axis_length_below(const SlabAxis *axis, int64_t extent) {
    int64_t span = max64(0, extent - axis->start);
    return span / axis->stride * axis->block + min64(axis->block, span % axis->stride);
}

int64_t hyperslab_count(const Hyperslab *slab) {
    int64_t count = 1;
    for (int a = 0; a < slab->rank; a++)
        count = size_mul(count, slab->axis[a].length);
    return count;
}

bool hyperslab_is_inside(const Hyperslab *slab, const Shape *shape) {
    for (int a = 0; a < slab->rank; a++)
        if (slab_axis_end(&slab->axis[a]) > shape->extent[a])
            return false;
    return true;
}

// Pairs up the axes of two hyperslabs that differ only in axes of one position.
static bool pair_axes(const Hyperslab *to, const Hyperslab *from, int *from_axis) {
    int next = 0;
    for (int a = 0; a < to->rank; a++) {
        from_axis[a] = -1;
        if (!from || to->axis[a].length == 1)
            continue;
        while (next < from->rank && from->axis[next].length == 1)
            next++;
        if (next == from->rank || from->axis[next].length != to->axis[a].length)
            return false;
        from_axis[a] = next++;
    }
    return !from || hyperslab_count(from) == hyperslab_count(to);
}

// The length of the runs, if there are gaps between runs of several positions; otherwise 0.
static int64_t uneven_block(const SlabAxis *axis) {
    return axis && axis->block > 1 && axis->stride > axis->block && axis->length > axis->block ? axis->block
                                                                                               : 0;
}

// How an axis is cut into evenly spaced pieces: one for each block, or one for each place within the blocks.
typedef struct {
    int64_t block;
    bool by_blocks;
} Cut;

// Returns the number of pieces, or 0 if the blocks of the two sides differ.
static int64_t choose_cut(const SlabAxis *to, const SlabAxis *from, Cut *cut) {
    int64_t own = uneven_block(to), other = uneven_block(from);
    cut->block = own ? own : other ? other : to->length;
    int64_t n_blocks = ceil_div(to->length, cut->block);
    cut->by_blocks = n_blocks <= max64(FEW_BLOCKS, cut->block);
    return own && other && own != other ? 0 : cut->by_blocks ? n_blocks : cut->block;
}

bool hyperslab_split(Arena *arena, const Hyperslab *to, const Hyperslab *from, Store *store, Parts *parts) {
    Part part = {.store = store, .box.shape.rank = to->rank, .only_marks = !from};
    Shape pieces = {.rank = to->rank};
    Cut cuts[MAX_RANK];
    const SlabAxis *paired[MAX_RANK];
    if (!pair_axes(to, from, part.store_axis) || hyperslab_count(to) == 0)
        return hyperslab_count(to) == 0;
    for (int a = 0; a < to->rank; a++) {
        paired[a] = from && part.store_axis[a] >= 0 ? &from->axis[part.store_axis[a]] : NULL;
        pieces.extent[a] = choose_cut(&to->axis[a], paired[a], &cuts[a]);
    }
    if (shape_count(&pieces) == 0 || shape_count(&pieces) > MOST_PARTS)
        return false;
    for (int a = 0; from && a < from->rank; a++)
        part.store_origin[a] = from->axis[a].start;
    int64_t index[MAX_RANK] = {0};
    do {
        PartStep steps[MAX_RANK];
        bool is_strided = false;
        for (int a = 0; a < to->rank; a++) {
            int64_t block = cuts[a].block, first = cuts[a].by_blocks ? index[a] * block : index[a],
                    left = to->axis[a].length - first;
            int64_t count = cuts[a].by_blocks ? min64(block, left) : ceil_div(left, block);
            int64_t second = first + (count == 1 ? 0 : cuts[a].by_blocks ? 1 : block);
            part.box.origin[a] = position(&to->axis[a], first);
            part.box.shape.extent[a] = count;
            steps[a] = (PartStep){max64(1, position(&to->axis[a], second) - part.box.origin[a]), 1};
            if (paired[a]) {
                part.store_origin[part.store_axis[a]] = position(paired[a], first);
                steps[a].store_step = max64(1, position(paired[a], second) - position(paired[a], first));
            }
            is_strided |= steps[a].step > 1 || steps[a].store_step > 1;
        }
        part.steps = is_strided ? arena_copy(arena, steps, (size_t)to->rank * sizeof *steps) : NULL;
        PUSH(arena, *parts, part);
    } while (index_advance(index, pieces.extent, to->rank));
    return true;
}

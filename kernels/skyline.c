#include "kernels/skyline.h"

int64_t skyline_index_layout(int64_t count, const Rows *form, char *workspace, SkylineIndex *index) {
    int64_t used = 0, columns = form->columns;
    index->count = count;
    index->n_leaves = ceil_div(count, LEAF_ROWS);
    index->n_groups = ceil_div(index->n_leaves, FAN);
    index->n_tops = ceil_div(index->n_groups, FAN);
    index->sorted = *form;
    index->sorted.keys = carve(workspace, &used, count * row_bytes(form));
    index->sorted.tags = carve(workspace, &used, count * (int64_t)sizeof(RowTag));
    index->samples = carve(workspace, &used, columns * N_SAMPLES * 8);
    for (int i = 0; i < 2; i++) {
        index->codes[i] = carve(workspace, &used, count * 8);
        index->order[i] = carve(workspace, &used, count * 4);
    }
    index->buckets = carve(workspace, &used, count * columns);
    index->alive = carve(workspace, &used, count);
    index->bitmaps = carve(workspace, &used, index->n_leaves * columns * N_BUCKETS * FAN * 4);
    index->word_corners = carve(workspace, &used, index->n_leaves * FAN * row_bytes(form));
    index->leaf_corners = carve(workspace, &used, index->n_groups * FAN * row_bytes(form));
    index->group_corners = carve(workspace, &used, index->n_tops * FAN * row_bytes(form));
    int64_t rank_bytes = form->ranked ? 4 : 0;
    index->ranks = carve(workspace, &used, index->n_leaves * LEAF_ROWS * rank_bytes);
    index->of_word = carve(workspace, &used, index->n_leaves * FAN * rank_bytes);
    index->of_leaf = carve(workspace, &used, index->n_groups * FAN * rank_bytes);
    index->of_group = carve(workspace, &used, index->n_tops * FAN * rank_bytes);
    return used;
}

static inline __attribute__((always_inline)) void restore_as(Rows rows, int64_t first, int64_t end,
                                                             PointColumn column, ElemType type, ElemType to) {
    uint64_t flip = column.is_maximised ? UINT64_MAX : 0;
    for (int64_t row = first; row < end; row++) {
        Scalar x = value_of_key(type, key_at(rows.keys, rows.wide, row * rows.columns + column.j) ^ flip);
        if (type_is_float(type) && rows.tags[row].negative_zeros >> column.j & 1)
            x = scalar_real(-0.0);
        scalar_store(to, column.points, row * value_columns(&rows) + column.j, x);
    }
}

void restore_column(const Rows *rows, int64_t first, int64_t end, PointColumn column) {
    if (column.type != column.points_type) {
        restore_as(*rows, first, end, column, column.type, column.points_type);
        return;
    }
    switch (column.type) {
#define CASE(tag, T)                                                                                         \
    case tag: restore_as(*rows, first, end, column, tag, tag); break;
        EACH_TYPE(CASE)
#undef CASE
    default: break;
    }
}

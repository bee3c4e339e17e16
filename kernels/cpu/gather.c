#include "kernels/cpu/cpu.h"

ALWAYS_INLINE void take_column(const char *restrict from, size_t size, size_t columns, size_t count,
                               char *restrict out) {
    for (size_t i = 0; i < count; i++)
        memcpy(out + i * size, from + i * columns * size, size);
}

// Column k goes to out + k * apart. The columns do not overlap.
ALWAYS_INLINE void split_columns(const char *restrict from, size_t size, size_t columns, size_t count,
                                 char *restrict out, size_t apart) {
#ifndef __clang__
#pragma GCC ivdep
#endif
    for (size_t i = 0; i < count; i++)
#pragma GCC unroll 8
        for (size_t k = 0; k < columns; k++)
            memcpy(out + (k * apart + i) * size, from + (i * columns + k) * size, size);
}

// If another axis goes through all the columns, each row is read once for them all.
ALWAYS_INLINE void take_columns(const GatherArgs *args, size_t size, size_t columns) {
    const IndexMap *map = &args->map;
    int across = map->rank - 2;
    int64_t length = map->extent[map->rank - 1], apart = length;
    for (; across >= 0 && (map->stride[across] != 1 || map->extent[across] != (int64_t)columns); across--)
        apart *= map->extent[across];
    for (int64_t first = 0; first < args->count; first += length) {
        first += across >= 0 && first / apart % (int64_t)columns ? ((int64_t)columns - 1) * apart : 0;
        if (first == args->count)
            return;
        const char *from = (const char *)args->from + (size_t)index_at(map, first) * size;
        char *out = (char *)args->out + (size_t)first * size;
        if (across >= 0)
            split_columns(from, size, columns, (size_t)length, out, (size_t)apart);
        else
            take_column(from, size, columns, (size_t)length, out);
    }
}

// Columns of narrow tables, such as p[:, 0] or a place in each block. Constant strides let the compiler
// vectorise.
ALWAYS_INLINE bool gather_columns(const GatherArgs *args, size_t size) {
    int last = args->map.rank - 1;
    bool is_long = last == 0 || (last > 0 && args->map.extent[last] >= 32);
    switch (is_long && (size_t)args->element_bytes == size ? args->map.stride[last] : 0) {
    case 2: take_columns(args, size, 2); return true;
    case 3: take_columns(args, size, 3); return true;
    case 4: take_columns(args, size, 4); return true;
    case 8: take_columns(args, size, 8); return true;
    default: return false;
    }
}

void CPU(gather)(const GatherArgs *args) {
    const IndexMap *map = &args->map;
    if (!args->scatters && (gather_columns(args, 1) || gather_columns(args, 2) || gather_columns(args, 4) ||
                            gather_columns(args, 8)))
        return;
    int64_t size = args->element_bytes, to_stride[MAX_RANK], from_stride[MAX_RANK];
    Shape shape = {.rank = map->rank};
    for (int a = 0; a < map->rank; a++) {
        shape.extent[a] = map->extent[a];
        from_stride[a] = map->stride[a] * size;
    }
    shape_strides(&shape, size, to_stride);
    if (args->scatters)
        copy_strided(&shape, size, (char *)args->out + map->base * size, from_stride, args->from, to_stride);
    else
        copy_strided(&shape, size, args->out, to_stride, (const char *)args->from + map->base * size,
                     from_stride);
}

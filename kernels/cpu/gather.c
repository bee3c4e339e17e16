#include "kernels/cpu/cpu.h"

ALWAYS_INLINE void take_column(const char *restrict from, size_t size, size_t columns, size_t count,
                               char *restrict out) {
    for (size_t i = 0; i < count; i++)
        memcpy(out + i * size, from + i * columns * size, size);
}

ALWAYS_INLINE void take_columns(const GatherArgs *args, size_t size, size_t columns) {
    int64_t length = args->map.extent[args->map.rank - 1];
    for (int64_t first = 0; first < args->count; first += length)
        take_column((const char *)args->from + (size_t)index_at(&args->map, first) * size, size, columns,
                    (size_t)length, (char *)args->out + (size_t)first * size);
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

#include "kernels/cpu/cpu.h"

ALWAYS_INLINE void take_column(const char *restrict from, size_t size, size_t columns, size_t count,
                               char *restrict out) {
    for (size_t i = 0; i < count; i++)
        memcpy(out + i * size, from + i * columns * size, size);
}

// A column of a narrow table, such as p[:, 0]. Constant strides let the compiler vectorise.
ALWAYS_INLINE bool gather_column(const GatherArgs *args, size_t size) {
    const char *from = (const char *)args->from + (size_t)args->map.base * size;
    switch (args->map.rank == 1 && (size_t)args->element_bytes == size ? args->map.stride[0] : 0) {
    case 2: take_column(from, size, 2, (size_t)args->count, args->out); return true;
    case 3: take_column(from, size, 3, (size_t)args->count, args->out); return true;
    case 4: take_column(from, size, 4, (size_t)args->count, args->out); return true;
    default: return false;
    }
}

void CPU(gather)(const GatherArgs *args) {
    const IndexMap *map = &args->map;
    if (!args->scatters && (gather_column(args, 4) || gather_column(args, 8)))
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

#include "kernels/cpu/cpu.h"

void CPU(gather)(const GatherArgs *args) {
    const IndexMap *map = &args->map;
    int64_t size = args->element_bytes, to_stride[MAX_RANK], from_stride[MAX_RANK];
    Shape shape = {.rank = map->rank};
    for (int a = 0; a < map->rank; a++) {
        shape.extent[a] = map->extent[a];
        from_stride[a] = map->stride[a] * size;
    }
    shape_strides(&shape, size, to_stride);
    copy_strided(&shape, size, args->out, to_stride, (const char *)args->from + map->base * size,
                 from_stride);
}

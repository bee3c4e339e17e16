#include "kernels/cpu/cpu.h"

// Takes flags eight at a time, since most filters keep little.
ALWAYS_INLINE void select_sized(const SelectArgs *args, size_t size) {
    const uint8_t *flags = args->flags;
    const char *from = args->from;
    char *values = args->values;
    int64_t *indices = args->indices, kept = 0;
    for (int64_t first = 0, count = args->count; first < count; first += 8) {
        uint64_t eight = 1;
        if (first + 8 <= count)
            memcpy(&eight, flags + first, sizeof eight);
        for (int64_t i = first, end = eight ? min64(count, first + 8) : first; i < end; i++) {
            if (values)
                memcpy(values + (size_t)kept * size, from + (size_t)i * size, size);
            if (indices)
                indices[kept] = args->first_index + i;
            kept += flags[i];
        }
    }
    *args->n_selected = kept;
}

static void select_flagged(const SelectArgs *args) {
    switch (type_size(args->type)) {
    case 1: select_sized(args, 1); break;
    case 2: select_sized(args, 2); break;
    case 4: select_sized(args, 4); break;
    default: select_sized(args, 8);
    }
}

static void select_within(const SelectArgs *args) {
    uint8_t flags[4096];
    int64_t size = type_size(args->type), kept;
    MapArgs test = {.op = MAP_WITHIN,
                    .in = {{args->type}, {args->type, NULL, args->low}, {args->type, NULL, args->high}},
                    .type = TYPE_U8,
                    .out = flags};
    SelectArgs block = {.flags = flags, .type = args->type, .n_selected = &kept};
    *args->n_selected = 0;
    for (int64_t first = 0; first < args->count; first += COUNT_OF(flags)) {
        test.count = block.count = min64(COUNT_OF(flags), args->count - first);
        test.in[0].data = block.from = (const char *)args->from + first * size;
        block.values = (char *)args->values + *args->n_selected * size;
        CPU(map)(&test);
        select_flagged(&block);
        *args->n_selected += kept;
    }
}

void CPU(select)(const SelectArgs *args) {
    if (args->flags)
        select_flagged(args);
    else
        select_within(args);
}

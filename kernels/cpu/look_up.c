#include "kernels/cpu/cpu.h"

// Nearly every key is in its first place. Trying that for a block at once overlaps the cache misses.
ALWAYS_INLINE void look_up_block(const LookUpArgs *args, ElemType type, int64_t first, int64_t count) {
    const KeyTable *table = &args->table;
    int32_t *ids = args->ids + first, others[BLOCK], n_others = 0;
    uint64_t keys[BLOCK];
    for (int64_t i = 0; i < count; i++)
        keys[i] = key_of(type, scalar_load(type, args->in.data, first + i));
    for (int64_t i = 0; i < count; i++)
        ids[i] = table->numbers[first_place(table, keys[i])];
    for (int i = 0; i < count; i++) {
        others[n_others] = i;
        n_others += (ids[i] == NO_GROUP || table->keys[ids[i]] != keys[i]) |
                    (args->in.valid && !args->in.valid[first + i]);
    }
    for (int k = 0; k < n_others; k++)
        ids[others[k]] = id_of_element(args, type, first + others[k]);
}

void CPU(look_up)(const LookUpArgs *given) {
    const LookUpArgs args = *given; // a copy, which no store to `ids` can change
    for (int64_t first = 0; first < args.count; first += BLOCK)
        switch (args.in.type) {
#define CASE(tag, T) \
    case tag: look_up_block(&args, tag, first, min64(BLOCK, args.count - first)); break;
            EACH_TYPE(CASE)
#undef CASE
        default: break;
        }
}

#include "kernels/cpu/cpu.h"

// Most keys have their tag in their first place or the next. Finding those takes no branch, so that the cache
// misses overlap.
static void probe(const KeyTable *given, const uint64_t *keys, const uint8_t *present, int count,
                  int32_t *restrict ids) {
    const KeyTable table = *given;
    uint32_t places[BLOCK];
    int32_t tags[BLOCK], first[BLOCK], next[BLOCK];
    uint8_t is_open[BLOCK + 8] = {0};
    if (table.is_dense) {
        for (int i = 0; i < count; i++)
            ids[i] = table.numbers[first_place(&table, keys[i])] | (present[i] - 1);
        return;
    }
    for (int i = 0; i < count; i++) {
        places[i] = (uint32_t)first_place(&table, keys[i]);
        tags[i] = tag_of_key(&table, keys[i]);
    }
    for (int i = 0; i < count; i++) {
        first[i] = table.numbers[places[i]];
        next[i] = table.numbers[(places[i] + 1) & table.mask];
    }
    for (int i = 0; i < count; i++) {
        int32_t tag = first[i] & table.tag_bits, found = tag == tags[i] || !tag ? first[i] : next[i];
        is_open[i] = present[i] & (((found & table.tag_bits) != tags[i]) | !tags[i] | (found < 0));
        ids[i] = (found ^ tags[i]) | (present[i] - 1);
    }
    EACH_FLAG(is_open, count, i, ids[i] = number_of_key(&table, keys[i]));
}

ALWAYS_INLINE void look_up_block(const LookUpArgs *args, ElemType type, int64_t first, int count) {
    uint64_t keys[BLOCK];
    uint8_t present[BLOCK];
    for (int i = 0; i < count; i++) {
        Scalar x = scalar_load(type, args->in.data, first + i);
        keys[i] = key_of(type, x);
        present[i] = !scalar_is_missing(x);
    }
    for (int i = 0; args->in.valid && i < count; i++)
        present[i] &= args->in.valid[first + i];
    probe(&args->table, keys, present, count, args->ids + first);
}

void CPU(look_up)(const LookUpArgs *args) {
    for (int64_t first = 0; first < args->count; first += BLOCK)
        switch (args->in.type) {
#define CASE(tag, T)                                                                                         \
    case tag: look_up_block(args, tag, first, (int)min64(BLOCK, args->count - first)); break;
            EACH_TYPE(CASE)
#undef CASE
        default: break;
        }
}

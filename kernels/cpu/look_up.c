#include "kernels/cpu/cpu.h"

// NOLINTBEGIN(clang-analyzer-core.uninitialized.ArraySubscript): the first `n_waiting` are set
// Probes for a block's keys in rounds, without branches, so that the cache misses overlap.
static void probe(const KeyTable *table, const uint64_t *keys, int32_t *waiting, int n_waiting,
                  int32_t *ids) {
    uint64_t places[BLOCK];
    for (int k = 0; k < n_waiting; k++) {
        places[k] = first_place(table, keys[waiting[k]]);
        __builtin_prefetch(table->numbers + places[k]);
    }
    while (n_waiting) {
        int left = 0;
        for (int k = 0; k < n_waiting; k++)
            ids[waiting[k]] = table->numbers[places[k]];
        if (table->is_dense)
            return;
        bool is_other[BLOCK]; // apart from the packing, whose stores would hold back these loads
        for (int k = 0; k < n_waiting; k++)
            is_other[k] = ids[waiting[k]] != NO_GROUP && table->keys[ids[waiting[k]]] != keys[waiting[k]];
        for (int k = 0; k < n_waiting; k++) {
            waiting[left] = waiting[k], places[left] = (places[k] + 1) & table->mask;
            left += is_other[k];
        }
        n_waiting = left;
    }
}
// NOLINTEND(clang-analyzer-core.uninitialized.ArraySubscript)

ALWAYS_INLINE void look_up_block(const LookUpArgs *args, ElemType type, int64_t first, int count) {
    int32_t waiting[BLOCK], n_waiting = 0;
    uint64_t keys[BLOCK];
    for (int i = 0; i < count; i++) {
        Scalar x = scalar_load(type, args->in.data, first + i);
        keys[i] = key_of(type, x);
        args->ids[first + i] = NO_GROUP;
        waiting[n_waiting] = i;
        n_waiting += !scalar_is_missing(x) && (!args->in.valid || args->in.valid[first + i]);
    }
    probe(&args->table, keys, waiting, n_waiting, args->ids + first);
}

void CPU(look_up)(const LookUpArgs *given) {
    const LookUpArgs args = *given; // a copy, which no store to `ids` can change
    for (int64_t first = 0; first < args.count; first += BLOCK)
        switch (args.in.type) {
#define CASE(tag, T)                                                                                         \
    case tag: look_up_block(&args, tag, first, (int)min64(BLOCK, args.count - first)); break;
            EACH_TYPE(CASE)
#undef CASE
        default: break;
        }
}

// Finds each element's number among distinct values, which are held as order-preserving keys (skyline.h).
#pragma once

#include "kernels/aggregate.h"
#include "kernels/skyline.h"

// An open-addressed table. Where the keys lie close together, each has a place of its own.
//
// Otherwise the bits that a number leaves free hold a *tag* from its key's hash. Only keys of the table are
// looked up, so a tag that no other key meets on its way saves comparing the keys. The other tags are 0.
typedef struct {
    const uint64_t *keys;   // ascending
    const int32_t *numbers; // for each place: of a key, with its tag; or NO_GROUP
    uint64_t lowest, mask;
    int32_t tag_bits;
    bool is_dense;
} KeyTable;

RULE uint64_t first_place(const KeyTable *table, uint64_t key) {
    return (table->is_dense ? key - table->lowest : scramble(key) >> 20) & table->mask;
}

RULE int32_t tag_of_key(const KeyTable *table, uint64_t key) {
    return (int32_t)(scramble(key) >> 33) & table->tag_bits;
}

RULE int32_t number_of_key(const KeyTable *table, uint64_t key) {
    for (uint64_t place = first_place(table, key);; place = (place + 1) & table->mask) {
        int32_t found = table->numbers[place], tag = found & table->tag_bits;
        if (table->is_dense || found == NO_GROUP)
            return found;
        if (tag ? tag == tag_of_key(table, key) : table->keys[found] == key)
            return found - tag;
    }
}

// Every present element must be in the table. The others get NO_GROUP.
typedef struct {
    int64_t count;
    Column in;
    KeyTable table;
    int32_t *ids;
} LookUpArgs;

RULE int32_t id_of_element(const LookUpArgs *args, ElemType type, int64_t i) {
    Scalar x = scalar_load(type, args->in.data, i);
    return scalar_is_missing(x) || (args->in.valid && !args->in.valid[i])
               ? NO_GROUP
               : number_of_key(&args->table, key_of(type, x));
}

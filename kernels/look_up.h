// Finds each element's number among distinct values, which are held as order-preserving keys (skyline.h).
#pragma once

#include "kernels/aggregate.h"
#include "kernels/skyline.h"

// An open-addressed table. Where the keys lie close together, each has a place of its own, and none is
// compared.
typedef struct {
    const uint64_t *keys;   // ascending
    const int32_t *numbers; // for each place: of a key, or NO_GROUP
    uint64_t lowest, mask;
    bool is_dense;
} KeyTable;

RULE uint64_t first_place(const KeyTable *table, uint64_t key) {
    return (table->is_dense ? key - table->lowest : scramble(key) >> 20) & table->mask;
}

RULE int32_t number_of_key(const KeyTable *table, uint64_t key) {
    uint64_t place = first_place(table, key);
    while (!table->is_dense && table->numbers[place] != NO_GROUP && table->keys[table->numbers[place]] != key)
        place = (place + 1) & table->mask;
    return table->numbers[place];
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

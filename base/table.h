// A hash table from byte strings to pointers, kept in an arena. Zero-initialise it to start.
#pragma once

#include "base/arena.h"

typedef struct TableEntry TableEntry;
typedef struct {
    TableEntry *entries;
    size_t count, capacity;
} Table;

uint64_t hash_bytes(const void *data, size_t size_bytes);

// NULL if the key is absent.
void *table_get(const Table *table, const void *key, size_t key_bytes);
// Copies the key, and replaces any earlier value.
void table_put(Arena *arena, Table *table, const void *key, size_t key_bytes, void *value);

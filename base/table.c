#include "base/table.h"

#include <string.h>

struct TableEntry {
    const void *key;
    size_t key_bytes;
    uint64_t hash;
    void *value;
};

uint64_t hash_bytes(const void *data, size_t size_bytes) {
    uint64_t hash = 0xcbf29ce484222325U; // FNV-1a
    for (size_t i = 0; i < size_bytes; i++)
        hash = (hash ^ ((const uint8_t *)data)[i]) * 0x100000001b3U;
    return hash ^ (hash >> 32);
}

static TableEntry *find(const Table *table, const void *key, size_t key_bytes, uint64_t hash) {
    for (uint64_t at = hash;; at++) {
        TableEntry *entry = &table->entries[at & (table->capacity - 1)];
        if (!entry->key ||
            (entry->hash == hash && entry->key_bytes == key_bytes && memcmp(entry->key, key, key_bytes) == 0))
            return entry;
    }
}

void *table_get(const Table *table, const void *key, size_t key_bytes) {
    return table->count ? find(table, key, key_bytes, hash_bytes(key, key_bytes))->value : NULL;
}

static void grow(Arena *arena, Table *table) {
    Table old = *table;
    table->capacity = old.capacity ? 2 * old.capacity : 8;
    table->entries = NEW_ARRAY(arena, TableEntry, table->capacity);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.entries[i].key)
            *find(table, old.entries[i].key, old.entries[i].key_bytes, old.entries[i].hash) = old.entries[i];
}

void table_put(Arena *arena, Table *table, const void *key, size_t key_bytes, void *value) {
    if (2 * table->count >= table->capacity)
        grow(arena, table);
    uint64_t hash = hash_bytes(key, key_bytes);
    TableEntry *entry = find(table, key, key_bytes, hash);
    if (!entry->key) {
        *entry = (TableEntry){arena_copy(arena, key, key_bytes), key_bytes, hash, NULL};
        table->count++;
    }
    entry->value = value;
}

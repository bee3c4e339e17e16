#include "base/arena.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory_failure.h"

// Under AddressSanitizer each allocation gets a block of its own, so that overruns are seen.
#ifdef __SANITIZE_ADDRESS__
enum { BLOCK_BYTES = 1 };
#else
enum { BLOCK_BYTES = 64 * 1024 };
#endif

struct ArenaBlock {
    ArenaBlock *previous;
    size_t used, size;
    int64_t total_bytes; // with all blocks before it
    alignas(max_align_t) char data[];
};

void (*on_out_of_memory)(void);

void *must_realloc(void *data, size_t size_bytes) {
    void *moved = realloc(data, size_bytes ? size_bytes : 1);
    if (moved)
        return moved;
    if (on_out_of_memory)
        on_out_of_memory();
    abort();
}

int64_t arena_bytes(const Arena *arena) {
    return arena->last ? arena->last->total_bytes : 0;
}

void *arena_alloc(Arena *arena, size_t size_bytes) {
    size_t padded = (size_t)round_up((int64_t)size_bytes, alignof(max_align_t));
    ArenaBlock *block = arena->last;
    if (!block || block->size - block->used < padded) {
        size_t size = padded > BLOCK_BYTES ? padded : BLOCK_BYTES;
        block = must_realloc(NULL, sizeof *block + size);
        *block = (ArenaBlock){
            .previous = arena->last, .size = size, .total_bytes = arena_bytes(arena) + (int64_t)size};
        arena->last = block;
    }
    void *data = block->data + block->used;
    block->used += padded;
    return memset(data, 0, size_bytes);
}

void *arena_copy(Arena *arena, const void *data, size_t size_bytes) {
    void *copy = arena_alloc(arena, size_bytes);
    return size_bytes ? memcpy(copy, data, size_bytes) : copy;
}

char *arena_text(Arena *arena, const char *text, size_t length) {
    return memcpy(arena_alloc(arena, length + 1), text, length);
}

char *arena_format(Arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = arena_alloc(arena, size);
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

void arena_free(Arena *arena) {
    while (arena->last) {
        ArenaBlock *previous = arena->last->previous;
        free(arena->last);
        arena->last = previous;
    }
}

void *vector_grow(Arena *arena, void *items, int count, int *capacity, size_t item_bytes) {
    if (count < *capacity)
        return items;
    *capacity = count ? 2 * count : 2;
    void *grown = arena_alloc(arena, (size_t)*capacity * item_bytes);
    return count ? memcpy(grown, items, (size_t)count * item_bytes) : grown;
}

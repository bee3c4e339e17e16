// Memory for descriptions (configs, plans, manifests), released all at once. Not thread-safe.
// These allocations are small and do not report failure: without memory for them the process
// exits with STATUS_RESOURCE. Bulk data uses base/budget.h.
#pragma once

#include "base/portable.h"

typedef struct ArenaBlock ArenaBlock;
typedef struct {
    ArenaBlock *last;
} Arena;

// Zeroed, and aligned for any type.
__attribute__((returns_nonnull)) void *arena_alloc(Arena *arena, size_t size_bytes);
void *arena_copy(Arena *arena, const void *data, size_t size_bytes);
char *arena_text(Arena *arena, const char *text, size_t length);
PRINTF_LIKE(2) char *arena_format(Arena *arena, const char *format, ...);
void arena_free(Arena *arena);
// All that it has taken from the system.
int64_t arena_bytes(const Arena *arena);

#define NEW(arena, type) ((type *)arena_alloc(arena, sizeof(type)))
#define NEW_ARRAY(arena, type, count) ((type *)arena_alloc(arena, sizeof(type) * (size_t)(count)))

// realloc with the same policy on failure.
__attribute__((returns_nonnull)) void *must_realloc(void *data, size_t size_bytes);

// A growing array in an arena. PUSH may move the items.
#define VECTOR(type)                                                                                         \
    struct {                                                                                                 \
        type *items;                                                                                         \
        int count, capacity;                                                                                 \
    }
#define PUSH(arena, vector, ...)                                                                             \
    ((vector).items =                                                                                        \
         vector_grow(arena, (vector).items, (vector).count, &(vector).capacity, sizeof *(vector).items),     \
     (vector).items[(vector).count] = (__VA_ARGS__), (void)(vector).count++)
// Visits a pointer to each item.
// NOLINTBEGIN(bugprone-macro-parentheses): `item` is a name to declare
#define EACH(item, vector)                                                                                   \
    for (__typeof__(*(vector).items) *item = (vector).items; item && item < (vector).items + (vector).count; \
         item++)
// NOLINTEND(bugprone-macro-parentheses)

void *vector_grow(Arena *arena, void *items, int count, int *capacity, size_t item_bytes);

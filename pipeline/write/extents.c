#include "pipeline/write/extents.h"

#include <string.h>
#include <zlib.h>

static const int64_t MOST_JOINED_BYTES = 64 * MIB;

static void join_to_next(Extents *extents, int at) {
    if (at < 0 || at + 1 >= extents->list.count)
        return;
    Extent *first = &extents->list.items[at], *second = first + 1;
    if (first->offset + first->size_bytes != second->offset ||
        first->size_bytes + second->size_bytes > MOST_JOINED_BYTES)
        return;
    first->crc = crc32_combine(first->crc, second->crc, second->size_bytes);
    first->size_bytes += second->size_bytes;
    memmove(second, second + 1, (size_t)(--extents->list.count - at - 1) * sizeof *second);
}

// Tiles end nearly in order, so the place is near the end.
void extents_add(Extents *extents, Extent extent) {
    int at = extents->list.count;
    PUSH(&extents->arena, extents->list, extent);
    for (Extent *items = extents->list.items; at && items[at - 1].offset > extent.offset; at--)
        items[at] = items[at - 1];
    extents->list.items[at] = extent;
    join_to_next(extents, at);
    join_to_next(extents, at - 1);
}

Status extents_serialize(Extents *extents, Stream *stream) {
    Extent batch[1024];
    int count = extents->list.count;
    TRY(MOVE(stream, count));
    for (int first = 0; first < count; first += COUNT_OF(batch)) {
        int64_t length = min64(COUNT_OF(batch), count - first);
        TRY(stream_move(stream, stream->reads ? batch : extents->list.items + first,
                        length * (int64_t)sizeof *batch));
        for (int k = 0; stream->reads && k < length; k++)
            extents_add(extents, batch[k]);
    }
    return STATUS_OK;
}

void extents_clear(Extents *extents) {
    arena_free(&extents->arena);
    *extents = (Extents){0};
}

#include "pipeline/write/open_chunks.h"

#include <stdlib.h>
#include <string.h>

OpenChunk *open_chunks_find(OpenChunks *chunks, ChunkPlace place) {
    EACH (chunk, chunks->list)
        if (chunk->place.first == place.first)
            return chunk;
    char *data = chunks->spares.count
                     ? chunks->spares.items[--chunks->spares.count]
                     : memset(must_realloc(NULL, (size_t)place.size_bytes), 0, (size_t)place.size_bytes);
    place.filled = 0;
    PUSH(&chunks->arena, chunks->list, (OpenChunk){place, data});
    return &chunks->list.items[chunks->list.count - 1];
}

OpenChunk open_chunks_remove(OpenChunks *chunks, OpenChunk *chunk) {
    OpenChunk removed = *chunk;
    *chunk = chunks->list.items[--chunks->list.count];
    return removed;
}

void open_chunks_reuse(OpenChunks *chunks, char *zeroed) {
    PUSH(&chunks->arena, chunks->spares, zeroed);
}

static Status move_data(const OpenChunk *chunk, Stream *stream) {
    uint8_t part[64 * 1024] = {0};
    for (int64_t done = 0; done < chunk->place.size_bytes; done += sizeof part) {
        int64_t length = min64(sizeof part, chunk->place.size_bytes - done);
        uint8_t *own = (uint8_t *)chunk->data + done;
        TRY(stream_move(stream, stream->reads ? part : own, length));
        for (int64_t k = 0; stream->reads && k < length; k++)
            own[k] |= part[k];
    }
    return STATUS_OK;
}

Status open_chunks_serialize(OpenChunks *chunks, Stream *stream) {
    int count = chunks->list.count;
    TRY(MOVE(stream, count));
    for (int k = 0; k < count; k++) {
        ChunkPlace place = stream->reads ? (ChunkPlace){0} : chunks->list.items[k].place;
        TRY(MOVE(stream, place));
        OpenChunk *chunk = open_chunks_find(chunks, place);
        chunk->place.filled += stream->reads ? place.filled : 0;
        TRY(move_data(chunk, stream));
    }
    return STATUS_OK;
}

void open_chunks_clear(OpenChunks *chunks) {
    EACH (chunk, chunks->list)
        free(chunk->data);
    EACH (spare, chunks->spares)
        free(*spare);
    arena_free(&chunks->arena);
    *chunks = (OpenChunks){0};
}

#include "pipeline/write/fragments.h"

#include <stdlib.h>
#include <string.h>

#include "base/os.h"

static void remove_at(Fragments *fragments, int at) {
    Fragment *fragment = &fragments->list.items[at];
    free(fragment->data);
    memmove(fragment, fragment + 1, (size_t)(--fragments->list.count - at) * sizeof *fragment);
}

static bool join_to_next(Fragments *fragments, int at) {
    if (at < 0 || at + 1 >= fragments->list.count)
        return false;
    Fragment *first = &fragments->list.items[at], *second = first + 1;
    if (first->offset + first->size_bytes != second->offset || second->offset % fragments->page_bytes == 0)
        return false;
    first->data = must_realloc(first->data, (size_t)(first->size_bytes + second->size_bytes));
    memcpy(first->data + first->size_bytes, second->data, (size_t)second->size_bytes);
    first->size_bytes += second->size_bytes;
    remove_at(fragments, at + 1);
    return true;
}

static Status write_and_remove(Fragments *fragments, int fd, int at) {
    const Fragment *fragment = &fragments->list.items[at];
    int error = write_fully(fd, fragment->data, fragment->size_bytes, fragment->offset);
    remove_at(fragments, at);
    return error ? FAIL(STATUS_OUTPUT, "%s", strerror(error)) : STATUS_OK;
}

Status fragments_add(Fragments *fragments, int fd, const void *data, int64_t size_bytes, int64_t offset) {
    if (size_bytes == 0)
        return STATUS_OK;
    Fragment added = {offset, size_bytes,
                      memcpy(must_realloc(NULL, (size_t)size_bytes), data, (size_t)size_bytes)};
    int at = fragments->list.count;
    PUSH(&fragments->arena, fragments->list, added);
    for (Fragment *items = fragments->list.items; at && items[at - 1].offset > offset; at--)
        items[at] = items[at - 1];
    fragments->list.items[at] = added;
    join_to_next(fragments, at);
    at -= join_to_next(fragments, at - 1);
    return fragments->list.items[at].size_bytes == fragments->page_bytes ? write_and_remove(fragments, fd, at)
                                                                         : STATUS_OK;
}

static Status receive(Fragments *fragments, int fd, int count, char *page, Stream *stream) {
    for (int64_t place[2]; count; count--) {
        TRY(MOVE(stream, place));
        TRY(stream_move(stream, page, place[1]));
        TRY(fragments_add(fragments, fd, page, place[1], place[0]));
    }
    return STATUS_OK;
}

Status fragments_combine(Fragments *fragments, int fd, Stream *stream) {
    int count = fragments->list.count;
    TRY(MOVE(stream, count));
    if (stream->reads) {
        char *page = must_realloc(NULL, (size_t)fragments->page_bytes);
        Status status = receive(fragments, fd, count, page, stream);
        free(page);
        return status;
    }
    EACH (fragment, fragments->list) {
        int64_t place[] = {fragment->offset, fragment->size_bytes};
        TRY(MOVE(stream, place));
        TRY(stream_move(stream, fragment->data, fragment->size_bytes));
    }
    fragments_clear(fragments);
    return STATUS_OK;
}

Status fragments_flush(Fragments *fragments, int fd) {
    while (fragments->list.count)
        TRY(write_and_remove(fragments, fd, fragments->list.count - 1));
    return STATUS_OK;
}

void fragments_clear(Fragments *fragments) {
    EACH (fragment, fragments->list)
        free(fragment->data);
    arena_free(&fragments->arena);
    *fragments = (Fragments){.page_bytes = fragments->page_bytes};
}

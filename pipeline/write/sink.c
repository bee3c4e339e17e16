#include "pipeline/write/sink.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/os.h"
#include "kernels/codecs/codecs.h"
#include "pipeline/write/overwrite.h"

Sink *sink_new(Arena *arena, Result *result, const char *target, int64_t page_bytes) {
    Sink *sink = NEW(arena, Sink);
    *sink = (Sink){.result = result,
                   .target = target,
                   .is_spool = !shape_is_decided(&result->shape),
                   .fd = -1,
                   .page_bytes = page_bytes,
                   .log = NEW(arena, WriteLog)};
    *sink->log = (WriteLog){.lock = PTHREAD_MUTEX_INITIALIZER, .fragments = {page_bytes}};
    return sink;
}

int64_t sink_bytes(const Sink *sink) {
    return shape_count(&sink->result->shape) * type_size(sink->result->type);
}

void sink_reset(const Sink *sink) {
    extents_clear(&sink->log->extents);
    fragments_clear(&sink->log->fragments);
}

static Status with_target(const Sink *sink, Status status) {
    return status == STATUS_OUTPUT ? cannot_write(sink->target, failure_text()) : status;
}

// Where the result's first byte is in sink->fd.
static int64_t base_of(const Sink *sink) {
    return sink->is_spool ? 0 : sink->offset;
}

// The whole pages of a stretch of a file are [first, end).
typedef struct {
    int64_t first, end;
} Pages;

static Pages whole_pages(const Sink *sink, int64_t offset, int64_t end) {
    int64_t first = min64(round_up(offset, sink->page_bytes), end);
    return (Pages){first, max64(first, end - end % sink->page_bytes)};
}

Status sink_write(const Sink *sink, const void *data, int64_t size_bytes, int64_t offset_bytes) {
    const char *bytes = data;
    int64_t offset = base_of(sink) + offset_bytes, end = offset + size_bytes;
    Pages pages = whole_pages(sink, offset, end);
    Extent extent = {offset_bytes, size_bytes, crc32_of(data, size_bytes)};
    int error = write_fully(sink->fd, bytes + (pages.first - offset), pages.end - pages.first, pages.first);
    if (error)
        return cannot_write(sink->target, strerror(error));
    // Starting the disk now leaves little for the final sync to wait for.
    if (!sink->is_spool && size_bytes >= 256 * KIB)
        sync_file_range(sink->fd, offset, size_bytes, SYNC_FILE_RANGE_WRITE);

    WriteLog *log = sink->log;
    pthread_mutex_lock(&log->lock);
    extents_add(&log->extents, extent);
    Status status = fragments_add(&log->fragments, sink->fd, bytes, pages.first - offset, offset);
    if (status == STATUS_OK)
        status = fragments_add(&log->fragments, sink->fd, bytes + (pages.end - offset), end - pages.end,
                               pages.end);
    pthread_mutex_unlock(&log->lock);
    return with_target(sink, status);
}

Status sink_combine(const Sink *sink, Stream *stream) {
    TRY(extents_serialize(&sink->log->extents, stream));
    if (!stream->reads)
        extents_clear(&sink->log->extents);
    return with_target(sink, fragments_combine(&sink->log->fragments, sink->fd, stream));
}

Status sink_flush(const Sink *sink) {
    return with_target(sink, fragments_flush(&sink->log->fragments, sink->fd));
}

int sink_check(const Sink *sink, const Extent *extent, bool *is_intact) {
    uint64_t crc;
    int error = file_crc(sink->fd, base_of(sink) + extent->offset, extent->size_bytes, &crc);
    *is_intact = !error && crc == extent->crc;
    return error == ENODATA ? 0 : error;
}

// `first` and `end` are offsets in the result file.
static Status copy_stretch(const Sink *sink, int to_fd, int64_t first, int64_t end, bool frees) {
    for (off_t from = first - sink->offset, to = first; to < end;) {
        ssize_t copied = copy_file_range(sink->fd, &from, to_fd, &to, (size_t)(end - to), 0);
        if (copied == 0 || (copied < 0 && errno != EINTR))
            return cannot_write(sink->target, copied ? strerror(errno) : "a spool has been cut short");
    }
    if (frees && end > first)
        fallocate(sink->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, first - sink->offset, end - first);
    return STATUS_OK;
}

Status sink_copy_spool(const Sink *sink, int to_fd, int share, int n_shares, bool frees) {
    int64_t end = sink->offset + sink_bytes(sink), step = round_up(8 * MIB, sink->page_bytes);
    Pages pages = whole_pages(sink, sink->offset, end);
    if (share == 0) {
        TRY(copy_stretch(sink, to_fd, sink->offset, pages.first, false));
        TRY(copy_stretch(sink, to_fd, pages.end, end, false));
    }
    for (int64_t at = pages.first + share * step; at < pages.end; at += n_shares * step)
        TRY(copy_stretch(sink, to_fd, at, min64(at + step, pages.end), frees));
    return STATUS_OK;
}

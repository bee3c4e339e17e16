#include "pipeline/write/chunk_spool.h"

#include <errno.h>
#include <fcntl.h>
#include <zlib.h>

#include "base/os.h"
#include "kernels/codecs/codecs.h"
#include "pipeline/write/objects.h"

// Many times the largest chunk. A single rank has one endless segment.
static const int64_t SEGMENT_BYTES = 8 * MIB, WRITEBACK_BYTES = 8 * MIB;

SpoolCursor spool_cursor(const Extents *written, int rank, int n_ranks, int64_t page_bytes) {
    const Extent *last = written->list.count ? &written->list.items[written->list.count - 1] : &(Extent){0};
    int64_t segment_bytes = round_up(SEGMENT_BYTES, page_bytes),
            start = round_up(last->offset + last->size_bytes, page_bytes) + rank * segment_bytes;
    return (SpoolCursor){start, n_ranks > 1 ? start + segment_bytes : INT64_MAX, segment_bytes,
                         (n_ranks - 1) * segment_bytes};
}

int64_t spool_take(SpoolCursor *cursor, int64_t size_bytes) {
    if (cursor->next + size_bytes > cursor->end) {
        cursor->next = cursor->end + cursor->others_bytes;
        cursor->end = cursor->next + cursor->segment_bytes;
    }
    cursor->next += size_bytes;
    return cursor->next - size_bytes;
}

typedef struct {
    int fd, to_fd;
    const Shape *shape;
    hid_t dataset;
    Buffer chunk;
    int64_t unstarted_bytes; // that the disk has not been told of
} Copying;

static Status changed(void) {
    return FAIL(STATUS_OUTPUT,
                "its unfinished chunks have been changed; another run may have written to them");
}

static Status read_part(const Copying *copying, void *data, int64_t size_bytes, Extent *done) {
    int error = read_fully(copying->fd, data, size_bytes, done->offset + done->size_bytes);
    if (error)
        return error == ENODATA ? changed() : FAIL(STATUS_OUTPUT, "%s", strerror(error));
    done->crc = crc32_combine(done->crc, crc32_of(data, size_bytes), size_bytes);
    done->size_bytes += size_bytes;
    return STATUS_OK;
}

static Status put_chunk(Copying *copying, ChunkHeader header) {
    hsize_t origin[MAX_RANK];
    for (int64_t a = copying->shape->rank - 1, rest = header.first; a >= 0;
         rest /= copying->shape->extent[a--])
        origin[a] = (hsize_t)(rest % copying->shape->extent[a]);
    if (!went_well(H5Dwrite_chunk(copying->dataset, H5P_DEFAULT, 0, origin, (size_t)header.size_bytes,
                                  copying->chunk.data)))
        return FAIL(STATUS_OUTPUT, "%s", objects_failure());
    // Starting the disk now leaves little for the final sync to wait for.
    copying->unstarted_bytes += header.size_bytes;
    if (copying->unstarted_bytes >= WRITEBACK_BYTES) {
        sync_file_range(copying->to_fd, 0, 0, SYNC_FILE_RANGE_WRITE);
        copying->unstarted_bytes = 0;
    }
    return STATUS_OK;
}

// A run that had only stalled when this one took its files over would append other chunks at the same places.
static Status copy_extent(Copying *copying, const Extent *extent) {
    Extent done = {extent->offset};
    while (done.size_bytes < extent->size_bytes) {
        ChunkHeader header;
        TRY(read_part(copying, &header, sizeof header, &done));
        if (header.size_bytes < 1 || header.size_bytes > copying->chunk.size_bytes || header.first < 0 ||
            header.first >= shape_count(copying->shape))
            return changed();
        TRY(read_part(copying, copying->chunk.data, header.size_bytes, &done));
        TRY(put_chunk(copying, header));
    }
    return done.crc == extent->crc ? STATUS_OK : changed();
}

Status spool_copy_chunks(int fd, const Extents *extents, const Result *result, hid_t dataset, int to_fd) {
    Copying copying = {fd, to_fd, &result->shape, dataset};
    Status status = buffer_reserve(&copying.chunk, encoded_bound(format_chunks(result).size_bytes));
    for (int k = 0; status == STATUS_OK && k < extents->list.count; k++)
        status = copy_extent(&copying, &extents->list.items[k]);
    buffer_free(&copying.chunk);
    return status;
}

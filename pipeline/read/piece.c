#include "pipeline/read/piece.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/input_info.h"
#include "base/os.h"
#include "pipeline/h5/activity.h"

void reader_free(Reader *reader) {
    decoder_free(&reader->decoder);
    buffer_free(&reader->stored);
    buffer_free(&reader->chunk);
    buffer_free(&reader->bounce);
    buffer_free(&reader->rows);
}

static Status reserve_bounce(Reader *reader, int64_t size_bytes) {
    reader->span.store = NULL;
    return buffer_reserve(&reader->bounce, size_bytes);
}

// Whether axes from `first` on are laid out as a dense array.
static bool is_dense_from(const Piece *piece, const int64_t *stride, int first) {
    int64_t expected = piece->record_bytes;
    for (int a = piece->from.shape.rank - 1; a >= first; expected *= piece->from.shape.extent[a--])
        if (piece->from.shape.extent[a] > 1 && stride[a] != expected)
            return false;
    return true;
}

bool piece_is_dense(const Piece *piece) {
    return is_dense_from(piece, piece->to_stride, 0);
}

void piece_fill(const Piece *piece, const char *record) {
    static const int64_t no_stride[MAX_RANK] = {0};
    copy_strided(&piece->from.shape, piece->record_bytes, piece->to, piece->to_stride, record, no_stride);
}

// Turns the strides of an array into those of the piece within it. Gives the offset of its first record.
static int64_t narrow_strides(const Piece *piece, int64_t *stride) {
    int64_t offset = 0;
    for (int a = 0; a < piece->from.shape.rank; a++) {
        offset += piece->from.start[a] * stride[a];
        stride[a] *= piece->from.shape.extent[a] > 1 ? piece->from.step[a] : 1;
    }
    return offset;
}

// The same for a dense array.
static int64_t locate(const Piece *piece, const Shape *shape, int64_t *stride) {
    shape_strides(shape, piece->record_bytes, stride);
    return narrow_strides(piece, stride);
}

void piece_copy(const Piece *piece, const Shape *shape, const char *array) {
    int64_t stride[MAX_RANK], offset = locate(piece, shape, stride);
    copy_strided(&piece->from.shape, piece->record_bytes, piece->to, piece->to_stride, array + offset,
                 stride);
}

// Fills `size_bytes` of each record, from `offset` on.
static void copy_field(const Piece *piece, int64_t offset, int64_t size_bytes, const char *array,
                       const int64_t *array_stride) {
    int64_t stride[MAX_RANK];
    memcpy(stride, array_stride, sizeof stride);
    const char *first = array + narrow_strides(piece, stride);
    copy_strided(&piece->from.shape, size_bytes, piece->to + offset, piece->to_stride, first, stride);
}

void piece_copy_array(const Piece *piece, const MemoryArray *array) {
    copy_field(piece, 0, type_size(array->type), array->data, array->stride);
    if (array->mask)
        copy_field(piece, type_size(array->type), 1, array->mask, array->mask_stride);
}

static Status read_range(Reader *reader, int fd, void *data, int64_t size_bytes, int64_t offset,
                         const char *label) {
    double start = now_seconds();
    int error = read_fully(fd, data, size_bytes, offset);
    reader->totals.read_seconds += now_seconds() - start;
    reader->totals.bytes_read += size_bytes;
    return !error ? STATUS_OK
                  : FAIL(STATUS_INPUT, "%s cannot be read: %s", label,
                         error == ENODATA ? "the file is shorter than it should be" : strerror(error));
}

typedef struct {
    Reader *reader;
    const Piece *piece;
    int fd;
    const char *label;
    int64_t stride[MAX_RANK];
    int64_t span_bytes[MAX_RANK + 1]; // in the file, of the axes from this one on
    int close_from;                   // from this axis on, no gap is worth a read of its own
} Strided;

// Reads the axes from `axis` on: straight to their place if both sides are dense, through a buffer
// if the gaps are small, and otherwise one position at a time.
static Status read_axes(const Strided *job, int axis, int64_t offset, char *to) {
    const Piece *piece = job->piece;
    const Shape *shape = &piece->from.shape;
    if (is_dense_from(piece, job->stride, axis) && is_dense_from(piece, piece->to_stride, axis))
        return read_range(job->reader, job->fd, to, job->span_bytes[axis], offset, job->label);
    int64_t count = shape->extent[axis], inner_bytes = job->span_bytes[axis + 1];
    bool inner_is_direct = inner_bytes >= 16 * KIB && is_dense_from(piece, job->stride, axis + 1) &&
                           is_dense_from(piece, piece->to_stride, axis + 1);
    if (axis < job->close_from || inner_bytes > READ_AHEAD_BYTES || inner_is_direct) {
        for (int64_t i = 0; i < count; i++)
            TRY(read_axes(job, axis + 1, offset + i * job->stride[axis], to + i * piece->to_stride[axis]));
        return STATUS_OK;
    }
    Shape part = {.rank = shape->rank - axis};
    memcpy(part.extent, shape->extent + axis, (size_t)part.rank * sizeof(int64_t));
    for (int64_t i = 0; i < count; i += part.extent[0]) {
        part.extent[0] = min64(count - i, 1 + (READ_AHEAD_BYTES - inner_bytes) / job->stride[axis]);
        int64_t size_bytes = (part.extent[0] - 1) * job->stride[axis] + inner_bytes;
        TRY(reserve_bounce(job->reader, size_bytes));
        TRY(read_range(job->reader, job->fd, job->reader->bounce.data, size_bytes,
                       offset + i * job->stride[axis], job->label));
        copy_strided(&part, piece->record_bytes, to + i * piece->to_stride[axis], piece->to_stride + axis,
                     job->reader->bounce.data, job->stride + axis);
    }
    return STATUS_OK;
}

Status piece_pread(Reader *reader, const Piece *piece, const Shape *shape, int fd, int64_t offset,
                   const char *label) {
    Strided job = {.reader = reader, .piece = piece, .fd = fd, .label = label};
    offset += locate(piece, shape, job.stride);
    job.span_bytes[shape->rank] = piece->record_bytes;
    for (int a = shape->rank - 1; a >= 0; a--) {
        int64_t count = piece->from.shape.extent[a];
        job.span_bytes[a] = (count - 1) * job.stride[a] + job.span_bytes[a + 1];
        if (count > 1 && job.stride[a] - job.span_bytes[a + 1] > 4 * KIB && !job.close_from)
            job.close_from = a + 1;
    }
    return read_axes(&job, 0, offset, piece->to);
}

static Status read_selection(const Store *store, const Selection *from, void *data) {
    h5_set_current_file(store->path);
    hsize_t start[MAX_RANK], step[MAX_RANK], count[MAX_RANK];
    for (int a = 0; a < from->shape.rank; a++)
        start[a] = (hsize_t)from->start[a], step[a] = (hsize_t)from->step[a],
        count[a] = (hsize_t)from->shape.extent[a];
    SCOPED hid_t file_space = H5Dget_space(store->dataset);
    SCOPED hid_t memory_space = h5_space(&from->shape);
    if ((!from->shape.rank ||
         H5Sselect_hyperslab(file_space, H5S_SELECT_SET, start, step, count, NULL) >= 0) &&
        H5Dread(store->dataset, store->record_type, memory_space, file_space, H5P_DEFAULT, data) >= 0)
        return STATUS_OK;
    return FAIL(STATUS_INPUT, "%s %s", store->label,
                store->lacked_filter ? store->lacked_filter : h5_fault().text);
}

// About how many chunks a selection touches. The last axes of a virtual dataset are taken for its sources'.
static int64_t chunks_touched(const Store *store, const Selection *from) {
    int64_t count = 1;
    for (int a = 0; store->stored_chunk && a < from->shape.rank; a++) {
        int own = a + store->stored_chunk->rank - from->shape.rank;
        int64_t length = from->shape.extent[a], span = (length - 1) * from->step[a] + 1;
        count *= own < 0 ? length : min64(length, ceil_div(span, store->stored_chunk->extent[own]));
    }
    return count;
}

// H5Dread takes some kilobytes for each chunk that one call touches.
static Status read_in_halves(const Store *store, Selection from, char *data) {
    enum { MOST_CHUNKS = 256 };
    if (chunks_touched(store, &from) <= MOST_CHUNKS)
        return read_selection(store, &from, data);
    int a = 0;
    while (from.shape.extent[a] == 1)
        a++;
    int64_t length = from.shape.extent[a];
    from.shape.extent[a] = length / 2;
    TRY(read_in_halves(store, from, data));
    data += shape_count(&from.shape) * store->record_bytes;
    from.start[a] += length / 2 * from.step[a];
    from.shape.extent[a] = length - length / 2;
    return read_in_halves(store, from, data);
}

Status piece_h5dread(Reader *reader, const Piece *piece, const Store *store) {
    int64_t count = shape_count(&piece->from.shape);
    Piece dense = *piece;
    if (!piece_is_dense(piece)) {
        TRY(reserve_bounce(reader, count * piece->record_bytes));
        dense.to = reader->bounce.data;
        shape_strides(&piece->from.shape, piece->record_bytes, dense.to_stride);
    }
    piece_fill(&dense,
               store->fill); // H5Dread leaves what was never written untouched, if so told at creation
    h5_lock();
    double start = now_seconds();
    Status status = read_in_halves(store, piece->from, dense.to);
    reader->totals.read_seconds += now_seconds() - start;
    h5_unlock();
    // libhdf5 does not say what it read, so this is the piece's share of the storage.
    reader->totals.bytes_read +=
        llround((double)store->storage_bytes * ((double)count / (double)shape_count(&store->shape)));
    if (status == STATUS_OK && dense.to != piece->to)
        copy_strided(&piece->from.shape, piece->record_bytes, piece->to, piece->to_stride, dense.to,
                     dense.to_stride);
    return status;
}

// Leaves entry->size_bytes 0 if libhdf5 has no such chunk, or will not say.
static Status fetch_through_library(Reader *reader, const Store *store, const int64_t *origin,
                                    ChunkEntry *entry, char *plain) {
    hsize_t offset[MAX_RANK], size = 0;
    for (int a = 0; a < store->shape.rank; a++)
        offset[a] = (hsize_t)origin[a];
    if (H5Dget_chunk_storage_size(store->dataset, offset, &size) < 0 || size == 0 ||
        size > 2 * (hsize_t)store_chunk_bytes(store) + MIB)
        return STATUS_OK;
    if (plain && (int64_t)size != store_chunk_bytes(store))
        return STATUS_OK;
    if (!plain)
        TRY(buffer_reserve(&reader->stored, (int64_t)size));
    char *to = plain ? plain : reader->stored.data;
#if H5_VERSION_GE(2, 0, 0)
    herr_t result =
        H5Dread_chunk2(store->dataset, H5P_DEFAULT, offset, &entry->skipped_filters, to, &(size_t){size});
#else
    herr_t result = H5Dread_chunk(store->dataset, H5P_DEFAULT, offset, &entry->skipped_filters, to);
#endif
    entry->size_bytes = result < 0 ? 0 : (int64_t)size;
    reader->totals.bytes_read += entry->size_bytes;
    return STATUS_OK;
}

int64_t chunk_records(const Store *store, const int64_t *origin) {
    int64_t count = 1;
    for (int a = 0; a < store->shape.rank; a++)
        count *= min64(store->chunk.extent[a], store->shape.extent[a] - origin[a]);
    return count;
}

// Without an index the chunk is fetched too: into `plain`, for a store without filters, or else
// reader->stored.
static Status find_stored(Reader *reader, const Store *store, const int64_t *origin, ChunkEntry *entry,
                          char *plain) {
    if (!store->index) {
        h5_lock();
        double start = now_seconds();
        Status status = fetch_through_library(reader, store, origin, entry, plain);
        reader->totals.read_seconds += now_seconds() - start;
        // H5Dread comes next, and may meet these filters.
        for (int k = 0; entry->size_bytes == 0 && k < store->n_filters; k++)
            filter_offer_to_library(&store->filters[k]);
        h5_unlock();
        return status;
    }
    *entry = *chunk_index_find(store, chunk_number(store, origin));
    if (entry->size_bytes == 0 || entry->size_bytes > 2 * store_chunk_bytes(store) + MIB)
        return FAIL(STATUS_INPUT, "%s has a damaged chunk index", store->label);
    return STATUS_OK;
}

Status chunk_locate(Reader *reader, const Store *store, const int64_t *origin, ChunkEntry *entry) {
    *entry = (ChunkEntry){0};
    TRY(find_stored(reader, store, origin, entry, NULL));
    if (store->edges_unfiltered && chunk_records(store, origin) < shape_count(&store->chunk))
        entry->skipped_filters = UINT32_MAX;
    return STATUS_OK;
}

Status chunk_read(Reader *reader, const Store *store, const ChunkEntry *entry, char *stored) {
    return read_range(reader, store->fd, stored, entry->size_bytes, entry->offset, store->label);
}

Status chunks_read_together(Reader *reader, const Store *store, int64_t offset, int64_t end) {
    TRY(reserve_bounce(reader, end - offset));
    TRY(read_range(reader, store->fd, reader->bounce.data, end - offset, offset, store->label));
    reader->span.store = store, reader->span.offset = offset, reader->span.end = end;
    return STATUS_OK;
}

const char *chunk_at_hand(const Reader *reader, const Store *store, const ChunkEntry *entry) {
    return reader->span.store == store && entry->offset >= reader->span.offset &&
                   entry->offset + entry->size_bytes <= reader->span.end
               ? reader->bounce.data + (entry->offset - reader->span.offset)
               : NULL;
}

Status chunk_fetch(Reader *reader, const Store *store, const int64_t *origin, char *chunk) {
    Piece inside = {.from.shape.rank = store->shape.rank, .to = chunk, .record_bytes = store->record_bytes};
    shape_strides(&store->chunk, store->record_bytes, inside.to_stride);
    for (int a = 0; a < store->shape.rank; a++) {
        inside.from.start[a] = origin[a];
        inside.from.step[a] = 1;
        inside.from.shape.extent[a] = min64(store->chunk.extent[a], store->shape.extent[a] - origin[a]);
    }
    reader->totals.bytes_decoded += shape_count(&inside.from.shape) * store->record_bytes;
    ChunkEntry entry = {0};
    bool lands_in_place = !store->index && store->n_filters == 0;
    if (store->kind == STORE_CHUNKED)
        TRY(lands_in_place ? find_stored(reader, store, origin, &entry, chunk)
                           : chunk_locate(reader, store, origin, &entry));
    if (entry.size_bytes == 0) // only H5Dread can tell an unwritten chunk from a damaged index
        return piece_h5dread(reader, &inside, store);
    if (lands_in_place)
        return STATUS_OK;

    const char *at_hand = store->index ? chunk_at_hand(reader, store, &entry) : NULL;
    if (store->index && !at_hand) {
        TRY(buffer_reserve(&reader->stored, entry.size_bytes));
        TRY(chunk_read(reader, store, &entry, reader->stored.data));
    }
    double start = now_seconds();
    Status status = chunk_decode(&reader->decoder, store->filters, store->n_filters, entry.skipped_filters,
                                 at_hand ? at_hand : reader->stored.data, entry.size_bytes, chunk,
                                 store_chunk_bytes(store));
    reader->totals.decode_seconds += now_seconds() - start;
    if (status == STATUS_OK)
        return STATUS_OK;
    Shape position = store->chunk;
    memcpy(position.extent, origin, (size_t)position.rank * sizeof(int64_t));
    return FAIL(status, "%s: the chunk at %s cannot be decoded: %s", store->label, shape_text(&position).text,
                failure_text());
}

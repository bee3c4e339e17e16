#include "pipeline/write/sink.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/os.h"
#include "base/team.h"
#include "pipeline/write/overwrite.h"

static SpoolCursor cursor_after_log(const Sink *sink) {
    return spool_cursor(&sink->log->extents, sink->writers.own, sink->writers.count,
                        sink->writers.page_bytes);
}

Sink *sink_new(Arena *arena, Result *result, const char *target, Writers writers, Workbenches *benches) {
    Sink *sink = NEW(arena, Sink);
    bool is_late = !shape_is_decided(&result->shape);
    *sink = (Sink){.result = result,
                   .target = target,
                   .is_spool = is_late || written_compression(result),
                   .is_late = is_late,
                   .fd = -1,
                   .writers = writers,
                   .log = NEW(arena, WriteLog),
                   .benches = benches};
    *sink->log = (WriteLog){.lock = PTHREAD_MUTEX_INITIALIZER, .fragments = {writers.page_bytes}};
    sink->log->cursor = cursor_after_log(sink);
    return sink;
}

int64_t sink_bytes(const Sink *sink) {
    return shape_count(&sink->result->shape) * type_size(written_type(sink->result));
}

static void free_workbenches(Workbenches *benches) {
    for (Workbench *bench; (bench = benches->idle); free(bench)) {
        benches->idle = bench->next;
        encoder_free(&bench->encoder);
        buffer_free(&bench->out);
    }
}

static void forget_writes(WriteLog *log) {
    extents_clear(&log->extents);
    open_chunks_clear(&log->chunks);
    log->counts = (FillCounts){0};
}

void sink_reset(const Sink *sink) {
    forget_writes(sink->log);
    fragments_clear(&sink->log->fragments);
    free_workbenches(sink->benches);
    sink->log->cursor = cursor_after_log(sink);
}

void sink_resume(const Sink *sink) {
    sink->log->cursor = cursor_after_log(sink);
    if (sink->writers.own)
        forget_writes(sink->log);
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
    int64_t first = min64(round_up(offset, sink->writers.page_bytes), end);
    return (Pages){first, max64(first, end - end % sink->writers.page_bytes)};
}

// Starting the disk now leaves little for the final sync to wait for. A small write that ends a stretch
// starts an earlier one, which the other threads have probably finished with.
static void start_writeback(int fd, int64_t offset, int64_t end) {
    const int64_t stretch = 2 * MIB, earlier = (end / stretch - 3) * stretch;
    if (end - offset >= 256 * KIB)
        sync_file_range(fd, offset, end - offset, SYNC_FILE_RANGE_WRITE);
    else if (end / stretch > offset / stretch && earlier >= 0)
        sync_file_range(fd, earlier, stretch, SYNC_FILE_RANGE_WRITE);
}

static Status write_bytes(const Sink *sink, const void *data, int64_t size_bytes, int64_t offset_bytes) {
    const char *bytes = data;
    int64_t offset = base_of(sink) + offset_bytes, end = offset + size_bytes;
    Pages pages = whole_pages(sink, offset, end);
    Extent extent = {offset_bytes, size_bytes, crc32_of(data, size_bytes)};
    int error = write_fully(sink->fd, bytes + (pages.first - offset), pages.end - pages.first, pages.first);
    if (error)
        return cannot_write(sink->target, strerror(error));
    if (!sink->is_spool)
        start_writeback(sink->fd, offset, end);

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

static Workbench *borrow_workbench(Workbenches *benches) {
    pthread_mutex_lock(&benches->lock);
    Workbench *bench = benches->idle;
    benches->idle = bench ? bench->next : NULL;
    pthread_mutex_unlock(&benches->lock);
    return bench ? bench : memset(must_realloc(NULL, sizeof *bench), 0, sizeof *bench);
}

static void return_workbench(Workbenches *benches, Workbench *bench) {
    pthread_mutex_lock(&benches->lock);
    bench->next = benches->idle;
    benches->idle = bench;
    pthread_mutex_unlock(&benches->lock);
}

// Some of a result's elements, as its stage has them.
typedef struct {
    const char *data;
    const uint8_t *valid;
    int64_t first, count;
} Run;

// Splits off up to `most` elements from the front.
static Run take_front(const Sink *sink, Run *run, int64_t most) {
    Run front = {run->data, run->valid, run->first, min64(most, run->count)};
    *run = (Run){run->data + front.count * type_size(sink->result->type),
                 run->valid ? run->valid + front.count : NULL, run->first + front.count,
                 run->count - front.count};
    return front;
}

static bool needs_cast(const Sink *sink, Run run) {
    return format_casts(sink->result) || run.valid;
}

static Status cast_run(const Sink *sink, Run run, void *to) {
    FillCounts counts = {0};
    TRY(cast_elements(sink->result, run.data, run.valid, run.count, to, &counts));
    pthread_mutex_lock(&sink->log->lock);
    fill_counts_add(&sink->log->counts, counts);
    pthread_mutex_unlock(&sink->log->lock);
    return STATUS_OK;
}

static Status write_cast(const Sink *sink, Run run, Buffer *piece) {
    int64_t size = type_size(written_type(sink->result));
    TRY(buffer_reserve(piece, CAST_PIECE_BYTES));
    while (run.count) {
        Run front = take_front(sink, &run, CAST_PIECE_BYTES / size);
        TRY(cast_run(sink, front, piece->data));
        TRY(write_bytes(sink, piece->data, front.count * size, front.first * size));
    }
    return STATUS_OK;
}

static Status append_chunk(const Sink *sink, const OpenChunk *chunk, Workbench *bench) {
    const Result *result = sink->result;
    WriteLog *log = sink->log;
    Encoding job = {&bench->encoder, (const uint8_t *)chunk->data, format_chunks(result).size_bytes,
                    type_size(written_type(result))};
    TRY(buffer_reserve(&bench->out, (int64_t)sizeof(ChunkHeader) + encoded_bound(job.in_bytes)));
    job.out = (uint8_t *)bench->out.data + sizeof(ChunkHeader);
    TRY(chunk_encode(written_compression(result), &job));
    memcpy(bench->out.data, &(ChunkHeader){chunk->place.first, job.out_bytes}, sizeof(ChunkHeader));
    Extent extent = {.size_bytes = (int64_t)sizeof(ChunkHeader) + job.out_bytes};
    extent.crc = crc32_of(bench->out.data, extent.size_bytes);
    pthread_mutex_lock(&log->lock);
    extent.offset = spool_take(&log->cursor, extent.size_bytes);
    extents_add(&log->extents, extent);
    pthread_mutex_unlock(&log->lock);
    int error = write_fully(sink->fd, bench->out.data, extent.size_bytes, extent.offset);
    return error ? cannot_write(sink->target, strerror(error)) : STATUS_OK;
}

// Compresses a chunk that has been removed from the open ones, and keeps its memory for another.
static Status close_chunk(const Sink *sink, OpenChunk chunk) {
    WriteLog *log = sink->log;
    Workbench *bench = borrow_workbench(sink->benches);
    Status status = append_chunk(sink, &chunk, bench);
    return_workbench(sink->benches, bench);
    memset(chunk.data, 0, (size_t)chunk.place.size_bytes);
    pthread_mutex_lock(&log->lock);
    open_chunks_reuse(&log->chunks, chunk.data);
    pthread_mutex_unlock(&log->lock);
    return status;
}

// Threads fill their parts of a chunk side by side.
static Status fill_chunk(const Sink *sink, ChunkPlace place, Run run) {
    WriteLog *log = sink->log;
    int64_t size = type_size(written_type(sink->result));
    pthread_mutex_lock(&log->lock);
    char *to = open_chunks_find(&log->chunks, place)->data + (run.first - place.first) * size;
    pthread_mutex_unlock(&log->lock);
    if (needs_cast(sink, run))
        TRY(cast_run(sink, run, to));
    else
        memcpy(to, run.data, (size_t)(run.count * size));
    pthread_mutex_lock(&log->lock);
    OpenChunk *chunk = open_chunks_find(&log->chunks, place);
    chunk->place.filled += run.count;
    OpenChunk whole = chunk_is_whole(chunk) ? open_chunks_remove(&log->chunks, chunk) : (OpenChunk){0};
    pthread_mutex_unlock(&log->lock);
    return whole.data ? close_chunk(sink, whole) : STATUS_OK;
}

static ChunkPlace chunk_holding(const ChunkGrid *grid, int64_t index) {
    int64_t start = index % grid->span / grid->count * grid->count; // within its span
    return (ChunkPlace){.first = index - index % grid->span + start,
                        .size_bytes = grid->size_bytes,
                        .wanted = min64(grid->count, grid->span - start)};
}

static Status write_chunks(const Sink *sink, Run run) {
    ChunkGrid grid = format_chunks(sink->result);
    while (run.count) {
        ChunkPlace place = chunk_holding(&grid, run.first);
        TRY(fill_chunk(sink, place, take_front(sink, &run, place.first + place.wanted - run.first)));
    }
    return STATUS_OK;
}

static Status write_run(const Sink *sink, Run run) {
    int64_t size = type_size(sink->result->type);
    if (written_compression(sink->result))
        return write_chunks(sink, run);
    if (!needs_cast(sink, run))
        return write_bytes(sink, run.data, run.count * size, run.first * size);
    Workbench *bench = borrow_workbench(sink->benches);
    Status status = write_cast(sink, run, &bench->out);
    return_workbench(sink->benches, bench);
    return status;
}

Status sink_write(const Sink *sink, const void *data, const uint8_t *valid, int64_t first, int64_t count) {
    return write_run(sink, (Run){data, valid, first, count});
}

// Work that threads share between the epochs, a chunk at a time.
typedef struct {
    const Sink *sink;
    const OpenChunk *chunks; // to close; or else
    ChunkGrid grid;          // of a held result to write
} Shares;

static Status close_share(void *context, int64_t k) {
    const Shares *shares = context;
    return close_chunk(shares->sink, shares->chunks[k]);
}

static Status close_chunks(const Sink *sink, int threads, bool only_whole) {
    OpenChunks *chunks = &sink->log->chunks;
    OpenChunk *removed = must_realloc(NULL, (size_t)(chunks->list.count + 1) * sizeof *removed);
    int count = 0;
    for (int k = chunks->list.count - 1; k >= 0; k--)
        if (!only_whole || chunk_is_whole(&chunks->list.items[k]))
            removed[count++] = open_chunks_remove(chunks, &chunks->list.items[k]);
    Status status = parallel_try(threads, count, close_share, &(Shares){sink, removed});
    free(removed);
    return status;
}

static Status write_share(void *context, int64_t k) {
    const Shares *shares = context;
    const Result *result = shares->sink->result;
    const ChunkGrid *grid = &shares->grid;
    int64_t per_span = ceil_div(grid->span, grid->count);
    ChunkPlace place = chunk_holding(grid, k / per_span * grid->span + k % per_span * grid->count);
    Run rest = {result->data, result->valid, 0, shape_count(&result->shape)};
    take_front(shares->sink, &rest, place.first);
    return write_run(shares->sink, take_front(shares->sink, &rest, place.wanted));
}

static Status write_held(const Sink *sink, int threads) {
    Shares shares = {sink, .grid = format_chunks(sink->result)};
    int64_t spans = shape_count(&sink->result->shape) / shares.grid.span;
    return parallel_try(threads, spans * ceil_div(shares.grid.span, shares.grid.count), write_share, &shares);
}

Status sink_finish(const Sink *sink, int threads) {
    if (sink->result->storage == RESULT_HELD && sink->writers.own == 0)
        TRY(write_held(sink, threads));
    TRY(close_chunks(sink, threads, false));
    open_chunks_clear(&sink->log->chunks);
    free_workbenches(sink->benches);
    return STATUS_OK;
}

Status sink_serialize(const Sink *sink, Stream *stream) {
    WriteLog *log = sink->log;
    FillCounts counts = log->counts;
    TRY(MOVE(stream, counts));
    if (stream->reads)
        fill_counts_add(&log->counts, counts);
    TRY(extents_serialize(&log->extents, stream));
    return open_chunks_serialize(&log->chunks, stream);
}

Status sink_combine(const Sink *sink, int threads, Stream *stream) {
    TRY(sink_serialize(sink, stream));
    if (!stream->reads)
        forget_writes(sink->log);
    TRY(with_target(sink, fragments_combine(&sink->log->fragments, sink->fd, stream)));
    return close_chunks(sink, threads, true);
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
    int64_t end = sink->offset + sink_bytes(sink), step = round_up(8 * MIB, sink->writers.page_bytes);
    Pages pages = whole_pages(sink, sink->offset, end);
    if (share == 0) {
        TRY(copy_stretch(sink, to_fd, sink->offset, pages.first, false));
        TRY(copy_stretch(sink, to_fd, pages.end, end, false));
    }
    for (int64_t at = pages.first + share * step; at < pages.end; at += n_shares * step)
        TRY(copy_stretch(sink, to_fd, at, min64(at + step, pages.end), frees));
    return STATUS_OK;
}

Status sink_copy_chunks(const Sink *sink, hid_t dataset, int to_fd) {
    return with_target(sink, spool_copy_chunks(sink->fd, &sink->log->extents, sink->result, dataset, to_fd));
}

#include "pipeline/write/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/os.h"
#include "pipeline/write/objects.h"
#include "pipeline/write/results.h"
#include "pipeline/write/viewers.h"

static Status cannot_write(const char *target, const char *reason) {
    return FAIL(STATUS_OUTPUT, "%s: cannot write the result: %s", target, reason);
}

static Status check_replaceable(const Output *output) {
    struct stat status;
    if (stat(output->target, &status) != 0)
        return errno == ENOENT ? STATUS_OK : cannot_write(output->target, strerror(errno));
    if (!S_ISREG(status.st_mode))
        return cannot_write(output->target,
                            S_ISDIR(status.st_mode) ? "it is a folder" : "it is not a regular file");
    if (!output->force && !h5_is_result_file(output->target))
        return FAIL(STATUS_OUTPUT, "%s exists and is not a ppipe result; give --force to replace it",
                    output->target);
    return STATUS_OK;
}

static Status check_not_read(const char *path, const Config *config, const Inputs *inputs) {
    if (access(path, F_OK) != 0)
        return STATUS_OK;
    if (config->path && same_file(path, config->path))
        return FAIL(STATUS_OUTPUT, "%s is the config, and is never overwritten", path);
    EACH (input, inputs->catalog.paths)
        if (same_file(path, *input))
            return FAIL(STATUS_OUTPUT, "%s is an input, and is never overwritten", path);
    return STATUS_OK;
}

Status output_check(Arena *arena, const char *path, bool force, const Config *config, const Inputs *inputs,
                    Output *output) {
    struct stat status;
    char *real = lstat(path, &status) == 0 && S_ISLNK(status.st_mode) ? realpath(path, NULL)
                                                                      : NULL; // write through a link
    *output = (Output){
        .arena = arena, .target = arena_format(arena, "%s", real ? real : path), .force = force, .fd = -1};
    output->folder = path_folder(arena, output->target);
    workspace_name(arena, output->target, &output->workspace);
    free(real);
    if (!*path_name(path))
        return cannot_write(path, "that names a folder");
    output->checkpoint_path = arena_format(arena, "%s.checkpoint", output->target);
    TRY(check_not_read(path, config, inputs));
    TRY(check_not_read(output->checkpoint_path, config, inputs));
    TRY(check_replaceable(output));
    const char *folder = output->folder;
    while (access(folder, F_OK) != 0 && errno == ENOENT && strcmp(folder, ".") != 0)
        folder = path_folder(arena, folder);
    return access(folder, W_OK | X_OK) == 0 ? STATUS_OK : cannot_write(path, strerror(errno));
}

static const char *temporary_path(const Output *output) {
    return workspace_path(&output->workspace, "h5");
}

static Status lost_or(const Output *output, const char *reason) {
    return cannot_write(output->target, output->fd >= 0 && access(temporary_path(output), F_OK) != 0
                                            ? "its unfinished file is gone; another run may have taken over"
                                            : reason);
}

void output_add_sinks(Output *output, const Graph *graph) {
    EACH (stage, graph->stages)
        for (Result *result = (*stage)->results; result < (*stage)->results + (*stage)->n_results; result++)
            if (result->is_saved) {
                result->sink = NEW(output->arena, Sink);
                *result->sink = (Sink){result, output->target, !shape_is_decided(&result->shape), .fd = -1};
                PUSH(output->arena, output->sinks, result->sink);
            }
}

Status output_claim(Output *output) {
    int error = workspace_open(&output->workspace);
    return !error ? STATUS_OK
                  : cannot_write(output->target,
                                 error == EBUSY ? "another run of ppipe is writing it" : strerror(error));
}

static Status open_files(Output *output, int flags) {
    flags |= O_RDWR | O_CLOEXEC;
    output->fd = open(temporary_path(output), flags, 0666);
    bool good = output->fd >= 0;
    for (int k = 0; good && k < output->sinks.count; k++) {
        Sink *sink = output->sinks.items[k];
        sink->fd = sink->is_spool
                       ? open(workspace_path(&output->workspace, phrase("%d", k).text), flags, 0666)
                       : output->fd;
        good = sink->fd >= 0;
    }
    return good ? STATUS_OK : cannot_write(output->target, strerror(errno));
}

static void close_files(Output *output) {
    EACH (sink, output->sinks) {
        if ((*sink)->is_spool && (*sink)->fd >= 0)
            close((*sink)->fd);
        (*sink)->fd = -1;
    }
    if (output->fd >= 0)
        close(output->fd);
    output->fd = -1;
}

static hid_t open_temporary(const Output *output, bool is_new) {
    SCOPED hid_t access = h5_file_access();
    H5Pset_alignment(access, 64 * KIB, 4 * KIB);
    hid_t file = is_new ? H5Fcreate(temporary_path(output), H5F_ACC_TRUNC, H5P_DEFAULT, access)
                        : H5Fopen(temporary_path(output), H5F_ACC_RDWR, access);
    if (file < 0)
        objects_note_failure();
    return file;
}

// Closing is when libhdf5 writes most of its metadata, so that can fail too.
static Status close_temporary(const Output *output, hid_t file, bool good) {
    good = file >= 0 && H5Fclose(file) >= 0 && good;
    if (!good)
        objects_note_failure();
    return good ? STATUS_OK : lost_or(output, objects_failure());
}

static int64_t sink_bytes(const Sink *sink) {
    return shape_count(&sink->result->shape) * type_size(sink->result->type);
}

// Finds a full disk before the work, not after.
static Status reserve(const Output *output, const Sink *sink) {
    if (sink_bytes(sink) && fallocate(output->fd, 0, sink->offset, sink_bytes(sink)) != 0 &&
        (errno == ENOSPC || errno == EDQUOT || errno == EFBIG))
        return cannot_write(output->target, strerror(errno));
    return STATUS_OK;
}

// Reads or writes the stretches between the saved results of known size.
static Status move_skeleton(const Output *output, bool restores) {
    int error = restores && ftruncate(output->fd, output->file_bytes) != 0 ? errno : 0;
    for (int64_t at = 0, done = 0; at < output->file_bytes && !error;) {
        int64_t end = output->file_bytes, skipped = 0;
        EACH (sink, output->sinks)
            if (!(*sink)->is_spool && sink_bytes(*sink) && (*sink)->offset >= at && (*sink)->offset < end)
                end = (*sink)->offset, skipped = sink_bytes(*sink);
        error = restores ? write_fully(output->fd, output->skeleton + done, end - at, at)
                         : read_fully(output->fd, output->skeleton + done, end - at, at);
        done += end - at;
        at = end + skipped;
    }
    return error ? cannot_write(output->target, strerror(error)) : STATUS_OK;
}

static int64_t size_of_file(int fd) {
    struct stat status;
    return fstat(fd, &status) == 0 ? status.st_size : -1;
}

Status output_create(Output *output, const Graph *graph) {
    workspace_take_over(&output->workspace, 0);
    TRY(open_files(output, O_CREAT | O_EXCL));
    hid_t file = open_temporary(output, true);
    bool good = file >= 0 && results_create_groups(file, graph);
    EACH (sink, output->sinks)
        good = good && ((*sink)->is_spool || results_add_dataset(file, (*sink)->result, &(*sink)->offset));
    TRY(close_temporary(output, file, good));
    output->skeleton_bytes = output->file_bytes = size_of_file(output->fd);
    EACH (sink, output->sinks)
        if (!(*sink)->is_spool) {
            TRY(reserve(output, *sink));
            output->skeleton_bytes -= sink_bytes(*sink);
        }
    if (output->skeleton_bytes <= 0)
        return cannot_write(output->target, "the file system gives it a wrong size");
    output->skeleton = arena_alloc(output->arena, (size_t)output->skeleton_bytes);
    return move_skeleton(output, false);
}

bool output_take_over(Output *output) {
    workspace_take_over(&output->workspace, output->workspace.names.id);
    // Without saved results a checkpoint keeps no files, since the skeleton is all there is.
    bool whole = open_files(output, output->sinks.count ? 0 : O_CREAT) == STATUS_OK;
    EACH (sink, output->sinks)
        whole = whole &&
                size_of_file((*sink)->fd) >= ((*sink)->is_spool ? (*sink)->spool_bytes : output->file_bytes);
    if (!whole)
        close_files(output);
    return output->is_resumed = whole;
}

Status output_join(Output *output) {
    return output->sinks.count ? open_files(output, 0) : STATUS_OK;
}

Status output_move(Output *output, Stream *stream) {
    TRY(MOVE(stream, output->workspace.names.id));
    EACH (each, output->sinks) {
        Sink *sink = *each;
        sink->spool_bytes = sink->is_spool && sink->fd >= 0 ? size_of_file(sink->fd) : 0;
        TRY(MOVE(stream, sink->offset));
        TRY(MOVE(stream, sink->spool_bytes));
    }
    TRY(MOVE(stream, output->file_bytes));
    TRY(MOVE(stream, output->skeleton_bytes));
    if (stream->reads)
        output->skeleton = arena_alloc(output->arena, (size_t)output->skeleton_bytes);
    return stream_move(stream, output->skeleton, output->skeleton_bytes);
}

Status sink_write(const Sink *sink, const void *data, int64_t size_bytes, int64_t offset_bytes) {
    int64_t offset = offset_bytes + (sink->is_spool ? 0 : sink->offset);
    int error = write_fully(sink->fd, data, size_bytes, offset);
    // Starting the disk now leaves little for the final sync to wait for.
    if (!error && !sink->is_spool && size_bytes >= 256 * KIB)
        sync_file_range(sink->fd, offset, size_bytes, SYNC_FILE_RANGE_WRITE);
    return error ? cannot_write(sink->target, strerror(error)) : STATUS_OK;
}

Status output_sync(const Output *output) {
    bool good = !output->sinks.count || fsync(output->fd) == 0;
    EACH (sink, output->sinks)
        good = good && (!(*sink)->is_spool || fsync((*sink)->fd) == 0);
    return good ? STATUS_OK : cannot_write(output->target, strerror(errno));
}

Status output_write_results(Output *output, Graph *graph, const Inputs *inputs) {
    if (output->is_resumed)
        TRY(move_skeleton(output, true));
    hid_t file = open_temporary(output, false);
    bool good = file >= 0 && results_write(file, graph);
    EACH (sink, output->sinks)
        good = good && (!(*sink)->is_spool || results_add_dataset(file, (*sink)->result, &(*sink)->offset));
    return close_temporary(output, file, good && viewers_write(file, graph, inputs));
}

Status output_copy_spools(const Output *output, int share, int n_shares, bool frees) {
    static const int64_t STEP_BYTES = 8 * MIB;
    Buffer buffer = {0};
    int error = 0;
    EACH (each, output->sinks) {
        const Sink *sink = *each;
        int64_t size_bytes = sink->is_spool ? sink_bytes(sink) : 0;
        for (int64_t at = share * STEP_BYTES; at < size_bytes && !error; at += n_shares * STEP_BYTES) {
            int64_t length = min64(STEP_BYTES, size_bytes - at);
            TRY(buffer_reserve(&buffer, length));
            error = read_fully(sink->fd, buffer.data, length, at);
            error = error ? error : write_fully(output->fd, buffer.data, length, sink->offset + at);
            if (frees)
                fallocate(sink->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, at, length);
        }
    }
    buffer_free(&buffer);
    if (!error && output->sinks.count && fsync(output->fd) != 0)
        error = errno;
    return error ? cannot_write(output->target, strerror(error)) : STATUS_OK;
}

Status output_commit(Output *output, bool (*describe)(hid_t file, void *context), void *context) {
    hid_t file = open_temporary(output, false);
    TRY(close_temporary(output, file, file >= 0 && describe(file, context)));
    TRY(check_replaceable(output)); // something may have appeared there since
    struct stat earlier;
    if (stat(output->target, &earlier) == 0)
        fchmod(output->fd, earlier.st_mode & 0777);
    if (fsync(output->fd) != 0 || rename(temporary_path(output), output->target) != 0)
        return lost_or(output, strerror(errno));
    sync_folder(output->folder);
    return STATUS_OK;
}

void output_close(Output *output, bool has_checkpoint) {
    if (!output->target)
        return;
    close_files(output);
    workspace_close(&output->workspace, has_checkpoint && output->sinks.count);
    *output = (Output){0};
}

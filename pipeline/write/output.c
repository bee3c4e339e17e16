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

Status output_check(Arena *arena, const char *path, bool force, const Config *config, const Inputs *inputs,
                    Output *output) {
    struct stat status;
    bool exists = lstat(path, &status) == 0;
    char *real = exists && S_ISLNK(status.st_mode) ? realpath(path, NULL) : NULL; // write through a link
    *output = (Output){
        .arena = arena, .target = arena_format(arena, "%s", real ? real : path), .force = force, .fd = -1};
    output->folder = path_folder(arena, output->target);
    free(real);
    if (!*path_name(path))
        return cannot_write(path, "that names a folder");
    if (config->path && same_file(path, config->path))
        return FAIL(STATUS_OUTPUT, "%s is the config, and is never overwritten", path);
    for (int k = 0; exists && k < inputs->catalog.paths.count; k++)
        if (same_file(path, inputs->catalog.paths.items[k]))
            return FAIL(STATUS_OUTPUT, "%s is an input, and is never overwritten", path);
    TRY(check_replaceable(output));
    const char *folder = output->folder;
    while (access(folder, F_OK) != 0 && errno == ENOENT && strcmp(folder, ".") != 0)
        folder = path_folder(arena, folder);
    return access(folder, W_OK | X_OK) == 0 ? STATUS_OK : cannot_write(path, strerror(errno));
}

static Status make_folders(const Output *output, const char *folder) {
    if (access(folder, F_OK) == 0 || strcmp(folder, ".") == 0)
        return STATUS_OK;
    TRY(make_folders(output, path_folder(output->arena, folder)));
    return mkdir(folder, 0777) == 0 || errno == EEXIST ? STATUS_OK
                                                       : cannot_write(output->target, strerror(errno));
}

// Hidden, so that no glob takes it for an input. O_EXCL keeps apart runs on different nodes.
static Status create_temporary(Output *output) {
    for (int attempt = 0; attempt < 1000; attempt++) {
        const char *path = arena_format(output->arena, "%s/.%.200s.%ld-%d.tmp", output->folder,
                                        path_name(output->target), (long)getpid(), attempt);
        output->fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        output->temporary = output->fd >= 0 ? path : NULL;
        if (output->fd >= 0 || errno != EEXIST)
            break;
    }
    return output->fd >= 0 ? STATUS_OK : cannot_write(output->target, strerror(errno));
}

static hid_t open_temporary(const Output *output, bool is_new) {
    SCOPED hid_t access = h5_file_access();
    H5Pset_alignment(access, 64 * KIB, 4 * KIB);
    hid_t file = is_new ? H5Fcreate(output->temporary, H5F_ACC_TRUNC, H5P_DEFAULT, access)
                        : H5Fopen(output->temporary, H5F_ACC_RDWR, access);
    if (file < 0)
        objects_note_failure();
    return file;
}

// Closing is when libhdf5 writes most of its metadata, so that can fail too.
static Status close_temporary(const Output *output, hid_t file, bool good) {
    good = file >= 0 && H5Fclose(file) >= 0 && good;
    if (!good)
        objects_note_failure();
    return good ? STATUS_OK : cannot_write(output->target, objects_failure());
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

Status output_begin(Output *output, const Graph *graph, void (*created)(const char *path)) {
    TRY(make_folders(output, output->folder));
    TRY(create_temporary(output));
    created(output->temporary);
    EACH (stage, graph->stages)
        for (Result *result = (*stage)->results; result < (*stage)->results + (*stage)->n_results; result++) {
            if (!result->is_saved)
                continue;
            Sink *sink = result->sink = NEW(output->arena, Sink);
            *sink = (Sink){result, output->target, !shape_is_decided(&result->shape), output->fd, 0};
            if (sink->is_spool && (sink->fd = open_scratch_file(output->folder)) < 0)
                return cannot_write(output->target, strerror(errno));
            PUSH(output->arena, output->sinks, sink);
        }
    hid_t file = open_temporary(output, true);
    bool good = file >= 0 && results_create_groups(file, graph);
    EACH (sink, output->sinks)
        good = good && ((*sink)->is_spool || results_add_dataset(file, (*sink)->result, &(*sink)->offset));
    TRY(close_temporary(output, file, good));
    EACH (sink, output->sinks)
        if (!(*sink)->is_spool)
            TRY(reserve(output, *sink));
    return STATUS_OK;
}

Status sink_write(const Sink *sink, const void *data, int64_t size_bytes, int64_t offset_bytes) {
    int64_t offset = offset_bytes + (sink->is_spool ? 0 : sink->offset);
    int error = write_fully(sink->fd, data, size_bytes, offset);
    // Starting the disk now leaves little for the final sync to wait for.
    if (!error && !sink->is_spool && size_bytes >= 256 * KIB)
        sync_file_range(sink->fd, offset, size_bytes, SYNC_FILE_RANGE_WRITE);
    return error ? cannot_write(sink->target, strerror(error)) : STATUS_OK;
}

// Frees the spool as it goes, so that the disk need not hold the result twice.
static Status copy_spool(const Output *output, const Sink *sink) {
    Buffer buffer = {0};
    int64_t size_bytes = sink_bytes(sink), step = min64(size_bytes, 8 * MIB);
    int error = 0;
    TRY(buffer_reserve(&buffer, step));
    for (int64_t done = 0; done < size_bytes && !error; done += step) {
        int64_t length = min64(step, size_bytes - done);
        error = read_fully(sink->fd, buffer.data, length, done);
        error = error ? error : write_fully(output->fd, buffer.data, length, sink->offset + done);
        fallocate(sink->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, done, length);
    }
    buffer_free(&buffer);
    return error ? cannot_write(output->target, strerror(error)) : STATUS_OK;
}

static Status write_results(const Output *output, const Graph *graph) {
    hid_t file = open_temporary(output, false);
    bool good = file >= 0 && results_write(file, graph);
    EACH (sink, output->sinks)
        good = good && (!(*sink)->is_spool || results_add_dataset(file, (*sink)->result, &(*sink)->offset));
    TRY(close_temporary(output, file, good));
    EACH (sink, output->sinks)
        if ((*sink)->is_spool)
            TRY(copy_spool(output, *sink));
    // The long wait comes before the timings are taken.
    return !output->sinks.count || fsync(output->fd) == 0 ? STATUS_OK
                                                          : cannot_write(output->target, strerror(errno));
}

Status output_commit(Output *output, const Graph *graph, bool (*describe)(hid_t file, void *context),
                     void *context) {
    TRY(write_results(output, graph));
    hid_t file = open_temporary(output, false);
    TRY(close_temporary(output, file, file >= 0 && describe(file, context)));
    TRY(check_replaceable(output)); // something may have appeared there since
    struct stat earlier;
    if (stat(output->target, &earlier) == 0)
        fchmod(output->fd, earlier.st_mode & 0777);
    if (fsync(output->fd) != 0 || rename(output->temporary, output->target) != 0)
        return cannot_write(output->target, strerror(errno));
    output->temporary = NULL;
    int folder = open(output->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0) { // makes the new name last; some file systems cannot, and the file is whole anyway
        fsync(folder);
        close(folder);
    }
    return STATUS_OK;
}

void output_close(Output *output) {
    if (output->temporary)
        unlink(output->temporary);
    EACH (sink, output->sinks)
        if ((*sink)->is_spool)
            close((*sink)->fd);
    if (output->target && output->fd >= 0)
        close(output->fd);
    *output = (Output){0};
}

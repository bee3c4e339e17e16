#include "pipeline/write/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/os.h"
#include "pipeline/h5/activity.h"
#include "pipeline/write/objects.h"
#include "pipeline/write/results.h"
#include "pipeline/write/viewers.h"

Status output_check(Arena *arena, const char *path, bool keeps_checkpoints, OverwriteRules rules,
                    Output *output) {
    struct stat status;
    const char *target = path_once_made(arena, path);
    char *real = lstat(target, &status) == 0 && S_ISLNK(status.st_mode) ? realpath(target, NULL)
                                                                        : NULL; // write through a link
    target = real ? arena_format(arena, "%s", real) : target;
    free(real);
    *output = (Output){.arena = arena,
                       .target = target,
                       .folder = path_folder(arena, target),
                       .named_folder = path_folder(arena, path),
                       .fd = -1};
    workspace_name(arena, target, &output->workspace);
    if (!*path_name(path))
        return cannot_write(path, "that names a folder");
    rules.paths[OUTPUT_RESULT] = target;
    rules.paths[OUTPUT_CHECKPOINT] =
        keeps_checkpoints ? arena_format(arena, "%s" CHECKPOINT_SUFFIX, target) : NULL;
    rules.workspace_folder = output->workspace.folder;
    output->rules = rules;
    TRY(overwrite_check(&rules, OUTPUT_RESULT));
    TRY(overwrite_check(&rules, OUTPUT_CHECKPOINT));
    const char *folder = output->folder;
    while (access(folder, F_OK) != 0 && errno == ENOENT && strcmp(folder, ".") != 0)
        folder = path_folder(arena, folder);
    return access(folder, W_OK | X_OK) == 0 ? STATUS_OK : cannot_write(path, strerror(errno));
}

static const char *temporary_path(const Output *output) {
    return workspace_path(&output->workspace, "h5");
}

// Gives the likelier cause of a failure, if there is one.
static Status unless_lost(const Output *output, Status status) {
    return status != STATUS_OK && access(temporary_path(output), F_OK) != 0 && errno == ENOENT
               ? cannot_write(output->target, "its unfinished file is gone; another run may have taken over")
               : status;
}

void output_add_sinks(Output *output, const Graph *graph, Writers writers) {
    Workbenches *benches = NEW(output->arena, Workbenches);
    *benches = (Workbenches){PTHREAD_MUTEX_INITIALIZER};
    EACH (stage, graph->stages)
        EACH_RESULT (result, *stage)
            if (result_has_sink(result) || result->format) {
                result->sink = sink_new(output->arena, result, output->target, writers, benches);
                PUSH(output->arena, output->sinks, result->sink);
            }
}

Status output_claim(Output *output) {
    if (output->is_scratch) {
        workspace_use_private(&output->workspace, output->folder);
        return STATUS_OK;
    }
    int error = make_folders(output->arena, output->named_folder);
    error = error ? error : workspace_open(&output->workspace);
    return !error ? STATUS_OK
                  : cannot_write(output->target,
                                 error == EBUSY ? "another run of ppipe is writing it" : strerror(error));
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

// Returns 0 or an errno.
static int open_files(Output *output, int flags) {
    close_files(output);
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
    return good ? 0 : errno;
}

static Status unless_error(const Output *output, int error) {
    return error ? cannot_write(output->target, strerror(error)) : STATUS_OK;
}

static Status tidy_workspace(Output *output, uint64_t kept_id) {
    bool has_spared;
    TRY(unless_error(output, workspace_take_over(&output->workspace, kept_id, &has_spared)));
    if (has_spared)
        note(output->notes,
             "%s holds the unfinished files of a run that was killed on another node, or has stalled; remove "
             "the folder once no run is using it",
             output->workspace.folder);
    return STATUS_OK;
}

// Large datasets start on a page. Compressed chunks do not, which would waste a part of what they save.
typedef enum { TO_CREATE, TO_ADD, TO_ADD_CHUNKS } Purpose;

static hid_t open_temporary(const Output *output, Purpose purpose) {
    SCOPED hid_t access = h5_file_access();
    h5_set_current_file("");
    objects_forget_failure();
    if (purpose != TO_ADD_CHUNKS)
        H5Pset_alignment(access, 64 * KIB, 4 * KIB);
    hid_t file = purpose == TO_CREATE ? H5Fcreate(temporary_path(output), H5F_ACC_TRUNC, H5P_DEFAULT, access)
                                      : H5Fopen(temporary_path(output), H5F_ACC_RDWR, access);
    if (file < 0)
        objects_note_failure();
    return file;
}

static Status close_temporary(const Output *output, hid_t file, bool good) {
    good = close_file(file) && good;
    if (!good)
        objects_note_failure();
    return good ? STATUS_OK : unless_lost(output, cannot_write(output->target, objects_failure()));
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
    return unless_error(output, error);
}

static int64_t size_of_file(int fd) {
    struct stat status;
    return fstat(fd, &status) == 0 ? status.st_size : -1;
}

Status output_create_empty(Output *output, const char **path) {
    *path = temporary_path(output);
    output->is_resumed = false;
    TRY(tidy_workspace(output, 0));
    return unless_error(output, open_files(output, O_CREAT | O_EXCL));
}

Status output_create(Output *output, const Graph *graph) {
    if (path_has_suffix(output->target, ".csv"))
        note(output->notes,
             "%s will be an HDF5 file, whatever its name; for a table, run with -o result.h5 and then "
             "`ppipe export result.h5 -o %s`",
             output->target, output->target);
    TRY(output_create_empty(output, &(const char *){NULL}));
    H5_LOCKED;
    hid_t file = open_temporary(output, TO_CREATE);
    bool good = file >= 0 && results_create_groups(file, graph);
    EACH (sink, output->sinks)
        good = good && ((*sink)->is_late || results_add_dataset(file, (*sink)->result, &(*sink)->offset));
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

Status output_take_over(Output *output, bool *is_whole) {
    TRY(tidy_workspace(output, output->workspace.names.id));
    // Without saved results a checkpoint keeps no files, since the skeleton is all there is.
    int error = open_files(output, output->sinks.count ? 0 : O_CREAT);
    *is_whole = !error;
    EACH (sink, output->sinks)
        *is_whole = *is_whole && ((*sink)->is_spool || size_of_file(output->fd) >= output->file_bytes);
    output->is_resumed = true;
    return unless_error(output, error == ENOENT ? 0 : error);
}

Status output_reopen(Output *output) {
    return output->sinks.count ? unless_lost(output, unless_error(output, open_files(output, 0))) : STATUS_OK;
}

Status output_move(Output *output, Stream *stream) {
    TRY(MOVE(stream, output->workspace.names.id));
    EACH (sink, output->sinks)
        TRY(MOVE(stream, (*sink)->offset));
    TRY(MOVE(stream, output->file_bytes));
    TRY(MOVE(stream, output->skeleton_bytes));
    if (stream->reads)
        output->skeleton = arena_alloc(output->arena, (size_t)output->skeleton_bytes);
    return stream_move(stream, output->skeleton, output->skeleton_bytes);
}

Status output_sync(const Output *output) {
    bool good = !output->sinks.count || fsync(output->fd) == 0;
    EACH (sink, output->sinks)
        good = good && (!(*sink)->is_spool || fsync((*sink)->fd) == 0);
    return good ? STATUS_OK : cannot_write(output->target, strerror(errno));
}

static Status copy_chunks(const Output *output, const Sink *sink) {
    hid_t file = open_temporary(output, TO_ADD_CHUNKS);
    hid_t dataset = file >= 0 ? results_open_dataset(file, sink->result) : H5I_INVALID_HID;
    Status status = dataset >= 0 ? sink_copy_chunks(sink, dataset, output->fd) : STATUS_OK;
    bool good = close_dataset(dataset);
    if (status == STATUS_OK)
        return close_temporary(output, file, good);
    close_file(file);
    return status;
}

Status output_write_results(Output *output, Graph *graph, const Inputs *inputs) {
    H5_LOCKED;
    if (output->is_resumed)
        TRY(move_skeleton(output, true));
    hid_t file = open_temporary(output, TO_ADD);
    bool good = file >= 0 && results_write(file, graph);
    EACH (sink, output->sinks)
        good = good && (!(*sink)->is_late || results_add_dataset(file, (*sink)->result, &(*sink)->offset));
    TRY(close_temporary(output, file,
                        good && results_mark_missing(file, graph, output->notes) &&
                            viewers_write(file, graph, inputs)));
    EACH (sink, output->sinks)
        if (written_compression((*sink)->result))
            TRY(copy_chunks(output, *sink));
    return STATUS_OK;
}

Status output_copy_spools(const Output *output, int share, int n_shares, bool frees) {
    EACH (sink, output->sinks)
        if ((*sink)->is_spool && !written_compression((*sink)->result))
            TRY(sink_copy_spool(*sink, output->fd, share, n_shares, frees));
    return unless_error(output,
                        output->sinks.count && !output->is_scratch && fsync(output->fd) != 0 ? errno : 0);
}

static Status add_description(Output *output, bool (*describe)(hid_t file, void *context), void *context) {
    H5_LOCKED;
    hid_t file = open_temporary(output, TO_ADD);
    return close_temporary(output, file, file >= 0 && describe(file, context));
}

Status output_commit(Output *output, bool (*describe)(hid_t file, void *context), void *context) {
    TRY(add_description(output, describe, context));
    return output_replace(output);
}

Status output_replace(Output *output) {
    struct stat earlier;
    if (stat(output->target, &earlier) == 0)
        fchmod(output->fd, earlier.st_mode & 0777);
    TRY(unless_error(output, !output->is_scratch && fsync(output->fd) != 0 ? errno : 0));
    TRY(unless_lost(output, overwrite_replace(&output->rules, OUTPUT_RESULT, temporary_path(output))));
    if (!output->is_scratch)
        sync_folder(output->folder);
    return STATUS_OK;
}

void output_close(Output *output, bool has_checkpoint) {
    if (!output->target)
        return;
    close_files(output);
    EACH (sink, output->sinks)
        sink_reset(*sink);
    workspace_close(&output->workspace, has_checkpoint && output->sinks.count);
    *output = (Output){0};
}

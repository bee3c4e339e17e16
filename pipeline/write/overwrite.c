#include "pipeline/write/overwrite.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/os.h"

Status cannot_write(const char *path, const char *reason) {
    return FAIL(STATUS_OUTPUT, "%s: cannot write the result: %s", path, reason);
}

static Status check_not_input(const char *path, const char *input) {
    return same_file(path, input) ? FAIL(STATUS_OUTPUT, "%s is an input, and is never overwritten", path)
                                  : STATUS_OK;
}

static Status check_not_read(const OverwriteRules *rules, const char *path) {
    for (const char *const *source = rules->sources; source && *source; source++)
        TRY(check_not_input(path, *source));
    if (!rules->config)
        return STATUS_OK;
    if (rules->config->path && same_file(path, rules->config->path))
        return FAIL(STATUS_OUTPUT, "%s is the config, and is never overwritten", path);
    EACH (input, rules->inputs->catalog.paths)
        TRY(check_not_input(path, *input));
    return STATUS_OK;
}

Status overwrite_find_checkpoint(const OverwriteRules *rules, bool *is_checkpoint) {
    const char *path = rules->paths[OUTPUT_CHECKPOINT];
    struct stat status;
    *is_checkpoint = false;
    if (!path)
        return STATUS_OK;
    int error = stat(path, &status) == 0 ? 0 : errno;
    if (!error && S_ISREG(status.st_mode)) {
        // A file system that crashes can leave an empty one, beside the run's other files.
        *is_checkpoint = status.st_size == 0 && access(rules->workspace_folder, F_OK) == 0;
        error = checkpoint_find_signature(path, status.st_size, is_checkpoint);
    }
    return !error || error == ENOENT || error == ENAMETOOLONG
               ? STATUS_OK
               : FAIL(STATUS_OUTPUT, "%s cannot be read: %s", path, strerror(error));
}

Status overwrite_check(const OverwriteRules *rules, OutputFile file) {
    const char *path = rules->paths[file];
    struct stat status;
    if (!path)
        return STATUS_OK;
    // A result's name may leave no room for the checkpoint's, which only a long run will miss.
    if (stat(path, &status) != 0)
        return errno == ENOENT || (file == OUTPUT_CHECKPOINT && errno == ENAMETOOLONG)
                   ? STATUS_OK
                   : cannot_write(path, strerror(errno));
    TRY(check_not_read(rules, path));
    if (!S_ISREG(status.st_mode) && !(file == OUTPUT_CHECKPOINT && rules->force))
        return cannot_write(path, S_ISDIR(status.st_mode) ? "it is a folder" : "it is not a regular file");
    if (rules->force)
        return STATUS_OK;
    bool is_own;
    if (file == OUTPUT_CHECKPOINT)
        TRY(overwrite_find_checkpoint(rules, &is_own));
    else
        is_own = h5_is_result_file(path);
    return is_own ? STATUS_OK
                  : FAIL(STATUS_OUTPUT, "%s exists and is not a ppipe %s; give --force to replace it", path,
                         file == OUTPUT_CHECKPOINT ? "checkpoint" : "result");
}

Status overwrite_replace(const OverwriteRules *rules, OutputFile file, const char *from) {
    TRY(overwrite_check(rules, file));
    return rename(from, rules->paths[file]) == 0 ? STATUS_OK
                                                 : cannot_write(rules->paths[file], strerror(errno));
}

void overwrite_remove_checkpoint(const OverwriteRules *rules) {
    bool is_checkpoint;
    if (overwrite_find_checkpoint(rules, &is_checkpoint) == STATUS_OK && is_checkpoint)
        unlink(rules->paths[OUTPUT_CHECKPOINT]);
}
